//! Percentiles of the time that inferences take.

use std::collections::BTreeMap;

use serde::Serialize;

/// How often each count of cycles was seen.
#[derive(Default)]
pub struct Latencies(BTreeMap<u32, u64>);

/// In cycles, by nearest rank.
#[derive(Serialize)]
pub struct Percentiles {
    pub inferences: u64,
    pub p50: u32,
    pub p90: u32,
    pub p99: u32,
    pub max: u32,
}

impl Latencies {
    pub fn add(&mut self, cycles: u32) {
        *self.0.entry(cycles).or_default() += 1;
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let inferences: u64 = self.0.values().sum();
        let at = |percent: u64| {
            let mut seen = 0;
            let is_reached = |(_, count): &(&u32, &u64)| {
                seen += **count;
                seen * 100 >= inferences * percent
            };
            self.0.iter().find(is_reached).map(|(&cycles, _)| cycles)
        };
        Some(Percentiles { inferences, p50: at(50)?, p90: at(90)?, p99: at(99)?, max: at(100)? })
    }
}

/// As a time, if the clock's rate is known.
pub fn duration(cycles: u32, cycles_per_second: u32) -> String {
    match cycles_per_second {
        0 => format!("{cycles} cycles"),
        rate => format!("{:.3} ms", f64::from(cycles) * 1e3 / f64::from(rate)),
    }
}

impl Percentiles {
    pub fn describe(&self, cycles_per_second: u32) -> String {
        let [p50, p90, p99, max] =
            [self.p50, self.p90, self.p99, self.max].map(|each| duration(each, cycles_per_second));
        format!("latency of {}: p50 {p50}, p90 {p90}, p99 {p99}, max {max}", self.inferences)
    }
}
