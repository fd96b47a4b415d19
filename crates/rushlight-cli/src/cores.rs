//! The cores that we build for, and what simulates each. The Zephyr build reads the same table.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rushlight::Isa;
use serde::{Deserialize, Deserializer, de};

#[derive(Deserialize)]
pub struct Core {
    #[serde(skip)]
    pub name: &'static str,
    /// As LLVM names it.
    pub cpu: &'static str,
    architecture: &'static str,
    has_fpu: bool,
    #[serde(rename = "kernels", with = "Kernels")]
    pub isa: Isa,
    pub simulator: Simulator,
    pub memory: Memory,
}

#[derive(Deserialize)]
#[serde(remote = "Isa", rename_all = "lowercase")]
enum Kernels {
    Helium,
    Dsp,
    Plain,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Simulator {
    /// The machine. Its one Armv6-M board has 16 KiB of RAM, so a Cortex-M3 runs that build.
    Qemu(&'static str),
    /// One of Arm's Corstone simulators, with the registers, the interrupt and the SRAM of its NPU.
    Fvp {
        board: &'static str,
        #[serde(deserialize_with = "hexadecimal")]
        npu: u32,
        interrupt: u32,
        #[serde(deserialize_with = "hexadecimal")]
        sram: u32,
        #[serde(deserialize_with = "hexadecimal")]
        sram_end: u32,
    },
}

#[derive(Deserialize)]
pub struct Memory {
    #[serde(deserialize_with = "hexadecimal")]
    pub vectors: u32,
    #[serde(deserialize_with = "hexadecimal")]
    pub code: u32,
    #[serde(deserialize_with = "hexadecimal")]
    pub ram: u32,
    /// For the model and its tensors.
    #[serde(deserialize_with = "hexadecimal")]
    pub bulk: u32,
    #[serde(deserialize_with = "hexadecimal")]
    pub bulk_end: u32,
}

pub fn address(text: &str) -> Result<u32, &'static str> {
    let digits = text.strip_prefix("0x").and_then(|digits| u32::from_str_radix(digits, 16).ok());
    digits.ok_or("write an address as 0x70000000")
}

fn hexadecimal<'de, D: Deserializer<'de>>(text: D) -> Result<u32, D::Error> {
    address(<&str>::deserialize(text)?).map_err(de::Error::custom)
}

pub static CORES: LazyLock<BTreeMap<&str, Core>> = LazyLock::new(|| {
    let cores: BTreeMap<&str, Core> =
        serde_json::from_str(include_str!("../../../boards/cores.json")).expect("it is ours");
    cores.into_iter().map(|(name, core)| (name, Core { name, ..core })).collect()
});

impl Core {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        CORES
            .get(name)
            .ok_or_else(|| format!("the cores are {}", Vec::from_iter(CORES.keys().copied()).join(", ")))
    }

    /// Rust's.
    pub fn target(&self) -> String {
        format!("{}-none-eabi{}", self.architecture, if self.has_fpu { "hf" } else { "" })
    }
}

/// Where a model runs.
#[derive(Clone, Copy)]
pub enum Place {
    Host,
    Core(&'static Core),
}

impl Place {
    pub fn named(name: &str) -> Result<Self, String> {
        match name {
            "host" => Ok(Self::Host),
            _ => Core::named(name).map(Self::Core).map_err(|cores| format!("use host or a core; {cores}")),
        }
    }

    pub fn is_fvp(self) -> bool {
        matches!(self, Self::Core(Core { simulator: Simulator::Fvp { .. }, .. }))
    }

    pub fn isa(self) -> Isa {
        if let Self::Core(core) = self { core.isa } else { Isa::Plain }
    }
}
