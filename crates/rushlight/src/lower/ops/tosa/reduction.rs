//! Operators that work along one axis.

use rushlight_kernels::reduce::{self, Reduction};
use rushlight_kernels::routine;
use rushlight_kernels::rows::{integers, order};
use rushlight_tosa::Op::{self, *};

use super::Tosa;
use super::operands::order_of;
use crate::DType::*;
use crate::lower::Scalar::Int;
use crate::lower::compose::{RowWork, Typed, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::ops::reduction::Along;
use crate::lower::{CONTIGUOUS, DTypes, Lowered};

impl Tosa<'_, '_> {
    #[inline(never)]
    pub(super) fn reduce<const D: DTypes>(&mut self, op: Op) -> Lowered {
        let value = self.input_value(0)?;
        let (input, axis) = (value.view, self.axis(&value.view)?);
        let (shape, width) = (input.shape_with(axis, 1), input.sizes[axis]);
        let on_bytes = match (op, value.widening, input.dtype) {
            (ReduceSum, Some(widening), _) if widening.only_centres() => {
                Some((routine!(integers::sums), I32))
            }
            (ReduceMax, None, I8) | (ReduceAny, None, Bool) => {
                Some((routine!(integers::largest), input.dtype))
            }
            (ReduceMin, None, I8) | (ReduceAll, None, Bool) => {
                Some((routine!(integers::smallest), input.dtype))
            }
            _ => None,
        };
        if let Some((function, dtype)) = on_bytes {
            let lines = Along { input, dims: 1 << axis }.lines::<D>(self.call, input.dtype)?;
            let start = value.widening.map_or(0, |widening| -i64::from(widening.zero_point) * width as i64);
            let work =
                RowWork { parameters: parameters(&[Int(start)], I32), ..RowWork::sized(function, width) };
            let out = self.output(dtype, &shape, &lines.order)?;
            return self.call.rows(work, 1, &[&lines.view], &out);
        }
        let reduction: Typed<Reduction> = match (op, self.attributes().ignores_nan) {
            (ReduceSum, _) => typed!([F32 I32] reduce::sum),
            (ReduceProduct, _) => typed!([F32] reduce::product),
            (ReduceMax, false) => typed!([F32 I32] reduce::largest),
            (ReduceMin, false) => typed!([F32 I32] reduce::smallest),
            (ReduceMax, true) => typed!([F32] reduce::largest_number, [I32] reduce::largest),
            (ReduceMin, true) => typed!([F32] reduce::smallest_number, [I32] reduce::smallest),
            _ => |_| None,
        };
        let input = self.widened::<D>(&value)?;
        let out = self.output(input.dtype, &shape, &order_of(&input))?;
        self.call.reduce::<D>(reduction, 1, &input, &out)
    }

    #[inline(never)]
    pub(super) fn argmax<const D: DTypes>(&mut self) -> Lowered {
        let input = self.input::<D>(0)?;
        let (axis, input) = (self.axis(&input)?, self.without_nan::<D>(&input)?);
        let lines = Along { input, dims: 1 << axis }.lines::<D>(self.call, input.dtype.wide())?;
        let out = self.output(I32, input.removed(axis).shape(), &CONTIGUOUS)?.unsqueezed(axis)?;
        let work = RowWork::sized(choose(typed!([F32 I32] order::best), lines.view.dtype)?, 1);
        self.call.rows_as::<D>(work, lines.count, &[&lines.view], I64, &lines.order, &out)
    }
}
