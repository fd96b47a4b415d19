//! Plans the order of execution and the arena together.
//!
//! Neighbouring nodes form [`chain`]s that run a band of rows at a time, so the tensors inside a
//! chain never exist whole, and a chain's output grows into the input that it has finished with.
//! [`search`] picks the chains and their bands, [`timeline`] turns them into steps, and
//! [`placement`] gives everything an address.

mod chain;
mod placement;
mod search;
mod timeline;

use anyhow::{Context, Result};

use self::timeline::Timeline;
use crate::graph::Graph;
use crate::weights::Weights;
use crate::{Method, Optimize, Options};

/// How many of the most promising schedules are placed, to find their true size.
const FINALISTS: usize = 6;

/// Stack that no plan can save; it keeps a small arena from looking infinitely good.
const FIXED_RAM: usize = 512;

/// Lower is better.
fn score(arena_bytes: usize, instructions: f64, optimize: Optimize) -> f64 {
    // One percent more time must save this many percent of the RAM.
    let exchange = match optimize {
        Optimize::Speed => 10.0,
        Optimize::Size => 1.5,
    };
    ((arena_bytes + FIXED_RAM) as f64).ln() + exchange * instructions.max(1.0).ln()
}

pub fn plan(name: &str, graph: &Graph, options: &Options, weights: &mut Weights) -> Result<Method> {
    let links = graph.links();
    let mut schedules = search::schedules(graph, &links, options.isa);
    let estimate =
        |schedule: &search::Schedule| score(schedule.peak, schedule.instructions, options.optimize);
    schedules.sort_by(|a, b| estimate(a).total_cmp(&estimate(b)));
    let placed = schedules.iter().take(FINALISTS).map(|schedule| {
        let timeline = Timeline::new(graph, &links, &schedule.chains, options.isa);
        let layout = placement::place(&timeline.items);
        (score(layout.arena_bytes, schedule.instructions, options.optimize), timeline, layout)
    });
    let (_, timeline, layout) = placed.min_by(|a, b| a.0.total_cmp(&b.0)).context("no schedule was found")?;
    timeline.into_method(name, graph, &layout, weights)
}
