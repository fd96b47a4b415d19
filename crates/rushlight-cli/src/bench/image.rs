//! Divides the runner's image into harness, model and code.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use crate::meter::Phase;

/// Parts of the names of start-up code, the harness and the NPU. Whatever has none of them, or no name at
/// all, counts as the runtime's.
const HARNESS: [&str; 9] = [
    "rushlight_runner",
    "cortex_m",
    "semihosting",
    "embedded_alloc",
    "linked_list_allocator",
    "HardFault",
    "rushlight_ethosu_sim",
    "rushlight_simulate_npu",
    "rushlight_drive_npu",
];
const MODEL: &str = "rushlight_model::";

pub struct Image {
    /// The address that ends a phase.
    pub mark: u64,
    pub code_bytes: u64,
    pub model_bytes: u64,
    pub static_bytes: u64,
    /// By address, with their sizes.
    symbols: BTreeMap<u64, (String, u64)>,
}

impl Image {
    pub fn parse(elf: &[u8]) -> Result<Self> {
        let file = object::File::parse(elf)?;
        let mut symbols = BTreeMap::new();
        for symbol in file.symbols().filter(|symbol| symbol.size() > 0) {
            // A Thumb function's address has its lowest bit set.
            let address = symbol.address() & !u64::from(symbol.kind() == object::SymbolKind::Text);
            symbols
                .insert(address, (format!("{:#}", rustc_demangle::demangle(symbol.name()?)), symbol.size()));
        }
        let mark =
            file.symbol_by_name("rushlight_runner_mark").context("the image has no mark")?.address() & !1;
        let mut image = Self { mark, code_bytes: 0, model_bytes: 0, static_bytes: 0, symbols };
        for section in file.sections().filter(|section| section.name() != Ok(".vector_table")) {
            let (mut model, mut harness) = (0, 0);
            for (name, size) in image
                .symbols
                .range(section.address()..section.address() + section.size())
                .map(|(_, symbol)| symbol)
            {
                if name.contains(MODEL) {
                    model += size;
                } else if HARNESS.iter().any(|part| name.contains(part)) {
                    harness += size;
                }
            }
            let ours = section.size().saturating_sub(model + harness);
            match section.kind() {
                SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => {
                    image.code_bytes += ours;
                    image.model_bytes += model;
                }
                SectionKind::Data | SectionKind::UninitializedData => image.static_bytes += ours,
                _ => {}
            }
        }
        Ok(image)
    }

    /// The addresses of the functions whose names end in `part`. One that only returns is left out, since
    /// the compiler may have merged it with others.
    pub fn entries(&self, part: &str) -> impl Iterator<Item = u64> {
        self.symbols
            .iter()
            .filter(move |(_, (name, size))| name.ends_with(part) && *size > 8)
            .map(|(&address, _)| address)
    }

    pub fn function(&self, wanted: &str) -> Option<Range<u64>> {
        self.symbols
            .iter()
            .find(|(_, (name, _))| name == wanted)
            .map(|(&start, (_, size))| start..start + size)
    }

    /// The instructions that each function ran, most first.
    pub fn by_function(&self, phase: &Phase) -> Vec<(&str, u64)> {
        let mut counts = BTreeMap::<&str, u64>::new();
        for block in &phase.0 {
            let name =
                self.symbols.range(..=block.address).next_back().map_or("unknown", |(_, (name, _))| name);
            *counts.entry(name).or_default() += block.instructions * block.runs;
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }
}
