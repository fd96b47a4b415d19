//! The engine of every elementwise operator: walks up to three broadcast operands, and hands runs
//! of them to one of the [`functions`](crate::functions).

use bytemuck::Pod;

use crate::number::Number;
use crate::operation::{cast, cast_mut, turns};
use crate::{Done, Footprint, Io, Loops, MAX_READS, Operation, Parameters, Routine, Span, Strided};

pub type Function = Routine<fn(&mut Run) -> Done>;

/// Operand 0 of `walk` is the output, which is dense.
#[derive(Clone, Copy, Debug)]
pub struct Map {
    pub walk: Strided<4>,
    /// Of the output, then of each operand, with zero for an absent one.
    pub element_bytes: [u8; 4],
    pub function: Function,
    pub parameters: Parameters,
}

/// The walk's two innermost axes: `write` is some runs of `count` elements.
pub struct Run<'a> {
    reads: [&'a [u8]; MAX_READS],
    write: &'a mut [u8],
    count: usize,
    /// Within a run, then from one run to the next.
    steps: &'a [[usize; 4]; 2],
    parameters: &'a Parameters,
}

impl Map {
    /// The axis that rows count along.
    fn outermost(&self) -> usize {
        self.walk.shape.iter().rposition(|&size| size > 1).unwrap_or(0)
    }

    fn part(&self, rows: &Span) -> Strided<4> {
        let mut walk = self.walk;
        walk.shape[self.outermost()] = rows.len();
        walk
    }
}

impl Operation for Map {
    fn rows(&self) -> usize {
        self.walk.shape[self.outermost()]
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let (walk, strides) = (self.part(&rows), self.walk.strides[self.outermost()]);
        let [write, reads @ ..] = [0, 1, 2, 3].map(|operand| {
            let (start, bytes) = (rows.start * strides[operand], usize::from(self.element_bytes[operand]));
            if bytes == 0 { 0..0 } else { start * bytes..(start + walk.extent(operand)) * bytes }
        });
        Footprint { reads, write }
    }

    fn work(&self) -> u64 {
        turns(&self.walk.shape)
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        // Small tensors are common, and then this is much of the cost.
        let ([count, runs, ..], steps) = (self.walk.shape, self.walk.strides.first_chunk()?);
        if self.walk.shape[2] == 1 {
            let count = if runs == 1 { rows.len() } else { count };
            return (self.function.call)(&mut Run {
                reads: io.reads,
                write: io.write,
                count,
                steps,
                parameters: &self.parameters,
            });
        }
        self.part(&rows).for_each_from(2, &mut |at| {
            let start = |operand: usize| at[operand] * usize::from(self.element_bytes[operand]);
            let reads =
                [io.reads[0].get(start(1)..)?, io.reads[1].get(start(2)..)?, io.reads[2].get(start(3)..)?];
            let write =
                io.write.get_mut(start(0)..)?.get_mut(..count * runs * usize::from(self.element_bytes[0]))?;
            (self.function.call)(&mut Run { reads, write, count, steps, parameters: &self.parameters })
        })
    }
}

/// Which steps of the operands get a loop of their own, which the compiler can vectorise.
pub type Fast = u8;
/// Then it is called for each element, from a loop that such functions share.
pub const NEVER: Fast = 0;
/// All are consecutive.
pub const DENSE: Fast = 1;
/// Also when only the first is, and the others stand still.
pub const BROADCAST: Fast = 2;
/// Or in its place, when only the first stands still.
pub const STEADY_FIRST: Fast = 3;

impl Run<'_> {
    #[inline(always)]
    pub fn parameters<T: Number>(&self) -> [T; 3] {
        self.parameters.map(T::from_parameter)
    }

    /// Writes `function` of the first `N` operands. It is given their first one in place of the rest.
    #[inline(always)]
    pub(crate) fn each<const N: usize, A: Number, B: Number, C: Number, O: Number>(
        &mut self,
        fast: Fast,
        function: impl Fn(A, B, C) -> Option<O>,
    ) -> Done {
        #[inline(always)]
        fn load<T: Number>(raw: T::Raw) -> T {
            T::load(bytemuck::cast(raw))
        }
        if fast == NEVER {
            self.shared(N, &|a, b, c| {
                function(load::<A>(a), load::<B>(b), load::<C>(c))
                    .map(|out| bytemuck::cast::<_, O::Raw>(out.store()))
            })
        } else {
            self.loops(N, fast, |a, b, c| function(A::load(a), B::load(b), C::load(c)).map(O::store))
        }
    }

    #[inline(never)]
    fn shared<A: Pod, B: Pod, C: Pod, O: Pod>(
        &mut self,
        operands: usize,
        apply: &dyn Fn(A, B, C) -> Option<O>,
    ) -> Done {
        self.loops(operands, NEVER, apply)
    }

    #[inline(always)]
    fn loops<A: Pod, B: Pod, C: Pod, O: Pod>(
        &mut self,
        operands: usize,
        fast: Fast,
        apply: impl Fn(A, B, C) -> Option<O>,
    ) -> Done {
        let operand = |index: usize| if index < operands { index } else { 0 };
        let (a, b, c) = (
            cast::<A>(self.reads[0])?,
            cast::<B>(self.reads[operand(1)])?,
            cast::<C>(self.reads[operand(2)])?,
        );
        let [step, gap] = self.steps.map(|steps| [0, 1, 2].map(|index| steps[1 + operand(index)]));
        let (mut rest, mut at, count) = (cast_mut::<O>(self.write)?, [0; 3], self.count.max(1));
        while let Some(out) = rest.split_off_mut(..count) {
            let (a, b, c) = (a.get(at[0]..)?, b.get(at[1]..)?, c.get(at[2]..)?);
            if fast >= DENSE && matches!(step, [1, 1, 1]) {
                let (a, b, c) = (a.get(..count)?, b.get(..count)?, c.get(..count)?);
                for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
                    *out = apply(a, b, c)?;
                }
            } else if fast == BROADCAST && matches!(step, [1, 0, _]) && (operands < 3 || step[2] == 0) {
                let (b, c) = (*b.first()?, *c.first()?);
                for (out, &a) in out.iter_mut().zip(a.get(..count)?) {
                    *out = apply(a, b, c)?;
                }
            } else if fast == STEADY_FIRST && matches!(step, [0, 1, 1]) {
                let (a, b, c) = (*a.first()?, b.get(..count)?, c.get(..count)?);
                for ((out, &b), &c) in out.iter_mut().zip(b).zip(c) {
                    *out = apply(a, b, c)?;
                }
            } else {
                for (index, out) in out.iter_mut().enumerate() {
                    *out =
                        apply(*a.get(index * step[0])?, *b.get(index * step[1])?, *c.get(index * step[2])?)?;
                }
            }
            at = [0, 1, 2].map(|index| at[index] + gap[index]);
        }
        Some(())
    }

    #[inline(always)]
    pub fn unary<A: Number, O: Number>(&mut self, fast: Fast, function: impl Fn(A) -> O) -> Done {
        self.each::<1, A, A, A, O>(fast, |a, _, _| Some(function(a)))
    }

    #[inline(always)]
    pub fn binary<A: Number, O: Number>(&mut self, fast: Fast, function: impl Fn(A, A) -> O) -> Done {
        self.each::<2, A, A, A, O>(fast, |a, b, _| Some(function(a, b)))
    }

    #[inline(always)]
    pub fn try_binary<A: Number, B: Number, O: Number>(
        &mut self,
        function: impl Fn(A, B) -> Option<O>,
    ) -> Done {
        self.each::<2, A, B, A, O>(NEVER, |a, b, _| function(a, b))
    }

    #[inline(always)]
    pub fn ternary<A: Number, B: Number, O: Number>(
        &mut self,
        fast: Fast,
        function: impl Fn(A, B, B) -> O,
    ) -> Done {
        self.each::<3, A, B, B, O>(fast, |a, b, c| Some(function(a, b, c)))
    }
}
