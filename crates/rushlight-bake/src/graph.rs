//! A method as data flow, recovered from the addresses in its lowered steps.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use rushlight::kernels::{MAX_READS, Operation};
use rushlight::{Buffer, Op, Plan, Space, TensorInfo};

use crate::AlignedBytes;

pub type TensorId = usize;

#[derive(Clone)]
pub enum Home {
    Arena,
    Constant(Rc<AlignedBytes>),
    Input(u8),
    Output(u8),
}

pub struct Tensor {
    pub bytes: usize,
    pub home: Home,
}

/// An operand: a tensor, from a byte offset on.
#[derive(Clone, Copy, PartialEq)]
pub struct Use {
    pub tensor: TensorId,
    pub offset: usize,
}

#[derive(Clone)]
pub struct Node {
    pub op: Op,
    pub instruction: u16,
    pub reads: [Option<Use>; MAX_READS],
    pub write: TensorId,
}

impl Node {
    pub fn sources(&self) -> impl Iterator<Item = TensorId> {
        self.reads.iter().flatten().map(|operand| operand.tensor)
    }
}

pub struct Graph {
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    pub tensors: Vec<Tensor>,
    /// In the order of execution.
    pub nodes: Vec<Node>,
}

/// The nodes that write and read a tensor, in order.
#[derive(Clone, Default)]
pub struct Links {
    pub writers: Vec<usize>,
    pub readers: Vec<usize>,
}

impl Graph {
    pub fn new(plan: &Plan<Op>) -> Result<Self> {
        let mut graph = Self {
            inputs: plan.inputs.into(),
            outputs: plan.outputs.into(),
            tensors: Vec::new(),
            nodes: Vec::new(),
        };
        // Input `i` is tensor `i`, and the outputs follow.
        for (index, info) in (0..).zip(plan.inputs) {
            graph.add(info.bytes(), Home::Input(index));
        }
        for (index, info) in (0..).zip(plan.outputs) {
            graph.add(info.bytes(), Home::Output(index));
        }
        // What the exporter's arena holds at this point, by offset.
        let mut held = BTreeMap::<u32, (Buffer, TensorId)>::new();
        for step in plan.steps {
            let op = plan.kernels[usize::from(step.kernel)];
            let find = |buffer: &Buffer| {
                let (place, tensor) = held.range(..=buffer.offset).next_back().map(|(_, entry)| *entry)?;
                place
                    .contains(buffer)
                    .then(|| Use { tensor, offset: (buffer.offset - place.offset) as usize })
            };
            let undefined = || format!("instruction {} reads memory that nothing wrote", step.instruction);
            let mut reads = [None; MAX_READS];
            for (read, buffer) in reads.iter_mut().zip(&step.reads).filter(|(_, buffer)| buffer.len > 0) {
                *read = Some(match buffer.space {
                    Space::Weights => graph.add_constant(plan.weights[buffer.span()].into()),
                    Space::Derived => graph.add_constant(plan.derived[buffer.span()].into()),
                    Space::Input(index) => Use { tensor: index.into(), offset: buffer.offset as usize },
                    Space::Arena | Space::Output(_) => find(buffer).with_context(undefined)?,
                });
            }
            let write = match step.write.space {
                Space::Output(index) => graph.output(index.into()),
                _ if op.updates() => find(&step.write).with_context(undefined)?.tensor,
                _ => {
                    let tensor = graph.add(step.write.len as usize, Home::Arena);
                    held.retain(|_, (place, _)| !place.overlaps(&step.write));
                    held.insert(step.write.offset, (step.write, tensor));
                    tensor
                }
            };
            graph.nodes.push(Node { op, instruction: step.instruction, reads, write });
        }
        Ok(graph)
    }

    /// The tensor that began as output `index`.
    pub fn output(&self, index: usize) -> TensorId {
        self.inputs.len() + index
    }

    fn add(&mut self, bytes: usize, home: Home) -> TensorId {
        self.tensors.push(Tensor { bytes, home });
        self.tensors.len() - 1
    }

    pub fn add_constant(&mut self, bytes: AlignedBytes) -> Use {
        Use { tensor: self.add(bytes.len(), Home::Constant(Rc::new(bytes))), offset: 0 }
    }

    pub fn constant(&self, operand: Use) -> Option<&[u8]> {
        match &self.tensors[operand.tensor].home {
            Home::Constant(bytes) => Some(&bytes[operand.offset..]),
            _ => None,
        }
    }

    pub fn in_arena(&self, tensor: TensorId) -> bool {
        matches!(self.tensors[tensor].home, Home::Arena)
    }

    /// For each tensor.
    pub fn links(&self) -> Vec<Links> {
        let mut links = vec![Links::default(); self.tensors.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            links[node.write].writers.push(index);
            node.sources().for_each(|tensor| links[tensor].readers.push(index));
        }
        links
    }
}
