//! Lays chains end to end, and works out which bytes of each tensor are in use at each step.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rushlight::kernels::{NpuJob, Operation, Span};
use rushlight::{Buffer, Isa, Space, StateTensor, Step};

use super::chain::{Access, Call, Chain, SLIDE, mirrored};
use super::placement::{ALIGNMENT, Item, Kind, Layout};
use super::search::spent_input;
use crate::Method;
use crate::graph::{Graph, Home, Links, TensorId};
use crate::weights::Weights;

pub struct Timeline {
    /// Spans count from the start of memory here, whichever way their chain runs.
    calls: Vec<Call>,
    pub items: Vec<Item>,
    item_of_tensor: HashMap<TensorId, usize>,
    item_of_scratch: HashMap<usize, usize>,
}

fn hull(a: Option<Span>, b: &Span) -> Span {
    a.map_or(b.clone(), |a| a.start.min(b.start)..a.end.max(b.end))
}

/// From a tensor's accesses in order, the bytes that are written and still to be read, or being
/// written, at each step from its first to its last.
fn occupancy(accesses: &[(usize, bool, Span)]) -> Vec<Span> {
    let (first, last) = (accesses[0].0, accesses[accesses.len() - 1].0);
    let (mut wanted, mut pending, mut later) =
        (vec![0..0; last + 1 - first], accesses.iter().rev().peekable(), None);
    for (time, wanted) in (first..last + 1).zip(&mut wanted).rev() {
        while let Some((_, _, span)) = pending.next_if(|access| access.0 == time) {
            later = Some(hull(later, span));
        }
        *wanted = later.clone().unwrap_or_default();
    }
    let (mut writes, mut written) = (accesses.iter().filter(|access| access.1).peekable(), None);
    for (time, span) in (first..).zip(&mut wanted) {
        while let Some((_, _, write)) = writes.next_if(|access| access.0 == time) {
            written = Some(hull(written, write));
        }
        let written = written.clone().unwrap_or_default();
        *span = span.start.max(written.start)..span.end.min(written.end);
    }
    wanted
}

impl Timeline {
    pub fn new(graph: &Graph, links: &[Links], chains: &[Chain], isa: Isa) -> Self {
        let mut calls = Vec::new();
        let mut homes: Vec<_> = graph.tensors.iter().map(|tensor| (Kind::Low, tensor.bytes)).collect();
        for chain in chains {
            // An output grows from the far end of the arena towards the input that it replaces.
            let sources = graph.nodes[chain.nodes.clone()].iter().flat_map(|node| node.sources());
            let given = sources
                .filter(|&tensor| graph.in_arena(tensor) && links[tensor].writers[0] < chain.nodes.start);
            let input =
                spent_input(graph, links, &chain.nodes).or(given.max_by_key(|&tensor| homes[tensor].1));
            let backwards = input.is_some_and(|input| homes[input].0 == Kind::Low);
            homes[graph.nodes[chain.nodes.end - 1].write].0 = if backwards { Kind::High } else { Kind::Low };

            let run = chain.run(graph, backwards);
            run.windows.iter().for_each(|&(tensor, bytes)| homes[tensor] = (Kind::Window, bytes));
            for mut call in run.calls {
                for access in call.reads.iter_mut().flatten().chain([&mut call.write]) {
                    access.span = mirrored(&access.span, homes[access.tensor].1, backwards);
                }
                calls.push(call);
            }
        }

        let mut accesses = vec![Vec::new(); graph.tensors.len()];
        for (time, call) in calls.iter().enumerate() {
            call.reads
                .iter()
                .flatten()
                .for_each(|read| accesses[read.tensor].push((time, false, read.span.clone())));
            accesses[call.write.tensor].push((time, true, call.write.span.clone()));
        }
        let (mut items, mut item_of_tensor, mut item_of_scratch) =
            (Vec::new(), HashMap::new(), HashMap::new());
        for (tensor, accesses) in accesses
            .iter()
            .enumerate()
            .filter(|(tensor, accesses)| graph.in_arena(*tensor) && !accesses.is_empty())
        {
            item_of_tensor.insert(tensor, items.len());
            items.push(Item {
                kind: homes[tensor].0,
                bytes: homes[tensor].1,
                alignment: if graph.is_movable(tensor) { ALIGNMENT } else { NpuJob::ALIGNMENT },
                first: accesses[0].0,
                used: occupancy(accesses),
            });
        }
        for (time, call) in calls.iter().enumerate() {
            let bytes = call.op(graph).scratch_bytes(isa);
            if bytes > 0 {
                item_of_scratch.insert(time, items.len());
                items.push(Item {
                    kind: Kind::Scratch,
                    bytes,
                    alignment: ALIGNMENT,
                    first: time,
                    used: vec![Span { start: 0, end: bytes }],
                });
            }
        }
        Self { calls, items, item_of_tensor, item_of_scratch }
    }

    pub fn into_method(
        self,
        name: &str,
        graph: &Graph,
        layout: &Layout,
        weights: &mut Weights,
    ) -> Result<Method> {
        let jobs = graph.nodes.iter().filter(|node| node.op.as_npu_job().is_some());
        for constant in jobs.flat_map(|job| job.reads).flatten().filter_map(|operand| graph.constant(operand))
        {
            weights.payload(constant);
        }
        let mut places = HashMap::new();
        let mut buffer = |Access { tensor, span }: &Access| {
            let (space, start) =
                *places.entry(*tensor).or_insert_with(|| match &graph.tensors[*tensor].home {
                    Home::Arena | Home::Npu => {
                        (Space::Arena, graph.state_bytes + layout.offsets[self.item_of_tensor[tensor]])
                    }
                    Home::State { offset, .. } => (Space::Arena, *offset),
                    Home::Constant(bytes) => (Space::Constant(0), weights.add(bytes)),
                    Home::Input(index) => (Space::Input(*index), 0),
                    Home::Output(index) => (Space::Output(*index), 0),
                });
            Buffer { space, offset: (start + span.start) as u32, len: span.len() as u32 }
        };
        let mut kernels: Vec<_> = graph.nodes.iter().map(|node| node.op).collect();
        kernels.extend(self.calls.iter().any(|call| call.slide).then_some(SLIDE));
        let mut steps = Vec::new();
        for (time, call) in self.calls.iter().enumerate() {
            let kernel = if call.slide { graph.nodes.len() } else { call.node };
            let scratch = self.item_of_scratch.get(&time).map_or(Buffer::NONE, |&item| Buffer {
                space: Space::Arena,
                offset: (graph.state_bytes + layout.offsets[item]) as u32,
                len: self.items[item].bytes as u32,
            });
            let kept = graph.nodes[call.node]
                .keeps
                .map(|tensor| Access { tensor, span: 0..graph.tensors[tensor].bytes });
            steps.push(Step {
                kernel: kernel.try_into().context("a method is limited to 65,535 steps")?,
                instruction: graph.nodes[call.node].instruction,
                rows: [call.rows.start as u32, call.rows.end as u32],
                reads: call.reads.each_ref().map(|read| read.as_ref().map_or(Buffer::NONE, &mut buffer)),
                write: buffer(&call.write),
                scratch: kept.as_ref().map_or(scratch, &mut buffer),
            });
        }
        let state = graph.tensors.iter().filter_map(|tensor| match &tensor.home {
            Home::State { offset, initial } => Some(StateTensor {
                place: Buffer { space: Space::Arena, offset: *offset as u32, len: tensor.bytes as u32 },
                initial: weights.buffer(initial),
            }),
            _ => None,
        });
        Ok(Method {
            name: name.into(),
            inputs: graph.inputs.clone(),
            outputs: graph.outputs.clone(),
            arena_bytes: graph.state_bytes + layout.arena_bytes,
            kernels,
            steps,
            state: state.collect(),
            shared_bytes: graph.shared_bytes,
            script: None,
        })
    }
}
