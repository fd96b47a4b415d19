//! A profile, and its table.

use std::collections::BTreeMap;
use std::fmt;

use rushlight_wire::NpuCounts;
use serde::Serialize;

use super::arena::Block;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Instructions,
    Cycles,
    Nanoseconds,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["instructions", "cycles", "nanoseconds"][*self as usize])
    }
}

/// One instruction of the exported method, with all that was fused into it, or one kernel of a TOSA delegate.
#[derive(Serialize)]
pub struct Operator {
    pub instruction: usize,
    pub name: String,
    pub is_delegate: bool,
    pub time: u64,
    pub macs: u64,
    /// The most that is in use while it runs.
    pub arena_bytes: usize,
}

/// A stretch of time for which one operator ran.
pub struct Span {
    /// Among the profile's.
    pub operator: usize,
    pub start: u64,
    pub end: u64,
}

#[derive(Serialize)]
pub struct Profile {
    pub model: String,
    pub method: String,
    pub place: String,
    pub unit: Unit,
    /// The rate of a board's cycles.
    pub cycles_per_second: Option<u32>,
    pub total: u64,
    pub arena_bytes: usize,
    pub operators: Vec<Operator>,
    pub npu: Option<NpuCounts>,
    pub notes: Vec<String>,
    /// One for each part, in the order that they ran.
    #[serde(skip)]
    pub spans: Vec<Span>,
    #[serde(skip)]
    pub blocks: Vec<Block>,
}

/// With commas between the thousands.
pub fn count(value: impl TryInto<u64>) -> String {
    indicatif::HumanCount(value.try_into().unwrap_or(u64::MAX)).to_string()
}

impl Profile {
    pub fn share(&self, time: u64) -> String {
        format!("{:.1}%", 100.0 * time as f64 / self.total.max(1) as f64)
    }

    pub fn headline(&self) -> String {
        let time = self
            .cycles_per_second
            .map(|rate| format!(" ({:.3} ms)", self.total as f64 * 1e3 / f64::from(rate)));
        format!(
            "One inference on {}: {} {}{}, {} multiply-accumulates, {} bytes of arena",
            self.place,
            count(self.total),
            self.unit,
            time.unwrap_or_default(),
            count(self.operators.iter().map(|operator| operator.macs).sum::<u64>()),
            count(self.arena_bytes)
        )
    }

    /// Each name with its total time, the most costly first.
    pub fn kinds(&self) -> Vec<(&str, u64)> {
        let mut kinds = BTreeMap::<&str, u64>::new();
        self.operators.iter().for_each(|operator| *kinds.entry(&operator.name).or_default() += operator.time);
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        kinds
    }

    pub fn npu_line(&self) -> Option<String> {
        let npu = self.npu?;
        Some(format!(
            "The NPU ran {} job(s): {} cycles, {} with its MACs active; it read {} and wrote {} beats of SRAM, and read {} of external memory",
            npu.jobs,
            count(npu.cycles),
            count(npu.mac_active_cycles),
            count(npu.sram_beats_read),
            count(npu.sram_beats_written),
            count(npu.external_beats_read)
        ))
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        writeln!(
            f,
            "{:>5} {:>14} {:>6} {:>14} {:>12}  operator",
            "#", self.unit, "share", "MACs", "arena bytes"
        )?;
        for Operator { instruction, name, time, macs, arena_bytes, .. } in &self.operators {
            let (share, [time, macs], bytes) =
                (self.share(*time), [*time, *macs].map(count), count(*arena_bytes));
            writeln!(
                f,
                "{instruction:>5} {time:>14} {share:>6} {macs:>14} {bytes:>12}  {}",
                name.escape_debug()
            )?;
        }
        self.npu_line().iter().chain(&self.notes).try_for_each(|line| writeln!(f, "{line}"))
    }
}
