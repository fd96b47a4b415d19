//! Finds, for each amount of RAM, the fastest way to cut a graph into chains that fits in it.

use rushlight::Isa;
use rushlight::kernels::{Operation, Span};

use super::chain::{Call, Chain, first_needed};
use crate::cost;
use crate::graph::{Graph, Links, TensorId};

const LONGEST_CHAIN: usize = 9;
const MOST_BANDS: usize = 64;
/// Each step takes flash, so a plan has at most this many for each node, on average.
const STEPS_PER_NODE: usize = 12;

pub struct Schedule {
    pub chains: Vec<Chain>,
    /// An estimate; placement has the last word.
    pub peak: usize,
    pub instructions: f64,
}

struct Candidate {
    chain: Chain,
    peak: usize,
    instructions: f64,
    steps: usize,
}

/// The largest tensor in the arena that `nodes` are given and are the last to read.
pub fn spent_input(graph: &Graph, links: &[Links], nodes: &Span) -> Option<TensorId> {
    let spent = |&tensor: &TensorId| {
        let Links { writers, readers } = &links[tensor];
        graph.in_arena(tensor)
            && writers[0] < nodes.start
            && readers.last().is_some_and(|last| nodes.contains(last))
    };
    let sources = graph.nodes[nodes.clone()].iter().flat_map(|node| node.sources());
    sources.filter(spent).max_by_key(|&tensor| graph.tensors[tensor].bytes)
}

/// The bytes in the arena just before each node.
fn live_bytes(graph: &Graph, links: &[Links]) -> Vec<usize> {
    let mut live = vec![0; graph.nodes.len()];
    for (tensor, Links { writers, readers }) in
        links.iter().enumerate().filter(|(tensor, _)| graph.in_arena(*tensor))
    {
        if let Some((first, last)) = writers.first().zip(readers.last()) {
            live[first + 1..=*last].iter_mut().for_each(|bytes| *bytes += graph.tensors[tensor].bytes);
        }
    }
    live
}

/// Band heights worth trying: whole rows of the node that has the fewest.
fn bands(graph: &Graph, nodes: &Span) -> Vec<usize> {
    let rows = graph.nodes[nodes.end - 1].op.rows();
    let counts = graph.nodes[nodes.clone()].iter().map(|node| node.op.rows());
    let coarsest = counts.filter(|&count| count > 1 && rows.is_multiple_of(count)).min().unwrap_or(rows);
    let steps = (0..usize::BITS - 2).flat_map(|power| [1 << power, 3 << power]);
    let parts = [1, 2, 3, 4, 5, 6].map(|parts| coarsest.div_ceil(parts));
    let mut heights: Vec<_> = steps
        .filter(|&height| height < coarsest / 3 && coarsest / height <= MOST_BANDS)
        .chain(parts)
        .collect();
    heights.sort_unstable();
    heights.dedup();
    heights.into_iter().map(|height| height * (rows / coarsest)).collect()
}

fn evaluate(graph: &Graph, links: &[Links], chain: Chain, live: usize, isa: Isa) -> Candidate {
    let run = chain.run(graph, false);
    let (last, mut peak) = (chain.nodes.end - 1, live);
    let output = graph.nodes[last].write;
    if graph.in_arena(output) && links[output].writers[0] == last {
        // The output starts this far before the spent input, so as never to catch up with it.
        peak += spent_input(graph, links, &chain.nodes).map_or(graph.tensors[output].bytes, |input| {
            let writes = run
                .calls
                .iter()
                .zip(first_needed(&run.calls, input))
                .filter(|(call, _)| call.write.tensor == output);
            let lead = |(call, needed): (&Call, usize)| {
                call.write.span.end.saturating_sub(needed.min(graph.tensors[input].bytes))
            };
            writes.map(lead).max().unwrap_or(0)
        });
    }
    peak += run.windows.iter().map(|(_, bytes)| bytes).sum::<usize>();
    peak += graph.nodes[chain.nodes.clone()].iter().map(|node| node.op.scratch_bytes(isa)).max().unwrap_or(0);
    let instructions = run.calls.iter().map(|call| cost::instructions(call.op(graph), &call.rows, isa)).sum();
    Candidate { chain, peak, instructions, steps: run.calls.len() }
}

/// For each node, the chains that end in it.
fn candidates(graph: &Graph, links: &[Links], isa: Isa) -> Vec<Vec<Candidate>> {
    let live = live_bytes(graph, links);
    let ending_in = |last: usize| {
        let stays_inside = |&index: &usize| {
            let tensor = graph.nodes[index].write;
            let Links { writers, readers } = &links[tensor];
            index == last
                || (graph.is_movable(tensor)
                    && writers.len() == 1
                    && readers.iter().all(|&reader| reader <= last))
        };
        // In a chain, a mutable buffer would change while earlier nodes are still reading it.
        let longest = if graph.is_state(graph.nodes[last].write) { 1 } else { LONGEST_CHAIN };
        let starts = (0..=last).rev().take(longest).take_while(stays_inside);
        let chains = starts.flat_map(|start| {
            bands(graph, &(start..last + 1))
                .into_iter()
                .map(move |band| Chain { nodes: start..last + 1, band })
        });
        chains.map(|chain| evaluate(graph, links, chain.clone(), live[chain.nodes.start], isa)).collect()
    };
    (0..graph.nodes.len()).map(ending_in).collect()
}

/// The fastest cut whose chains each need at most `budget`, and its number of steps.
fn fastest(candidates: &[Vec<Candidate>], budget: usize) -> Option<(Schedule, usize)> {
    // Entry `n` is for the first `n` nodes.
    let mut best: Vec<(f64, Option<&Candidate>)> = vec![(0.0, None)];
    for options in candidates {
        let totals = options.iter().filter(|option| option.peak <= budget);
        let totals =
            totals.map(|option| (best[option.chain.nodes.start].0 + option.instructions, Some(option)));
        // Of equally fast cuts, the first has the shorter last chain, which places better.
        let least = totals.reduce(|least, next| if next.0 < least.0 - 1.0 { next } else { least });
        best.push(least.unwrap_or((f64::INFINITY, None)));
    }
    let (mut chosen, mut end) = (Vec::new(), candidates.len());
    while end > 0 {
        let candidate = best[end].1?;
        end = candidate.chain.nodes.start;
        chosen.push(candidate);
    }
    let schedule = Schedule {
        chains: chosen.iter().rev().map(|candidate| candidate.chain.clone()).collect(),
        peak: chosen.iter().map(|candidate| candidate.peak).max().unwrap_or(0),
        instructions: best[candidates.len()].0,
    };
    Some((schedule, chosen.iter().map(|candidate| candidate.steps).sum()))
}

/// From the fastest of all, in ever less RAM.
pub fn schedules(graph: &Graph, links: &[Links], isa: Isa) -> Vec<Schedule> {
    let candidates = candidates(graph, links, isa);
    let most_steps = (STEPS_PER_NODE * graph.nodes.len()).min(u16::MAX.into());
    let (mut schedules, mut budget) = (Vec::new(), Some(usize::MAX));
    while let Some((schedule, steps)) = budget.and_then(|budget| fastest(&candidates, budget)) {
        budget = (schedule.peak - schedule.peak / 50).checked_sub(1);
        if steps <= most_steps {
            schedules.push(schedule);
        }
    }
    schedules
}
