//! Each of our readers as a function of bytes, which runs whatever the reader accepts. It must return: a panic, an
//! overflow or a hang is a fault. `cargo xtask fuzz` and this crate's seeded test both call these.

mod files;
mod link;
mod npu;
mod plans;
mod programs;
mod running;

pub struct Reader {
    pub name: &'static str,
    /// Whether the input got as far as running.
    pub attempt: fn(&[u8]) -> bool,
    /// Sound inputs, from `tests` and any corpus.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const READERS: [Reader; 7] = [
    Reader { name: "pte", attempt: programs::program, seeds: programs::programs },
    Reader { name: "ptd", attempt: programs::data_file, seeds: programs::data_files },
    Reader { name: "bpte", attempt: programs::bundle, seeds: programs::bundles },
    Reader { name: "tosa", attempt: programs::graph, seeds: programs::graphs },
    Reader { name: "ethos-u", attempt: npu::payload, seeds: npu::payloads },
    Reader { name: "plan", attempt: plans::body, seeds: plans::bodies },
    Reader { name: "link", attempt: link::stream, seeds: link::streams },
];

impl Reader {
    pub fn named(name: &str) -> &'static Self {
        let found = READERS.iter().find(|reader| reader.name == name);
        found.unwrap_or_else(|| panic!("{name:?} is not one of {:?}", READERS.map(|reader| reader.name)))
    }
}
