//! `RESCALE`: on its own, as a widening that waits, or as the end of the step before it.

use rushlight_kernels::int8::{Lookup, Requantize, Widening};
use rushlight_kernels::map::Function;
use rushlight_kernels::{Clamp, Rescale, Scale, fixed, routine};
use rushlight_tosa::{Op, RoundingMode, Tensor, Type};

use super::Tosa;
use super::index::TensorId;
use super::live::Value;
use super::operands::order_of;
use crate::Buffer;
use crate::DType::{self, *};
use crate::lower::Scalar::{self, Int};
use crate::lower::dtype::with_type;
use crate::lower::{DTypes, Lowered, Problem, View, require};

/// Holding one proves that each channel has a multiplier and a shift in range.
#[derive(Clone, Copy)]
pub struct Rescaling<'c> {
    multipliers: Tensor<'c>,
    shifts: Tensor<'c>,
    /// One, unless each channel has its own.
    pub channels: usize,
    zero_points: [i64; 2],
    unsigned: [bool; 2],
    pub twice: bool,
}

impl Rescaling<'_> {
    fn numbers(&self, channel: usize) -> [i64; 2] {
        [self.multipliers, self.shifts].map(|tensor| tensor.integer(channel % self.channels).unwrap_or(0))
    }

    #[inline(never)]
    pub fn scale(&self, channel: usize) -> Scale {
        let [multiplier, shift] = self.numbers(channel);
        Scale { multiplier: multiplier as i32, shift: 31 - shift as i8 }
    }

    fn has_plain_scales(&self) -> bool {
        self.multipliers.element == Type::Int32 && self.unsigned == [false; 2]
    }
}

/// What takes an operator's int32 result to int8, and clamps it.
#[derive(Clone, Copy)]
pub struct Ending<'c> {
    pub rescaling: Rescaling<'c>,
    pub rescale: Rescale,
    /// The result, and each tensor after it. The last may be there twice.
    tensors: [TensorId; 3],
}

fn rescaler<const D: DTypes>(from: DType, to: DType) -> Result<Function, Problem> {
    let function = with_type!(D, from, [I8 I16 I32 I64], A => with_type!(D, to, [I8 I16 I32], O => routine!(fixed::rescale::<A, O>)));
    function.ok_or(Problem::DType(from))?.ok_or(Problem::DType(to))
}

impl<'c> Tosa<'_, 'c> {
    #[inline(never)]
    fn rescaling(&self) -> Result<Rescaling<'c>, Problem> {
        let (attributes, input) = (self.attributes(), self.declared(self.operand(0)?)?);
        let channels = input.shape().last().copied().filter(|_| attributes.per_channel).unwrap_or(1);
        let (multipliers, shifts, mut zero_points) = (self.constant(1)?, self.constant(2)?, [0; 2]);
        for (side, zero_point) in zero_points.iter_mut().enumerate() {
            let tensor = self.constant(3 + side)?;
            let mask = if attributes.unsigned[side] { (1 << tensor.element.bits()) - 1 } else { -1 };
            *zero_point = tensor.integer(0).unwrap_or(0) & mask;
        }
        let in_range = |channel| {
            multipliers.integer(channel).is_some_and(|multiplier| multiplier >= 0)
                && shifts.integer(channel).is_some_and(|shift| (2..=62).contains(&shift))
        };
        let has_types =
            matches!(multipliers.element, Type::Int16 | Type::Int32) && shifts.element == Type::Int8;
        require(
            has_types && (0..channels).all(in_range),
            "a multiplier or shift is missing or out of range",
        )?;
        let (unsigned, twice) = (attributes.unsigned, attributes.rounding == RoundingMode::Double);
        Ok(Rescaling { multipliers, shifts, channels, zero_points, unsigned, twice })
    }

    /// What `read` makes of the only reader of a tensor, if that is an `op` of it.
    #[inline(never)]
    fn next<T>(&mut self, id: TensorId, op: Op, read: fn(&Self) -> Option<T>) -> Option<(T, TensorId)> {
        let reader =
            self.index.graph.operator(self.index.only_reader(id)?).filter(|reader| reader.op == op)?;
        let current = self.operator.replace(reader);
        let found = || {
            let (result, is_first) = (self.result().ok()?, self.operand(0) == Ok(id));
            let keeps_shape = self.declared(id).ok()?.shape() == self.declared(result).ok()?.shape();
            Some((read(self).filter(|_| is_first && keeps_shape && self.result_dtype() == Ok(I8))?, result))
        };
        let found = found();
        self.operator = current;
        found
    }

    pub(super) fn int8_clamp(&self) -> Option<Clamp> {
        let [&[min, ..], &[max, ..]] = self.attributes().bounds else { return None };
        Some(Clamp { min: min as i8, max: max as i8 }).filter(|clamp| clamp.min <= clamp.max)
    }

    /// One that the tuned kernels can do. If there is none, any fault in it is found when its turn comes.
    #[inline(never)]
    pub(super) fn ending(&mut self) -> Option<Ending<'c>> {
        let wide = self.result().ok().filter(|_| self.result_dtype() == Ok(I32))?;
        let (rescaling, narrow) = self.next(wide, Op::Rescale, |tosa| tosa.rescaling().ok())?;
        let zero_point = i8::try_from(rescaling.zero_points[1]).ok()?;
        (rescaling.has_plain_scales() && rescaling.zero_points[0] == 0).then_some(())?;
        let (clamp, last) = self.next(narrow, Op::Clamp, Self::int8_clamp).unwrap_or((Clamp::NONE, narrow));
        let rescale = if rescaling.twice { Rescale::new } else { Rescale::once }(zero_point, clamp);
        Some(Ending { rescaling, rescale, tensors: [wide, narrow, last] })
    }

    /// The int8 output of a step that does the ending's work too.
    #[inline(never)]
    pub(super) fn fused_output(
        &mut self,
        ending: &Ending,
        shape: &[usize],
        order: &crate::lower::Order,
    ) -> Result<View, Problem> {
        let [wide, narrow, last] = ending.tensors;
        self.index.uses(wide).is_fused = true;
        self.index.uses(narrow).is_fused = narrow != last;
        self.output_as(last, I8, shape, order)
    }

    /// Scales all of `input` by one multiplier and shift.
    #[inline(never)]
    pub(super) fn scale_all<const D: DTypes>(
        &mut self,
        input: &View,
        [multiplier, shift]: [i64; 2],
        [before, after]: [i8; 2],
        out: &View,
    ) -> Lowered {
        let (element_bytes, scale) = (
            [input, out].map(|view| view.dtype.size()),
            Scale { multiplier: multiplier as i32, shift: 31 - shift as i8 },
        );
        let kernel =
            Requantize { elements: out.elements(), element_bytes, zero_points: [before, after], scale };
        if [input, out].iter().all(|view| matches!(view.dtype, I8 | I16 | I32)) && kernel.is_exact() {
            return self.call.emit_in(&out.order(), &kernel, input, [Buffer::NONE; 2], out);
        }
        let (multiplier, shift) =
            (self.call.literal(Int(multiplier), I32)?, self.call.literal(Int(shift), I8)?);
        let parameters = [before, after, 0].map(|value| i64::from(value) as u64);
        self.call.map(rescaler::<D>(input.dtype, out.dtype)?, parameters, &[input, &multiplier, &shift], out)
    }

    /// Takes off its zero point, into a dense `dtype`.
    #[inline(never)]
    pub(super) fn centred<const D: DTypes>(
        &mut self,
        input: &View,
        zero_point: i8,
        dtype: DType,
        order: &crate::lower::Order,
    ) -> Result<View, Problem> {
        if input.dtype != I8 {
            return self.call.prepared::<D>(input, dtype, order);
        }
        let function = with_type!(D, dtype, [I16 I32], O => routine!(fixed::centre::<i8, O>))
            .ok_or(Problem::DType(dtype))?;
        let out = self.call.temporary(dtype, input.shape(), order)?;
        self.call.map(function, [Scalar::bits(Int(zero_point.into()), I32), 0, 0], &[input], &out)?;
        Ok(out)
    }

    /// The tensor itself, for a reader that cannot take in its widening.
    #[inline(never)]
    pub(super) fn widened<const D: DTypes>(&mut self, value: &Value) -> Result<View, Problem> {
        let (view, order) = (&value.view, order_of(&value.view));
        match value.widening {
            None => Ok(*view),
            Some(widening) if widening.only_centres() => {
                self.centred::<D>(view, widening.zero_point, I32, &order)
            }
            Some(Widening { zero_point, scale }) => {
                let out = self.call.temporary(I32, view.shape(), &order)?;
                self.scale_all::<D>(
                    view,
                    [scale.multiplier.into(), 31 - i64::from(scale.shift)],
                    [zero_point, 0],
                    &out,
                )?;
                Ok(out)
            }
        }
    }

    /// Any function of int8 values, through a `table` that starts at -128.
    #[inline(never)]
    pub(super) fn look_up(&mut self, input: &View, table: Buffer) -> Lowered {
        let order = order_of(input);
        let out = self.output(I8, input.shape(), &order)?;
        self.call.emit_in(&order, &Lookup { elements: out.elements() }, input, [table, Buffer::NONE], &out)
    }

    #[inline(never)]
    pub(super) fn tabulate(&mut self, input: &View, function: &dyn Fn(i8) -> i8) -> Lowered {
        let table = self.call.table(I8, 256, &|at| function(at as i8 ^ i8::MIN) as u64)?;
        self.look_up(input, table.buffer)
    }

    #[inline(never)]
    pub(super) fn rescale<const D: DTypes>(&mut self) -> Lowered {
        let (rescaling, dtype, mut input) = (self.rescaling()?, self.result_dtype()?, self.input_value(0)?);
        let (Rescaling { zero_points: [before, after], unsigned, twice, .. }, scale) =
            (rescaling, rescaling.scale(0));
        if input.view.dtype == I8
            && input.widening.is_none()
            && rescaling.channels == 1
            && rescaling.has_plain_scales()
        {
            if dtype == I32 && after == 0 && Widening::SHIFTS.contains(&scale.shift) {
                input.widening = Some(Widening { zero_point: before as i8, scale });
                return self.define(self.result()?, input);
            }
            if dtype == I8 {
                return self.tabulate(&input.view, &|value| {
                    let scaled =
                        fixed::scaled(i64::from(value) - before, scale.multiplier, 31 - scale.shift, twice);
                    (scaled + after).clamp(-128, 127) as i8
                });
            }
        }
        let mut input = self.widened::<D>(&input)?;
        if unsigned[0] && input.dtype.size() < 4 {
            input = self
                .call
                .cast::<D>(&View { dtype: if input.dtype == I8 { U8 } else { U16 }, ..input }, I32)?;
        }
        let out = self.output(dtype, input.shape(), &order_of(&input))?;
        if let (1, [false, false], false, Ok(before), Ok(after)) =
            (rescaling.channels, unsigned, twice, before.try_into(), after.try_into())
        {
            return self.scale_all::<D>(&input, rescaling.numbers(0), [before, after], &out);
        }
        let mut numbers = [input; 2];
        for (index, (view, dtype)) in (1..).zip(numbers.iter_mut().zip([I32, I8])) {
            let all = self.input::<D>(index)?.with_rank(1, 0)?;
            let used = if rescaling.channels == 1 { all.removed(0) } else { all };
            *view = self.call.cast::<D>(&used, dtype)?;
        }
        let flags = i64::from(unsigned[1]) * fixed::UNSIGNED_OUTPUT + i64::from(twice) * fixed::ROUNDS_TWICE;
        let parameters = [before, after, flags].map(|value| value as u64);
        self.call.map(
            rescaler::<D>(input.dtype, dtype)?,
            parameters,
            &[&input, &numbers[0], &numbers[1]],
            &out,
        )
    }
}
