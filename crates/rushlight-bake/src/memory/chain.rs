//! Runs neighbouring nodes a band at a time: each makes just the rows that the next one needs.
//!
//! Everything here counts in the direction of travel. A chain that runs from the last row to the
//! first has its spans mirrored, so one piece of logic serves both ways.

use rushlight::kernels::{DenseCopy, MAX_READS, Operation, Span};

use crate::Op;
use crate::graph::{Graph, TensorId};

/// Only the last node's output leaves a chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub nodes: Span,
    /// Rows of the last node in each band.
    pub band: usize,
}

/// Bytes of a tensor, or of its window if it is inside the chain.
#[derive(Clone)]
pub struct Access {
    pub tensor: TensorId,
    pub span: Span,
}

pub struct Call {
    pub node: usize,
    /// Set for a copy that slides the node's window along, instead of a call of the node.
    pub slide: bool,
    /// As the kernel counts them.
    pub rows: Span,
    pub reads: [Option<Access>; MAX_READS],
    pub write: Access,
}

/// One kernel serves every slide, so it is as long as a stored one can be.
pub const SLIDE: Op = Op::DenseCopy(DenseCopy { bytes: rushlight_update::MOST });

impl Call {
    pub fn op<'a>(&self, graph: &'a Graph) -> &'a Op {
        if self.slide { &SLIDE } else { &graph.nodes[self.node].op }
    }
}

pub struct Run {
    pub calls: Vec<Call>,
    /// The tensors inside the chain, each with the bytes of it that must exist at once.
    pub windows: Vec<(TensorId, usize)>,
}

pub fn mirrored(span: &Span, len: usize, backwards: bool) -> Span {
    if backwards { len - span.end..len - span.start } else { span.clone() }
}

struct Demand<'a> {
    graph: &'a Graph,
    nodes: Span,
    backwards: bool,
    /// The rows that each node has made.
    made: Vec<usize>,
    calls: Vec<Call>,
}

impl Demand<'_> {
    fn make(&mut self, index: usize, until: usize) {
        let (graph, made) = (self.graph, &mut self.made[index - self.nodes.start]);
        if until <= *made {
            return;
        }
        let node = &graph.nodes[index];
        let rows = mirrored(&(std::mem::replace(made, until)..until), node.op.rows(), self.backwards);
        let footprint = node.op.footprint(rows.clone());
        let access = |tensor: TensorId, span: &Span| Access {
            tensor,
            span: mirrored(span, graph.tensors[tensor].bytes, self.backwards),
        };
        let reads = std::array::from_fn(|at| {
            let (operand, span) = (node.reads[at]?, &footprint.reads[at]);
            (!span.is_empty())
                .then(|| access(operand.tensor, &(operand.offset + span.start..operand.offset + span.end)))
        });
        let written = node.write_offset + footprint.write.start..node.write_offset + footprint.write.end;
        let call = Call { node: index, slide: false, rows, reads, write: access(node.write, &written) };
        for read in call.reads.iter().flatten() {
            if let Some(producer) =
                (self.nodes.start..index).find(|&other| graph.nodes[other].write == read.tensor)
            {
                let row_bytes = graph.tensors[read.tensor].bytes / graph.nodes[producer].op.rows();
                self.make(producer, read.span.end.div_ceil(row_bytes));
            }
        }
        self.calls.push(call);
    }
}

/// For each call, the first byte of `tensor` that it or a later call reads.
pub fn first_needed(calls: &[Call], tensor: TensorId) -> Vec<usize> {
    let (mut first, mut firsts) = (usize::MAX, vec![0; calls.len()]);
    for (call, slot) in calls.iter().zip(&mut firsts).rev() {
        let reads = call.reads.iter().flatten().filter(|read| read.tensor == tensor);
        first = reads.fold(first, |first, read| first.min(read.span.start));
        *slot = first;
    }
    firsts
}

/// Keeps `tensor` in as small a window as will do, sliding what is still needed to its front when
/// it is full. Returns the window's size.
fn confine(calls: &mut Vec<Call>, tensor: TensorId) -> usize {
    let needed = first_needed(calls, tensor);
    // Windows move by whole words, which keeps floats aligned.
    let kept_from = |call: &Call, needed: usize| needed.min(call.write.span.start) & !3;
    let writes = calls.iter().zip(&needed).filter(|(call, _)| call.write.tensor == tensor);
    let size = writes.map(|(call, &needed)| call.write.span.end - kept_from(call, needed)).max().unwrap_or(0);

    let mut base = 0;
    for (mut call, needed) in std::mem::take(calls).into_iter().zip(needed) {
        if call.write.tensor == tensor && call.write.span.end - base > size {
            let from = kept_from(&call, needed);
            let (distance, kept) = (from - base, call.write.span.start - from);
            // A step may not write what it reads, so a short slide goes in pieces.
            for start in (0..kept).step_by(distance) {
                let len = distance.min(kept - start);
                let piece = |start: usize| Access { tensor, span: start..start + len };
                let reads = [Some(piece(start + distance)), None, None];
                calls.push(Call { node: call.node, slide: true, rows: 0..len, reads, write: piece(start) });
            }
            base = from;
        }
        for access in
            call.reads.iter_mut().flatten().chain([&mut call.write]).filter(|access| access.tensor == tensor)
        {
            access.span = access.span.start - base..access.span.end - base;
        }
        calls.push(call);
    }
    size.next_multiple_of(4)
}

impl Chain {
    pub fn run(&self, graph: &Graph, backwards: bool) -> Run {
        let (nodes, last) = (self.nodes.clone(), self.nodes.end - 1);
        let mut demand = Demand { graph, made: vec![0; nodes.len()], nodes, backwards, calls: Vec::new() };
        let rows = graph.nodes[last].op.rows();
        for band in 1..=rows.div_ceil(self.band) {
            demand.make(last, rows.min(band * self.band));
        }
        let mut calls = demand.calls;
        let inside = graph.nodes[self.nodes.start..last].iter().map(|node| node.write);
        let windows = inside.map(|tensor| (tensor, confine(&mut calls, tensor))).collect();
        Run { calls, windows }
    }
}
