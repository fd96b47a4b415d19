//! Holds a model to the test cases of its bundle (`.bpte`), and reports as ExecuTorch's runners do.

use core::fmt::{self, Write};

use heapless::Vec;

use crate::lower::Scalar;
use crate::{DType, Error, Input, MAX_TENSORS, Model, Output, Plan, TensorInfo};

/// Both the absolute and the relative one, for floats. It is the default of Arm's runner.
pub const TOLERANCE: f64 = 0.01;

/// An input, or an output that is expected.
#[derive(Clone, Copy, Debug)]
pub enum Given<'a> {
    Tensor(TensorInfo, &'a [u8]),
    Number(Scalar),
}

/// One call of a method.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// Among those of its method.
    pub index: usize,
    pub inputs: &'a [Given<'a>],
    pub expected: &'a [Given<'a>],
}

#[derive(thiserror::Error, Debug)]
enum Failure {
    #[error(transparent)]
    Run(#[from] Error),
    #[error("the case has {0} inputs and {1} outputs, which the method does not")]
    Count(usize, usize),
    #[error("there is too little room for the outputs")]
    Room,
    #[error("input {0} does not have the model's dim order")]
    Order(usize),
    #[error("output {0} does not have the expected dtype, shape and dim order")]
    Form(usize),
    #[error("element {element} of output {output} is {got}, not {expected}")]
    Value { output: usize, element: usize, got: f64, expected: f64 },
}

/// What [`Case::check`] needs for the outputs of `plan`.
pub const fn room_bytes(plan: &Plan) -> usize {
    TensorInfo::room_for(plan.outputs)
}

/// Dimensions of one element can lie anywhere.
fn lie_alike(a: &TensorInfo, b: &TensorInfo) -> bool {
    let is_wide = |dim: &&u8| a.shape().get(usize::from(**dim)) != Some(&1);
    a.dim_order().iter().filter(is_wide).eq(b.dim_order().iter().filter(is_wide))
}

fn is_close(got: Scalar, expected: Scalar) -> bool {
    let (Scalar::Double(got), Scalar::Double(expected)) = (got, expected) else { return got == expected };
    let is_near = expected.is_finite() && (got - expected).abs() <= TOLERANCE * (1.0 + expected.abs());
    is_near || got == expected || (got.is_nan() && expected.is_nan())
}

fn elements(dtype: DType, bytes: &[u8]) -> impl Iterator<Item = Scalar> {
    let part = match dtype {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        real => real,
    };
    bytes.chunks_exact(part.size()).map(move |element| Scalar::read(element, part))
}

impl Given<'_> {
    fn compare(&self, output: usize, info: &TensorInfo, got: &[u8]) -> Result<(), Failure> {
        let number;
        let expected = match *self {
            Self::Tensor(form, bytes)
                if form.dtype == info.dtype && form.shape() == info.shape() && lie_alike(&form, info) =>
            {
                bytes
            }
            Self::Number(value) if info.elements() == 1 => {
                number = value.bits(info.dtype).to_le_bytes();
                &number[..]
            }
            _ => return Err(Failure::Form(output)),
        };
        let mut pairs = elements(info.dtype, got).zip(elements(info.dtype, expected)).enumerate();
        match pairs.find(|&(_, (got, expected))| !is_close(got, expected)) {
            Some((element, (got, expected))) => {
                Err(Failure::Value { output, element, got: got.get(), expected: expected.get() })
            }
            None => Ok(()),
        }
    }
}

impl Case<'_> {
    /// Makes the call, and writes its verdict to `log`. `room` is aligned to four bytes.
    pub fn check(&self, model: &mut Model, room: &mut [u8], log: &mut dyn Write) -> Result<bool, fmt::Error> {
        let (result, index) = (self.call(model, room), self.index);
        if let Err(failure) = &result {
            writeln!(log, "{failure}")?;
        }
        let verdict = if result.is_ok() { "PASS" } else { "FAIL" };
        writeln!(log, "TEST: BundleIO index[{index}] Test_result: {verdict}")?;
        Ok(result.is_ok())
    }

    fn call(&self, model: &mut Model, room: &mut [u8]) -> Result<(), Failure> {
        let plan = model.plan();
        if (self.inputs.len(), self.expected.len()) != (plan.inputs.len(), plan.outputs.len()) {
            return Err(Failure::Count(self.inputs.len(), self.expected.len()));
        } else if room.len() < room_bytes(plan) {
            return Err(Failure::Room);
        }
        let mut numbers = [0u64; MAX_TENSORS];
        let (mut inputs, mut shapes) = (Vec::<_, MAX_TENSORS>::new(), Vec::<_, MAX_TENSORS>::new());
        for (index, ((given, info), number)) in
            self.inputs.iter().zip(plan.inputs).zip(&mut numbers).enumerate()
        {
            let (form, bytes) = match given {
                Given::Tensor(form, _)
                    if form.shape().len() == info.shape().len() && !lie_alike(form, info) =>
                {
                    return Err(Failure::Order(index));
                }
                Given::Tensor(form, bytes) => (form, *bytes),
                Given::Number(value) => {
                    *number = value.bits(info.dtype);
                    (info, &bytemuck::bytes_of(&*number)[..info.dtype.size().min(8)])
                }
            };
            inputs.extend([Input::from_bytes(form.dtype, bytes)]);
            shapes.extend([form.shape()]);
        }
        let outputs = TensorInfo::share_out(plan.outputs, room);
        let outputs = outputs.map(|(info, bytes)| Output::from_bytes(info.dtype, bytes));
        let mut outputs: Vec<_, MAX_TENSORS> = outputs.take(MAX_TENSORS).collect();
        model.run_shaped(&inputs, &shapes, &mut outputs)?;
        self.expected.iter().zip(&outputs).enumerate().try_for_each(|(index, (expected, got))| {
            let info = model.output(index).ok_or(Failure::Form(index))?;
            expected.compare(index, &info, got.bytes.get(..info.bytes()).ok_or(Failure::Form(index))?)
        })
    }
}

#[cfg(feature = "load")]
impl<'a> Given<'a> {
    /// `None` for a value that is not a number or a whole tensor.
    pub fn of(value: rushlight_pte::Bundled<'a>) -> Option<Self> {
        use rushlight_kernels::MAX_RANK;
        use rushlight_pte::Bundled;
        Some(match value {
            Bundled::Int(value) => Self::Number(Scalar::Int(value)),
            Bundled::Bool(value) => Self::Number(Scalar::Bool(value)),
            Bundled::Double(value) => Self::Number(Scalar::Double(value)),
            Bundled::Tensor { scalar_type, sizes, dim_order, data } => {
                if sizes.len() > MAX_RANK || sizes.len() != dim_order.len() {
                    return None;
                }
                let shape: Option<Vec<u32, MAX_RANK>> =
                    sizes.iter().map(|size| size.try_into().ok()).collect();
                let info = TensorInfo::new(DType::from_code(scalar_type)?, &shape?, dim_order, None);
                Self::Tensor(info, data.get(..info.elements().checked_mul(info.dtype.size())?)?)
            }
            Bundled::Unknown => return None,
        })
    }
}

/// Hands `work` each of a suite's cases in turn. The error is the index of one that cannot be read.
#[cfg(feature = "load")]
pub fn each_case(suite: &rushlight_pte::Suite, work: &mut dyn FnMut(Case)) -> Result<(), usize> {
    fn read<'a>(
        mut values: impl Iterator<Item = rushlight_pte::Bundled<'a>>,
    ) -> Option<Vec<Given<'a>, MAX_TENSORS>> {
        values.try_fold(Vec::new(), |mut read, value| read.push(Given::of(value)?).ok().map(|()| read))
    }
    for (index, case) in suite.cases().enumerate() {
        let (inputs, expected) = read(case.inputs()).zip(read(case.expected())).ok_or(index)?;
        work(Case { index, inputs: &inputs, expected: &expected });
    }
    Ok(())
}
