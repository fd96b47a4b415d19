//! What a model is compiled for: one type for each backend, so that an option of one cannot reach
//! another. `rushlight export` makes these, and [`CompileSpec::of_delegate`] reads them from a `.pte`.
//!
//! With the `serde` feature they take the form of the `spec` in a row of the table of targets.
#![no_std]

mod cpu;
mod npu;
mod tosa;

use core::{fmt, str};

pub use cpu::Cpu;
pub use npu::{Npu, Product};
pub use tosa::TosaSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error<'a> {
    #[error("{0:?} is not a Cortex-M core")]
    Cpu(&'a str),
    #[error("{0:?} is not an Ethos-U configuration")]
    Npu(&'a str),
    #[error("{0:?} is not a TOSA specification")]
    Tosa(&'a str),
    #[error("{0:?} is not one of Arm's delegates")]
    Backend(&'a str),
    #[error("the delegate's compile spec has no {0}")]
    Missing(&'static str),
    #[error("the {0} in the delegate's compile spec is not text")]
    NotText(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(tag = "backend", rename_all = "kebab-case", deny_unknown_fields)
)]
pub enum CompileSpec<'a> {
    /// Float operators, for any core.
    Portable,
    /// Int8 operators, with their constants prepared for one core.
    CortexM {
        name: Cpu,
    },
    /// Command streams from Vela.
    EthosU(#[cfg_attr(feature = "serde", serde(borrow))] EthosU<'a>),
    Tosa {
        tosa: TosaSpec,
    },
    /// TOSA graphs converted for Vulkan.
    Vgf {
        tosa: TosaSpec,
    },
}

/// An NPU, and the memory system that Vela planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
pub struct EthosU<'a> {
    pub npu: Npu,
    pub system_config: &'a str,
    pub memory_mode: &'a str,
    /// The Vela configuration file that defines those two.
    pub config: &'a str,
}

impl<'a> CompileSpec<'a> {
    /// Reads a delegate's backend name, and the keys and values that the exporter stored with it.
    pub fn of_delegate(
        backend: &'a str,
        entries: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<Self, Error<'a>> {
        let text = |key| {
            let (_, value) = entries.into_iter().find(|entry| entry.0 == key).ok_or(Error::Missing(key))?;
            str::from_utf8(value).or(Err(Error::NotText(key)))
        };
        match backend {
            "EthosUBackend" => EthosU::from_vela_flags(text("compile_flags")?).map(Self::EthosU),
            "TOSABackend" => Ok(Self::Tosa { tosa: text("tosa_spec")?.try_into()? }),
            "VgfBackend" => Ok(Self::Vgf { tosa: text("tosa_spec")?.try_into()? }),
            _ => Err(Error::Backend(backend)),
        }
    }
}

impl<'a> EthosU<'a> {
    fn from_vela_flags(flags: &'a str) -> Result<Self, Error<'a>> {
        // A user's extra flags come first, and Vela takes the last of any that is repeated.
        let value = |flag| {
            let mut values = flags.rsplit(' ').filter_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
            values.next().ok_or(Error::Missing(flag))
        };
        Ok(Self {
            npu: value("--accelerator-config")?.try_into()?,
            system_config: value("--system-config")?,
            memory_mode: value("--memory-mode")?,
            config: value("--config")?,
        })
    }
}

impl fmt::Display for CompileSpec<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Portable => f.write_str("portable operators"),
            Self::CortexM { name } => write!(f, "{name} operators"),
            Self::EthosU(EthosU { npu, system_config, memory_mode, config }) => {
                write!(f, "{npu} with {system_config} and {memory_mode} from {config}")
            }
            Self::Tosa { tosa } => tosa.fmt(f),
            Self::Vgf { tosa } => write!(f, "VGF from {tosa}"),
        }
    }
}

/// Serialises a type as its name, and validates the name when it is read.
#[cfg(feature = "serde")]
macro_rules! serde_by_name {
    ($($type:ty),*) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <&str>::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

#[cfg(feature = "serde")]
serde_by_name!(Cpu, Npu, TosaSpec);
