//! Plans the order of execution and the arena together.
//!
//! Neighbouring nodes form [`chain`]s that run a band of rows at a time, so the tensors inside a
//! chain never exist whole, and a chain's output grows into the input that it has finished with.
//! [`search`] picks the chains and their bands, [`timeline`] turns them into steps, and
//! [`placement`] gives everything an address.

mod chain;
mod placement;
mod search;
#[cfg(test)]
mod tests;
mod timeline;

use anyhow::{Context, Result};

use self::search::Schedule;
use self::timeline::Timeline;
use crate::graph::Graph;
use crate::weights::Weights;
use crate::{Method, Optimize, Options};

/// How many of the most promising schedules are placed, to find their true size.
const FINALISTS: usize = 6;

/// Stack that no plan can save; it keeps a small arena from looking infinitely good.
const FIXED_RAM: usize = 512;

/// Lower is better. `plain_bytes` is the arena that whole layers, one after the other, would need.
fn score(arena_bytes: usize, instructions: f64, plain_bytes: usize, optimize: Optimize) -> f64 {
    // One percent more time must save this many percent of the RAM: first until it is halved, then after.
    let (first, after) = match optimize {
        Optimize::Speed => (3.0, 12.0),
        Optimize::Size => (1.0, 1.5),
    };
    let excess = (2.0 * (arena_bytes + FIXED_RAM) as f64 / (plain_bytes + FIXED_RAM) as f64).ln();
    instructions.max(1.0).ln() + excess / if excess > 0.0 { first } else { after }
}

pub fn plan(name: &str, graph: &Graph, options: &Options, weights: &mut Weights) -> Result<Method> {
    let links = graph.links();
    let mut schedules = search::schedules(graph, &links, options.isa);
    let plain_bytes = schedules.first().map_or(0, |fastest| fastest.peak);
    let score = |bytes: usize, schedule: &Schedule| {
        score(bytes, schedule.instructions, plain_bytes, options.optimize)
    };
    schedules.sort_by(|a, b| score(a.peak, a).total_cmp(&score(b.peak, b)));
    let placed = schedules.iter().take(FINALISTS).map(|schedule| {
        let timeline = Timeline::new(graph, &links, &schedule.chains, options.isa);
        let layout = placement::place(&timeline.items);
        (score(layout.arena_bytes, schedule), timeline, layout)
    });
    let (_, timeline, layout) = placed.min_by(|a, b| a.0.total_cmp(&b.0)).context("no schedule was found")?;
    timeline.into_method(name, graph, &layout, weights)
}
