//! A method as data flow, recovered from the addresses in its lowered steps.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use rushlight::kernels::{MAX_READS, NpuJob, Operation};
use rushlight::{Buffer, Plan, Space, Step, TensorInfo};

use crate::{AlignedBytes, Op};

pub type TensorId = usize;

#[derive(Clone)]
pub enum Home {
    Arena,
    /// In the arena too: a job's scratch, of which other nodes write and read parts.
    Npu,
    Constant(Rc<AlignedBytes>),
    Input(u8),
    Output(u8),
    /// A mutable buffer, at this offset in the arena. It starts as zeros if its value is empty.
    State {
        offset: usize,
        initial: Rc<AlignedBytes>,
    },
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
    /// Only a job's scratch is written from anywhere but its start.
    pub write_offset: usize,
    /// The state of a job, which nothing else names.
    pub keeps: Option<TensorId>,
}

impl Node {
    pub fn sources(&self) -> impl Iterator<Item = TensorId> {
        self.reads.iter().flatten().map(|operand| operand.tensor)
    }
}

#[derive(Default)]
pub struct Graph {
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    pub tensors: Vec<Tensor>,
    /// In the order of execution.
    pub nodes: Vec<Node>,
    /// The mutable buffers end here, and those that methods share end at `shared_bytes`.
    pub state_bytes: usize,
    pub shared_bytes: usize,
}

/// The nodes that write and read a tensor, in order.
#[derive(Clone, Default)]
pub struct Links {
    pub writers: Vec<usize>,
    pub readers: Vec<usize>,
}

impl Graph {
    pub fn new(plan: &Plan) -> Result<Self> {
        let shared_bytes = plan.state.map_or(0, |state| state.shared_bytes);
        let (inputs, outputs) = (plan.inputs.into(), plan.outputs.into());
        let mut graph = Self { inputs, outputs, state_bytes: shared_bytes, shared_bytes, ..Self::default() };
        // Input `i` is tensor `i`, and the outputs follow.
        for (index, info) in (0..).zip(plan.inputs) {
            graph.add(info.bytes(), Home::Input(index));
        }
        for (index, info) in (0..).zip(plan.outputs) {
            graph.add(info.bytes(), Home::Output(index));
        }
        // What the exporter's arena holds at this point, by offset.
        let mut held = BTreeMap::<u32, (Buffer, TensorId)>::new();
        let constant =
            |buffer: &Buffer| AlignedBytes::from(buffer.within(plan.constants).unwrap_or_default());
        let is_job = |step: &&Step| plan.kernels[usize::from(step.kernel)].npu_job().is_some();
        let jobs: Vec<_> = plan
            .steps
            .iter()
            .filter(is_job)
            .map(|step| (step, graph.add(step.write.len as usize, Home::Npu)))
            .collect();
        for tensor in plan.state.iter().flat_map(|state| state.tensors).filter(|tensor| tensor.place.len > 0)
        {
            let (place, mut offset) = (tensor.place.span(), tensor.place.span().start);
            if offset >= shared_bytes {
                let alignment = if jobs.iter().any(|(job, _)| job.scratch == tensor.place) {
                    NpuJob::ALIGNMENT
                } else {
                    4
                };
                offset = graph.state_bytes.next_multiple_of(alignment);
                graph.state_bytes = offset + place.len().next_multiple_of(alignment);
            }
            let id =
                graph.add(place.len(), Home::State { offset, initial: Rc::new(constant(&tensor.initial)) });
            held.insert(tensor.place.offset, (tensor.place, id));
        }
        if !jobs.is_empty() {
            graph.state_bytes = graph.state_bytes.next_multiple_of(NpuJob::ALIGNMENT);
        }
        // The jobs share one scratch. A step that reads it reads the last job's, and one that writes it writes the next's.
        let (mut last_job, mut later_jobs) = (None, jobs.iter().peekable());
        let part_of = |job: Option<&(&Step, TensorId)>, buffer: &Buffer| {
            let &(job, tensor) = job.filter(|(job, _)| job.write.contains(buffer))?;
            Some(Use { tensor, offset: (buffer.offset - job.write.offset) as usize })
        };
        for step in plan.steps {
            let op = Op::of(plan.kernels[usize::from(step.kernel)]);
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
                    Space::Constant(_) | Space::Misaligned(_) => graph.add_constant(constant(buffer)),
                    Space::Input(index) => Use { tensor: index.into(), offset: buffer.offset as usize },
                    Space::Arena | Space::Output(_) => {
                        part_of(last_job, buffer).or_else(|| find(buffer)).with_context(undefined)?
                    }
                });
            }
            if let Some(Use { tensor: write, offset: write_offset }) =
                part_of(later_jobs.peek().copied(), &step.write)
            {
                let keeps = find(&step.scratch).map(|state| state.tensor).filter(|_| is_job(&step));
                graph.nodes.push(Node {
                    op,
                    instruction: step.instruction,
                    reads,
                    write,
                    write_offset,
                    keeps,
                });
                last_job = later_jobs.next_if(|_| is_job(&step)).or(last_job);
                continue;
            }
            let whole = find(&step.write)
                .map(|found| found.tensor)
                .filter(|&tensor| graph.tensors[tensor].bytes == step.write.len as usize);
            let write = match (step.write.space, whole) {
                (Space::Output(index), _) => graph.output(index.into()),
                (_, Some(tensor)) if op.updates() || graph.is_state(tensor) => tensor,
                _ => {
                    let hits_state = held
                        .values()
                        .any(|(place, tensor)| place.overlaps(&step.write) && graph.is_state(*tensor));
                    ensure!(
                        !op.updates() && !hits_state,
                        "instruction {} writes over part of another tensor",
                        step.instruction
                    );
                    let tensor = graph.add(step.write.len as usize, Home::Arena);
                    held.retain(|_, (place, _)| !place.overlaps(&step.write));
                    held.insert(step.write.offset, (step.write, tensor));
                    tensor
                }
            };
            graph.nodes.push(Node {
                op,
                instruction: step.instruction,
                reads,
                write,
                write_offset: 0,
                keeps: None,
            });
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
        matches!(self.tensors[tensor].home, Home::Arena | Home::Npu)
    }

    /// Whether it is in the arena, and could as well be somewhere else or never exist whole.
    pub fn is_movable(&self, tensor: TensorId) -> bool {
        matches!(self.tensors[tensor].home, Home::Arena)
    }

    pub fn is_state(&self, tensor: TensorId) -> bool {
        matches!(self.tensors[tensor].home, Home::State { .. })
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
