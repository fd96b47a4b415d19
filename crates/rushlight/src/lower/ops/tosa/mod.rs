//! The TOSA delegate. Each of its graph's operators becomes the steps that PyTorch's would.
//!
//! Operators that only move elements become views, and a rescale from int8 waits for its reader. A layer or
//! an int8 sum or product takes in the rescale and the clamp that follow it, so their int32 tensors never exist.

mod elementwise;
mod index;
mod layers;
mod live;
mod movement;
mod operands;
mod pooling;
mod reduction;
mod rescale;

use rushlight_tosa::{Graph, Op, Operator};

use self::index::Index;
use self::live::Live;
use crate::Buffer;
use crate::lower::{Call, DTypes, Lowered, Problem, View, require};

/// Lowers a call of the delegate, whose payload is this constant.
pub type TosaLowering = fn(&mut Call, Buffer) -> Result<(), TosaRefusal>;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum TosaRefusal {
    #[error(transparent)]
    Format(#[from] rushlight_tosa::Error),
    #[error(transparent)]
    Graph(#[from] Problem),
    #[error("{name} (operator {index} of its graph): {problem}")]
    Operator { index: u16, name: &'static str, problem: Problem },
    #[error("{0} is not in TOSA's integer or float profile, or its int16 or int4 extension")]
    Extension(&'static str),
}

/// A graph, as far as one of its operators.
struct Tosa<'t, 'c> {
    call: &'t mut Call<'c>,
    payload: (Buffer, &'c [u8]),
    index: Index<'c>,
    live: Live,
    operator: Option<Operator<'c>>,
}

pub fn lower_tosa<const D: DTypes>(call: &mut Call, payload: Buffer) -> Result<(), TosaRefusal> {
    let bytes = payload.within(call.constants).unwrap_or_default();
    let graph = Graph::parse(bytes)?;
    let (index, live) = (Index::new(graph)?, Live::new(call.temporaries));
    let types = graph.tensors().filter(|tensor| tensor.element == rushlight_tosa::Type::Other);
    let operators =
        graph.operators().filter(|operator| operator.op == Op::Other).map(|operator| operator.name);
    if let Some(name) = operators.chain(types.map(|tensor| tensor.element_name)).next() {
        return Err(TosaRefusal::Extension(name));
    }
    let mut tosa = Tosa { call, payload: (payload, bytes), index, live, operator: None };
    tosa.take_inputs()?;
    for (index, operator) in (0..).zip(graph.operators()) {
        let lowered = tosa.advance::<D>(operator);
        lowered.map_err(|problem| TosaRefusal::Operator { index, name: operator.name, problem })?;
    }
    Ok(tosa.give_outputs::<D>()?)
}

/// The graph was made for the tensor's own dim order, so its bytes go across as they are.
fn across(outer: &View, inner: &View) -> Result<View, Problem> {
    let [a, b] = [outer, inner].map(|view| (view.elements(), view.dtype.size(), view.dtype.is_float()));
    require(a == b, "one of its tensors does not have the dtype and size that its graph names")?;
    Ok(View { buffer: outer.buffer, ..*inner })
}

impl<'c> Tosa<'_, 'c> {
    #[inline(never)]
    fn take_inputs(&mut self) -> Lowered {
        let (inputs, outputs) = (self.index.graph.inputs(), self.index.graph.outputs());
        require(
            self.call.count() == inputs.len() + outputs.len(),
            "it does not have the tensors that its graph names",
        )?;
        for (argument, name) in inputs.iter().enumerate() {
            let id = self.index.find(name)?;
            let view = across(&self.call.tensor(argument)?, &self.declared(id)?)?;
            self.define(id, view.into())?;
        }
        Ok(())
    }

    #[inline(never)]
    fn give_outputs<const D: DTypes>(&mut self) -> Lowered {
        for (argument, name) in (self.index.graph.inputs().len()..).zip(self.index.graph.outputs()) {
            self.call.temporaries = self.live.top();
            let (id, outer) = (self.index.find(name)?, self.call.tensor(argument)?);
            let value = self.value(id)?;
            let (result, outer) = (self.widened::<D>(&value)?, self.call.output_at(argument, outer.shape())?);
            self.call.copy(&result, &across(&outer, &self.declared(id)?)?)?;
        }
        Ok(())
    }

    fn advance<const D: DTypes>(&mut self, operator: Operator<'c>) -> Lowered {
        if matches!(operator.op, Op::Const | Op::ConstShape) {
            return Ok(());
        }
        (self.operator, self.call.temporaries) = (Some(operator), self.live.top());
        if !self.index.uses(self.operand(0)?).is_fused {
            self.lower::<D>(operator.op)?;
        }
        for name in operator.inputs {
            let id = self.index.find(name)?;
            self.index.uses(id).left -= 1;
            if self.index.uses(id).left == 0 {
                self.live.remove(id);
            }
        }
        Ok(())
    }

    fn lower<const D: DTypes>(&mut self, op: Op) -> Lowered {
        use Op::*;
        match op {
            Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d => self.convolution::<D>(op),
            Matmul => self.matmul::<D>(),
            AvgPool2d | MaxPool2d => self.pool::<D>(op == AvgPool2d),
            Resize => self.resize::<D>(),
            Rescale => self.rescale::<D>(),
            Argmax => self.argmax::<D>(),
            ReduceAll | ReduceAny | ReduceMax | ReduceMin | ReduceProduct | ReduceSum => self.reduce::<D>(op),
            Identity => self.viewed(|_, view| Ok(view)),
            Transpose => self.viewed(Self::transposed),
            Slice => self.viewed(Self::sliced),
            Reshape => self.reshape(),
            Concat => self.concat::<D>(),
            Pad => self.pad::<D>(),
            Tile => self.tile::<D>(),
            Reverse => self.reverse::<D>(),
            Gather => self.gather::<D>(),
            Scatter => self.scatter::<D>(),
            _ => self.elementwise::<D>(op),
        }
    }
}
