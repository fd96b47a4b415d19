//! Holds a delegate against the NPU that the firmware has.

use rushlight_ethosu::{Variant, payload};
use rushlight_pte::Delegate;
use rushlight_spec::CompileSpec;

use crate::Problem;

/// The NPU that a program's delegates must have been compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NpuChoice<'a> {
    Any,
    /// A delegate is refused.
    None,
    /// The memory mode is Vela's name for it, such as `Shared_Sram`. Without one, any will do.
    Only {
        variant: Variant,
        memory_mode: Option<&'a str>,
    },
}

/// Why an Ethos-U delegate cannot run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal<'a> {
    #[error("{0}")]
    Payload(payload::Error<'a>),
    #[error(transparent)]
    Problem(#[from] Problem),
    #[error("it was compiled for {0}, and this build has no NPU")]
    NoNpu(Variant),
    #[error("it was compiled for {compiled}, and this build is for {chosen}")]
    Variant { compiled: Variant, chosen: Variant },
    #[error("it was compiled for the memory mode {}, and this build is for {chosen}", .compiled.escape_debug())]
    MemoryMode { compiled: &'a str, chosen: &'a str },
}

impl<'a> From<payload::Error<'a>> for Refusal<'a> {
    fn from(error: payload::Error<'a>) -> Self {
        Self::Payload(error)
    }
}

impl<'a> NpuChoice<'a> {
    /// `compiled` is from the command stream, which is what the NPU will be given.
    pub(super) fn accept(self, delegate: &Delegate<'a>, compiled: Variant) -> Result<(), Refusal<'a>> {
        match self {
            Self::None => Err(Refusal::NoNpu(compiled)),
            Self::Only { variant: chosen, .. } if chosen != compiled => {
                Err(Refusal::Variant { compiled, chosen })
            }
            Self::Only { memory_mode: Some(chosen), .. } => {
                match CompileSpec::of_delegate(delegate.backend, delegate.compile_specs()) {
                    Ok(CompileSpec::EthosU(spec)) if spec.memory_mode == chosen => Ok(()),
                    Ok(CompileSpec::EthosU(spec)) => {
                        Err(Refusal::MemoryMode { compiled: spec.memory_mode, chosen })
                    }
                    _ => {
                        Err(Problem::Other("its compile spec does not say which memory mode it is for")
                            .into())
                    }
                }
            }
            Self::Any | Self::Only { .. } => Ok(()),
        }
    }
}
