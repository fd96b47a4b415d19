//! Operators whose every result comes from the same place in each operand.

use rushlight_kernels::int8::{Combine, Pairwise, Second};
use rushlight_kernels::map::Function;
use rushlight_kernels::rows::integers;
use rushlight_kernels::{fixed, functions as f, routine};
use rushlight_tosa::Op::{self, *};

use super::Tosa;
use super::operands::order_of;
use crate::DType::{self, *};
use crate::lower::Scalar::{self, Double, Int};
use crate::lower::compose::{RowWork, Typed, choose, parameters};
use crate::lower::dtype::{typed, with_type};
use crate::lower::view::{Shape, broadcast, walk};
use crate::lower::{CONTIGUOUS, DTypes, Lowered, Order, Problem, View, require};

/// The shape that the operands broadcast to, and the order of the largest.
#[inline(never)]
fn joint(operands: &[&View]) -> Result<(Shape, Order), Problem> {
    let mut shape = Shape::new();
    operands.iter().try_for_each(|operand| broadcast(&mut shape, operand.shape()))?;
    let largest = operands.iter().rev().max_by_key(|operand| operand.elements());
    Ok((shape, largest.map_or(CONTIGUOUS, |largest| order_of(largest))))
}

/// `function`, if it is to compute in int32.
fn on_int32(dtype: DType, function: Function) -> Option<Function> {
    (dtype == I32).then_some(function)
}

/// Those that need nothing but their operands, and how many they have.
fn function<const D: DTypes>(op: Op, ignores_nan: bool) -> Option<(Typed<Function>, usize)> {
    let unary: Typed<Function> = match op {
        Abs => typed!([F32 I32] f::abs),
        Ceil => typed!([F32] f::ceil),
        Floor => typed!([F32] f::floor),
        Cos => typed!([F32] f::cos),
        Sin => typed!([F32] f::sin),
        Exp => typed!([F32] f::exp),
        Log => typed!([F32] f::log),
        Erf => typed!([F32] f::erf),
        Sigmoid => typed!([F32] f::sigmoid),
        Tanh => typed!([F32] f::tanh),
        Reciprocal => typed!([F32] f::reciprocal),
        Rsqrt => typed!([F32] f::rsqrt),
        Negate => typed!([F32] f::neg),
        Clz => |dtype| on_int32(dtype, routine!(fixed::leading_zeros)),
        _ => {
            let binary: Typed<Function> = match op {
                Add => |dtype| typed!([F32] f::add)(dtype).or(on_int32(dtype, routine!(fixed::add))),
                Sub => {
                    |dtype| typed!([F32] f::subtract)(dtype).or(on_int32(dtype, routine!(fixed::subtract)))
                }
                Mul => |dtype| typed!([F32] f::mul)(dtype).or(on_int32(dtype, routine!(fixed::multiply))),
                Intdiv => typed!([I32] f::integer_div_trunc),
                Pow => typed!([F32] f::pow),
                Maximum if ignores_nan => typed!([F32] f::maximum_number, [I32] f::maximum),
                Minimum if ignores_nan => typed!([F32] f::minimum_number, [I32] f::minimum),
                Maximum => typed!([F32 I32] f::maximum),
                Minimum => typed!([F32 I32] f::minimum),
                Equal => typed!([F32 I32] f::equal),
                Greater => typed!([F32 I32] f::less),
                GreaterEqual => typed!([F32 I32] f::at_most),
                BitwiseAnd | LogicalAnd => typed!(bits f::and),
                BitwiseOr | LogicalOr => typed!(bits f::or),
                BitwiseXor | LogicalXor | BitwiseNot | LogicalNot => typed!(bits f::xor),
                LogicalLeftShift => typed!([I32] f::shift_left),
                ArithmeticRightShift => typed!([I32] f::shift_right),
                _ => return None,
            };
            return Some((binary, 2));
        }
    };
    Some((unary, 1))
}

impl Tosa<'_, '_> {
    /// Computes in `dtype`, with a function that gives `gives`.
    #[inline(never)]
    fn apply<const D: DTypes>(
        &mut self,
        function: Function,
        numbers: &[Scalar],
        operands: &[&View],
        [dtype, gives]: [DType; 2],
    ) -> Lowered {
        let ((shape, order), mut cast) = (joint(operands)?, [*operands[0]; 2]);
        let out = self.output(self.result_dtype()?, &shape, &order)?;
        for (cast, operand) in cast.iter_mut().zip(operands) {
            *cast = self.call.cast::<D>(operand, dtype)?;
        }
        self.call.map_as::<D>(
            function,
            parameters(numbers, dtype),
            &cast.each_ref()[..operands.len()],
            gives,
            &out,
        )
    }

    /// `None` unless both operands are widened int8, and the result is narrowed again.
    #[inline(never)]
    fn pairwise(&mut self, op: Op) -> Result<Option<()>, Problem> {
        let (mut a, mut b) = (self.input_value(0)?, self.input_value(1)?);
        let is_exchanged = a.view.elements() < b.view.elements();
        if is_exchanged {
            (a, b) = (b, a);
        }
        let (Some(first), Some(second)) = (a.widening, b.widening) else { return Ok(None) };
        let combine = match op {
            Add => Combine::Sum,
            Sub => Combine::Difference,
            _ if first.only_centres() && second.only_centres() && self.scalar(2)? == Int(0) => {
                Combine::Product
            }
            _ => return Ok(None),
        };
        let ending = self.ending().filter(|ending| ending.rescaling.channels == 1 && !ending.rescaling.twice);
        let Some(ending) = ending else { return Ok(None) };
        let ((shape, order), mut scale) = (joint(&[&a.view, &b.view])?, ending.rescaling.scale(0));
        if is_exchanged && op == Sub {
            scale.multiplier = -scale.multiplier;
        }
        let out = self.fused_output(&ending, &shape, &order)?;
        let (a, mut b) = (a.view.broadcast_to(&out)?, b.view.broadcast_to(&out)?);
        let walk = walk([&out, &b]);
        let ([width, rows, planes, ..], steps) = (walk.shape, [walk.strides[0][1], walk.strides[1][1]]);
        let (rows, width, pattern) = match (rows, planes, steps) {
            (1, _, [0, _]) => (width, 1, Second::OneValue),
            (2.., 1, [1, 0]) => (rows, width, Second::OneRow),
            (2.., 1, [0, 1]) => (rows, width, Second::OneForEachRow),
            _ => {
                b = self.call.arranged(&b, &order)?;
                (out.elements(), 1, Second::EveryValue)
            }
        };
        let (zero_point, clamp) = (ending.rescale.zero_point, ending.rescale.clamp);
        let kernel = Pairwise {
            rows,
            width,
            second: pattern,
            widenings: [first, second],
            combine,
            scale,
            zero_point,
            clamp,
        };
        self.call.emit_in(&order, &kernel, &a, [b.buffer, crate::Buffer::NONE], &out).map(Some)
    }

    /// The tensor with the least float in place of each NaN.
    #[inline(never)]
    pub(super) fn without_nan<const D: DTypes>(&mut self, input: &View) -> Result<View, Problem> {
        if !(input.dtype.is_float() && self.attributes().ignores_nan) {
            return Ok(*input);
        }
        let (input, least) =
            (self.call.cast::<D>(input, F32)?, self.call.literal(Double(f64::NEG_INFINITY), F32)?);
        let out = self.call.temporary(F32, input.shape(), &order_of(&input))?;
        self.call.map(routine!(f::maximum_number::<f32>), [0; 3], &[&input, &least], &out)?;
        Ok(out)
    }

    #[inline(never)]
    fn clamp<const D: DTypes>(&mut self, input: &View) -> Lowered {
        const BOUNDS: &str = "its bounds are missing or in the wrong order";
        if input.dtype == I8 {
            let clamp = self.int8_clamp().ok_or(BOUNDS)?;
            return self.tabulate(input, &|value| clamp.apply(value.into()));
        }
        let (bounds, dtype) = (self.attributes().bounds, input.dtype.wide());
        let [min, max] = bounds.map(|bytes| Scalar::read(bytes, input.dtype));
        require(
            bounds.iter().all(|bytes| bytes.len() >= input.dtype.size()) && min.get::<f64>() <= max.get(),
            BOUNDS,
        )?;
        if input.dtype == I16 {
            return self.apply::<D>(routine!(fixed::clamp_int16), &[min, max], &[input], [I16; 2]);
        }
        let input = self.without_nan::<D>(input)?;
        self.apply::<D>(choose(typed!([F32 I32] f::clamp), dtype)?, &[min, max], &[&input], [dtype; 2])
    }

    #[inline(never)]
    fn table<const D: DTypes>(&mut self, input: &View) -> Lowered {
        let table = self.input::<D>(1)?;
        let (table, order) = (self.call.arranged(&table, &CONTIGUOUS)?, order_of(input));
        match (input.dtype, table.dtype, table.elements()) {
            (I8, I8, 256) => self.look_up(input, table.buffer),
            (I16, I16, 513) => {
                let (input, out) =
                    (self.call.arranged(input, &order)?, self.output(I32, input.shape(), &order)?);
                self.call.rows(RowWork::new(routine!(integers::interpolate)), 1, &[&input, &table], &out)
            }
            _ => Err("its table does not suit its input".into()),
        }
    }

    #[inline(never)]
    fn cast<const D: DTypes>(&mut self, input: &View) -> Lowered {
        let dtype = self.result_dtype()?;
        if input.dtype.is_float() && dtype.category() == 1 {
            let function = with_type!(D, dtype, [I8 I16 I32], O => routine!(fixed::nearest::<O>));
            return self.apply::<D>(function.ok_or(Problem::DType(dtype))?, &[], &[input], [F32, dtype]);
        }
        let out = self.output(dtype, input.shape(), &order_of(input))?;
        self.call.convert::<D>(input, &out)
    }

    #[inline(never)]
    fn select<const D: DTypes>(&mut self, condition: &View) -> Lowered {
        let (a, b) = (self.input::<D>(1)?, self.input::<D>(2)?);
        require(condition.dtype == Bool && a.dtype == b.dtype, "its tensors' dtypes do not agree")?;
        let function = match a.dtype.size() {
            1 => routine!(f::select::<u8>),
            2 => routine!(f::select::<u16>),
            4 => routine!(f::select::<u32>),
            _ => return Err(Problem::DType(a.dtype)),
        };
        let (shape, order) = joint(&[&a, &b, condition])?;
        let out = self.output(a.dtype, &shape, &order)?;
        self.call.map(function, [0; 3], &[condition, &a, &b], &out)
    }

    #[inline(never)]
    pub(super) fn elementwise<const D: DTypes>(&mut self, op: Op) -> Lowered {
        if matches!(op, Add | Sub | Mul) && self.pairwise(op)?.is_some() {
            return Ok(());
        }
        let (input, attributes) = (self.input::<D>(0)?, self.attributes());
        let (mut dtype, mut numbers) = (input.dtype.wide(), [Int(0)]);
        let (typed, operands): (Typed<Function>, _) = match op {
            Clamp => return self.clamp::<D>(&input),
            Table => return self.table::<D>(&input),
            Cast => return self.cast::<D>(&input),
            Select => return self.select::<D>(&input),
            Negate if !input.dtype.is_float() => {
                let zero_points = [self.zero_point(1, &input)?, self.zero_point(2, &input)?];
                let out = self.output(input.dtype, input.shape(), &order_of(&input))?;
                return self.scale_all::<D>(&input, [-1 << 30, 30], zero_points, &out);
            }
            Mul if self.scalar(2)? != Int(0) => {
                numbers = [self.scalar(2)?];
                require((1..64).contains(&numbers[0].get::<i64>()), "its shift is out of range")?;
                (|dtype| on_int32(dtype, routine!(fixed::shifted_product)), 2)
            }
            ArithmeticRightShift if attributes.rounds => {
                (|dtype| on_int32(dtype, routine!(fixed::rounding_shift)), 2)
            }
            LogicalRightShift => {
                numbers = [Int((1 << (8 * input.dtype.size().min(4))) - 1)];
                (|dtype| on_int32(dtype, routine!(fixed::logical_shift)), 2)
            }
            _ => function::<D>(op, attributes.ignores_nan).ok_or("it is not supported")?,
        };
        let second = match op {
            BitwiseNot | LogicalNot => self.call.literal(Int(-1), input.dtype)?,
            _ if operands == 1 => input,
            _ => self.input::<D>(1)?,
        };
        require(second.dtype == input.dtype, "its tensors' dtypes do not agree")?;
        // Only the functions of bits take bytes as they are.
        if input.dtype.size() == 1 && typed(input.dtype).is_some() {
            dtype = input.dtype;
        }
        let both = if matches!(op, Greater | GreaterEqual) { [&second, &input] } else { [&input, &second] };
        let gives = if matches!(op, Equal | Greater | GreaterEqual) { Bool } else { dtype };
        self.apply::<D>(choose(typed, dtype)?, &numbers, &both[..operands], [dtype, gives])
    }
}
