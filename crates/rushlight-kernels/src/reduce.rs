//! The engine of every reduction whose order does not matter.

use crate::number::{Real, Wide};
use crate::operation::{cast_mut, span, turns};
use crate::{Done, Footprint, Io, Loops, Operation, Routine, Span, Strided};

pub type Reduction = Routine<fn(&Reduce, Io) -> Done>;

/// Operand 0 of `walk` is the input; operand 1 is the output, broadcast over the reduced axes.
#[derive(Clone, Copy, Debug)]
pub struct Reduce {
    pub walk: Strided<2>,
    pub element_bytes: usize,
    pub outputs: usize,
    /// What an average divides by.
    pub divisor: i32,
    pub reduction: Reduction,
}

impl Operation for Reduce {
    fn footprint(&self, _: Span) -> Footprint {
        let bytes = |elements| span(&(0..elements), self.element_bytes);
        Footprint::new([bytes(self.walk.extent(0))], bytes(self.outputs))
    }

    fn work(&self) -> u64 {
        turns(&self.walk.shape)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        (self.reduction.call)(self, io)
    }
}

/// In four lanes where that lets the compiler vectorise it.
#[inline(always)]
pub(crate) fn fold<T: Wide>(
    values: &[T::Stored],
    start: T,
    term: impl Fn(T) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let (quads, rest) = if T::HOT { values.as_chunks::<4>() } else { (&[][..], values) };
    let step = |total, value| combine(total, term(T::load(value)));
    let lanes =
        quads.iter().fold([start; 4], |lanes, quad| core::array::from_fn(|at| step(lanes[at], quad[at])));
    rest.iter().fold(lanes.into_iter().fold(start, &combine), |total, &value| step(total, value))
}

/// With `POOLS`, every second value also gets a loop of its own.
#[inline(always)]
fn reduce<T: Wide, const POOLS: bool>(
    this: &Reduce,
    io: &mut Io,
    start: T,
    combine: impl Fn(T, T) -> T,
) -> Done {
    let (input, out) = (io.read::<T::Stored>(0)?, cast_mut::<T::Stored>(io.write)?);
    let (count, [from_step, to_step]) = (this.walk.shape[0], this.walk.strides[0]);
    let update = |total: &mut T::Stored, value| *total = combine(T::load(*total), value).store();
    out.fill(start.store());
    this.walk.for_each_from(1, &mut |[from, to]| {
        let (values, totals) = (input.get(from..)?, out.get_mut(to..)?);
        match (from_step, to_step) {
            (1, 0) if T::HOT => {
                update(totals.first_mut()?, fold(values.get(..count)?, start, |x| x, &combine))
            }
            (1, 1) if T::HOT => {
                totals
                    .iter_mut()
                    .zip(values.get(..count)?)
                    .for_each(|(total, &value)| update(total, T::load(value)));
            }
            (2, 1) if T::HOT && POOLS => {
                let (pairs, last) = values.get(..2 * count - 1)?.as_chunks::<2>();
                totals.iter_mut().zip(pairs).for_each(|(total, pair)| update(total, T::load(pair[0])));
                update(totals.get_mut(count - 1)?, T::load(*last.first()?));
            }
            _ => {
                for index in 0..count {
                    update(totals.get_mut(index * to_step)?, T::load(*values.get(index * from_step)?));
                }
            }
        }
        Some(())
    })
}

/// Divided by the divisor.
pub fn sum<T: Wide>(this: &Reduce, mut io: Io) -> Done {
    reduce::<T, false>(this, &mut io, T::ZERO, T::plus)?;
    for total in cast_mut::<T::Stored>(io.write)?.iter_mut().take_while(|_| this.divisor != 1) {
        *total = T::load(*total).over(T::from_i32(this.divisor))?.store();
    }
    Some(())
}

pub fn product<T: Wide>(this: &Reduce, mut io: Io) -> Done {
    reduce::<T, false>(this, &mut io, T::ONE, T::times)
}

pub fn largest<T: Wide>(this: &Reduce, mut io: Io) -> Done {
    reduce::<T, true>(this, &mut io, T::LOWEST, T::larger)
}

pub fn smallest<T: Wide>(this: &Reduce, mut io: Io) -> Done {
    reduce::<T, false>(this, &mut io, T::HIGHEST, T::smaller)
}

/// These two give NaN only if all are.
pub fn largest_number<T: Real>(this: &Reduce, mut io: Io) -> Done {
    reduce::<T, false>(this, &mut io, T::of(f64::NAN), |a, b| a.or_number(b, T::larger))
}

pub fn smallest_number<T: Real>(this: &Reduce, mut io: Io) -> Done {
    reduce::<T, false>(this, &mut io, T::of(f64::NAN), |a, b| a.or_number(b, T::smaller))
}

/// Of bools.
pub fn any(this: &Reduce, io: Io) -> Done {
    let (count, [from_step, to_step]) = (this.walk.shape[0], this.walk.strides[0]);
    io.write.fill(0);
    this.walk.for_each_from(1, &mut |[from, to]| {
        let (flags, found) = (io.reads[0].get(from..)?, io.write.get_mut(to..)?);
        if (from_step, to_step) == (1, 0) {
            *found.first_mut()? |= u8::from(flags.get(..count)?.iter().any(|&flag| flag != 0));
            return Some(());
        }
        (0..count).try_for_each(|index| {
            flags
                .get(index * from_step)
                .zip(found.get_mut(index * to_step))
                .map(|(flag, found)| *found |= u8::from(*flag != 0))
        })
    })
}
