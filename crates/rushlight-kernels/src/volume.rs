//! Pooling and convolution in their most general form: three spatial axes, any strides, any wide dtype.

use crate::number::{Number, Real, Wide};
use crate::operation::{cast_mut, product, span, turns};
use crate::{Axis, Done, Footprint, Io, Loops, Operation, Routine, Span};

/// The elements up to the last one of a shape, or none if it is empty.
fn extent<const N: usize>(shape: [usize; N], strides: [usize; N]) -> Span {
    let last = shape.iter().zip(strides).map(|(size, stride)| product([size.saturating_sub(1), stride]));
    0..if shape.contains(&0) { 0 } else { last.fold(1, usize::saturating_add) }
}

fn offset<const N: usize>(index: [usize; N], strides: [usize; N]) -> usize {
    index.iter().zip(strides).map(|(index, stride)| index * stride).sum()
}

/// Calls `visit` with each index of a shape, in order.
#[inline(never)]
fn each<const N: usize>(shape: [usize; N], visit: &mut dyn FnMut([usize; N]) -> Done) -> Done {
    let mut index = [0; N];
    for _ in 0..product(shape) {
        visit(index)?;
        for (index, &size) in index.iter_mut().zip(&shape).rev() {
            *index = if *index + 1 < size { *index + 1 } else { 0 };
            if *index > 0 {
                break;
            }
        }
    }
    Some(())
}

pub type Pooling = Routine<fn(&Pool, Io) -> Done>;

/// Strides are for `[batch, channel, z, y, x]`.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub planes: [usize; 2],
    pub axes: [Axis; 3],
    /// The windows share the input out between them, and the axes give only sizes.
    pub adaptive: bool,
    pub input: [usize; 5],
    pub output: [usize; 5],
    /// Of the input, then the output.
    pub element_bytes: [usize; 2],
    /// An average divides by this if it is given, and otherwise by its taps.
    pub divisor: Option<i32>,
    pub counts_padding: bool,
    pub pooling: Pooling,
}

impl Pool {
    fn shape(&self, size: impl Fn(&Axis) -> usize) -> [usize; 5] {
        let ([batches, channels], [z, y, x]) = (self.planes, &self.axes);
        [batches, channels, size(z), size(y), size(x)]
    }

    /// A window's first input along an axis, and its number of taps without and with the padding.
    fn taps(&self, axis: &Axis, at: usize) -> (usize, usize, usize) {
        if self.adaptive {
            let share = |at: usize| at as u64 * axis.input as u64;
            let outputs = axis.output.max(1) as u64;
            let (first, end) = (share(at) / outputs, share(at + 1).div_ceil(outputs));
            return (first as usize, (end - first) as usize, (end - first) as usize);
        }
        let inside = axis.taps_inside(at);
        let padded = axis.kernel.min(axis.input + 2 * axis.padding - at * axis.stride);
        (axis.source(at, inside.start).unwrap_or(0), inside.len(), padded)
    }

    /// Tells `visit` of each window's inputs, and then of its output.
    #[inline(never)]
    fn walk(&self, visit: &mut dyn FnMut(Visit) -> Done) -> Done {
        let numbering = [self.axes[1].input * self.axes[2].input, self.axes[2].input, 1];
        each(self.shape(|axis| axis.output), &mut |index @ [batch, channel, ..]| {
            let taps = [0, 1, 2].map(|axis| self.taps(&self.axes[axis], index[2 + axis]));
            each([taps[0].1, taps[1].1], &mut |[depth, row]| {
                let [z, y] =
                    [taps[0].0 + depth * self.axes[0].dilation, taps[1].0 + row * self.axes[1].dilation];
                let (start, first) =
                    (offset([batch, channel, z, y, 0], self.input), offset([z, y, 0], numbering));
                let mut columns = (0..taps[2].1).map(|tap| taps[2].0 + tap * self.axes[2].dilation);
                columns
                    .try_for_each(|x| visit(Visit::Input { at: start + x * self.input[4], index: first + x }))
            })?;
            let count = product(taps.map(|taps| if self.counts_padding { taps.2 } else { taps.1 }));
            visit(Visit::Output {
                at: offset(index, self.output),
                divisor: self.divisor.unwrap_or(count as i32),
            })
        })
    }

    /// Folds each window's values, with their indices in the plane, and finishes with the divisor.
    #[inline(always)]
    fn fold<T: Wide, State, Out: bytemuck::Pod>(
        &self,
        io: Io,
        step: impl Fn(Option<State>, T, usize) -> State,
        finish: impl Fn(Option<State>, i32) -> Option<Out>,
    ) -> Done {
        let (input, out, mut state) = (io.read::<T::Stored>(0)?, cast_mut::<Out>(io.write)?, None);
        self.walk(&mut |visit| {
            match visit {
                Visit::Input { at, index } => {
                    state = Some(step(state.take(), T::load(*input.get(at)?), index))
                }
                Visit::Output { at, divisor } => *out.get_mut(at)? = finish(state.take(), divisor)?,
            }
            Some(())
        })
    }
}

enum Visit {
    Input { at: usize, index: usize },
    Output { at: usize, divisor: i32 },
}

impl Operation for Pool {
    fn footprint(&self, _: Span) -> Footprint {
        let input = extent(self.shape(|axis| axis.input), self.input);
        let output = extent(self.shape(|axis| axis.output), self.output);
        Footprint::new([span(&input, self.element_bytes[0])], span(&output, self.element_bytes[1]))
    }

    fn work(&self) -> u64 {
        let taps = self
            .axes
            .map(|axis| if self.adaptive { axis.input / axis.output.max(1) + 2 } else { axis.kernel });
        turns(&self.shape(|axis| axis.output)).saturating_mul(turns(&taps))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        (self.pooling.call)(self, io)
    }
}

pub fn average<T: Wide>(this: &Pool, io: Io) -> Done {
    let finish = |sum: Option<T>, divisor| {
        sum.map_or(Some(T::ZERO), |sum| sum.over(T::from_i32(divisor))).map(T::store)
    };
    this.fold(io, |sum, value: T, _| sum.map_or(value, |sum: T| sum.plus(value)), finish)
}

pub fn largest<T: Wide>(this: &Pool, io: Io) -> Done {
    let step = |best: Option<T>, value: T, _| best.map_or(value, |best| best.larger(value));
    this.fold(io, step, |best, _| Some(best.unwrap_or(T::LOWEST).store()))
}

/// Halves round away from zero.
pub fn rounded_average(this: &Pool, io: Io) -> Done {
    let finish =
        |sum: Option<i32>, count: i32| sum?.wrapping_add(sum?.signum() * (count / 2)).checked_div(count);
    this.fold(io, |sum: Option<i32>, value: i32, _| sum.unwrap_or(0).wrapping_add(value), finish)
}

/// NaN only if all are.
pub fn largest_number<T: Real>(this: &Pool, io: Io) -> Done {
    let step = |best: Option<T>, value: T, _| best.map_or(value, |best| best.or_number(value, T::larger));
    this.fold(io, step, |best, _| best.map(T::store))
}

/// Of the first largest value, or the last NaN, as int64.
pub fn largest_index<T: Wide>(this: &Pool, io: Io) -> Done {
    let step = |best: Option<(T, usize)>, value: T, index| {
        best.filter(|best| !(value > best.0 || value.is_nan())).unwrap_or((value, index))
    };
    this.fold(io, step, |best, _| Some([best.map_or(0, |best| best.1 as u32), 0]))
}

pub type Correlating = Routine<fn(&Correlation, Io) -> Done>;

/// A convolution without a bias. Reads the image and the filters.
#[derive(Clone, Copy, Debug)]
pub struct Correlation {
    pub batches: usize,
    pub groups: usize,
    /// Channels in each group.
    pub inputs: usize,
    pub outputs: usize,
    pub axes: [Axis; 3],
    pub transposed: bool,
    /// These are for `[batch, group, channel, z, y, x]`.
    pub input: [usize; 6],
    pub output: [usize; 6],
    /// For `[group, output, input, z, y, x]`.
    pub filter: [usize; 6],
    /// Of the input, the filters and the output.
    pub element_bytes: [usize; 3],
    pub routine: Correlating,
}

impl Correlation {
    fn shape(&self, [a, b, c]: [usize; 3], size: fn(&Axis) -> usize) -> [usize; 6] {
        let [z, y, x] = self.axes.each_ref().map(size);
        [a, b, c, z, y, x]
    }

    /// Calls `visit` with the first value, weight and output of each run of taps inside the image, and how many
    /// inputs the run has. Taps along a row make one run where their channels follow each other.
    #[inline(never)]
    fn each_run(&self, visit: &mut dyn FnMut([usize; 3], usize) -> Done) -> Done {
        let source = if self.transposed { Axis::spread_source } else { Axis::source };
        let ([batches, groups, _, depth, height, width], [.., columns]) = (self.output_shape(), &self.axes);
        let follows = |strides: &[usize; 6]| strides[5] == self.inputs * strides[2];
        let joins =
            !self.transposed && columns.dilation == 1 && follows(&self.input) && follows(&self.filter);
        each([batches, groups, 1, depth, height, width], &mut |index @ [batch, group, .., column]| {
            let (target, mut taps) = (offset(index, self.output), self.axes.map(|axis| axis.kernel));
            let run = if joins { columns.taps_inside(column) } else { 0..1 };
            if joins {
                taps[2] = run.len().min(1);
            }
            each(taps, &mut |[tap_z, tap_y, tap_x]| {
                let tap = [tap_z, tap_y, tap_x + run.start];
                let sources = [0, 1, 2].map(|axis| source(&self.axes[axis], index[3 + axis], tap[axis]));
                let [Some(z), Some(y), Some(x)] = sources else { return Some(()) };
                let value = offset([batch, group, 0, z, y, x], self.input);
                let weight = offset([group, 0, 0, tap_z, tap_y, tap[2]], self.filter);
                visit([value, weight, target], run.len() * self.inputs)
            })
        })
    }

    /// `add` is given an output so far, its first value and weight, and how many follow.
    #[inline(always)]
    fn accumulate<O: Wide>(
        &self,
        out: &mut [O::Stored],
        add: impl Fn(O, [usize; 2], usize) -> Option<O>,
    ) -> Done {
        out.fill(O::ZERO.store());
        self.each_run(&mut |[value, weight, target], len| {
            (0..self.outputs).try_for_each(|channel| {
                let total = out.get_mut(target + channel * self.output[2])?;
                *total = add(O::load(*total), [value, weight + channel * self.filter[1]], len)?.store();
                Some(())
            })
        })
    }

    fn output_shape(&self) -> [usize; 6] {
        self.shape([self.batches, self.groups, self.outputs], |axis| axis.output)
    }
}

impl Operation for Correlation {
    fn footprint(&self, _: Span) -> Footprint {
        let input =
            extent(self.shape([self.batches, self.groups, self.inputs], |axis| axis.input), self.input);
        let filters =
            extent(self.shape([self.groups, self.outputs, self.inputs], |axis| axis.kernel), self.filter);
        let (output, [a, b, c]) = (extent(self.output_shape(), self.output), self.element_bytes);
        Footprint::new([span(&input, a), span(&filters, b)], span(&output, c))
    }

    fn macs(&self) -> u64 {
        product(self.output_shape()) as u64
            * product(self.axes.map(|axis| axis.kernel)) as u64
            * self.inputs as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        (self.routine.call)(self, io)
    }
}

pub fn correlate<T: Wide>(this: &Correlation, io: Io) -> Done {
    let (input, filters) = (io.read::<T::Stored>(0)?, io.read::<T::Stored>(1)?);
    this.accumulate(cast_mut(io.write)?, |sum: T, [value, weight], len| {
        (0..len).try_fold(sum, |sum, at| {
            let (value, weight) =
                (input.get(value + at * this.input[2])?, filters.get(weight + at * this.filter[2])?);
            Some(sum.plus(T::load(*value).times(T::load(*weight))))
        })
    })
}

/// Of int16 values and narrow weights, whose sums `O` holds. Both have their channels innermost.
pub fn correlate_narrow<W: bytemuck::Pod + Into<i32>, O: Wide>(this: &Correlation, io: Io) -> Done {
    let (input, filters) = (io.read::<i16>(0)?, io.read::<W>(1)?);
    // This many products add up within 32 bits, which vectorises.
    let most = if size_of::<W>() == 1 { 256 } else { 1 };
    this.accumulate(cast_mut(io.write)?, |mut sum: O, [value, weight], len| {
        let (values, weights) = (input.get(value..)?.get(..len)?, filters.get(weight..)?.get(..len)?);
        for (values, weights) in values.chunks(most).zip(weights.chunks(most)) {
            let products =
                values.iter().zip(weights).map(|(&value, &weight)| i32::from(value) * weight.into());
            sum = sum.plus(products.fold(0, i32::wrapping_add).cast());
        }
        Some(sum)
    })
}
