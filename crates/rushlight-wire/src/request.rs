//! What a host can ask, and what it gets back. Asking twice does no harm, so a host repeats a request
//! until it is answered.

use serde::{Deserialize, Serialize};

/// The most bytes of a buffer that any frame has room for.
pub const MAX_CHUNK_BYTES: usize = 228;

/// The device's buffers are numbered: the inputs, then the outputs, then the profile.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request<'a> {
    /// For a [`Hello`](crate::Message::Hello), in place of a reply.
    Greet,
    /// Starts a series of calls on a fresh instance of the model. All that follow need this.
    Open,
    /// An input at its largest, or an output as the last call left it.
    Describe {
        buffer: u8,
    },
    /// Gives a dynamic input another shape.
    Resize {
        buffer: u8,
        sizes: [u32; 8],
    },
    Write {
        buffer: u8,
        offset: u32,
        bytes: &'a [u8],
    },
    /// `label` is the true class, for the device's stream and statistics.
    Run {
        label: Option<u32>,
        profile: bool,
    },
    Read {
        buffer: u8,
        offset: u32,
        length: u8,
    },
    /// About the model that an update would replace.
    Version,
    /// Starts an update, with its image's header. This and those that follow need no [`Request::Open`].
    Begin {
        header: &'a [u8],
    },
    /// What the spare slot holds from this offset of the image to the end of its page.
    Page {
        offset: u32,
    },
    Upload {
        offset: u32,
        bytes: &'a [u8],
    },
    /// Succeeds at once if that version runs already.
    Commit {
        version: u32,
    },
}

impl Request<'_> {
    pub fn is_for_updates(&self) -> bool {
        matches!(
            self,
            Self::Version
                | Self::Begin { .. }
                | Self::Page { .. }
                | Self::Upload { .. }
                | Self::Commit { .. }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer<'a> {
    Done,
    /// The device has been reset since [`Request::Open`] or [`Request::Begin`], or has used its buffers itself.
    Closed,
    Refused(&'a str),
    Opened(Description),
    Tensor(Tensor),
    Ran {
        cycles: u32,
        npu: Option<NpuCounts>,
    },
    Bytes(&'a [u8]),
    Version(Running),
    Page {
        end: u32,
        checksum: u32,
    },
}

/// The version of a device's model, and how to bake the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub version: u32,
    pub is_small: bool,
    pub int8_io: bool,
}

/// The model that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub inputs: u8,
    pub outputs: u8,
    pub has_state: bool,
    /// Of its baked weights and steps.
    pub fingerprint: u32,
    pub is_small: bool,
    pub int8_io: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    /// ExecuTorch's `ScalarType`.
    pub dtype: i8,
    pub rank: u8,
    pub sizes: [u32; 8],
    pub dim_order: [u8; 8],
    pub is_dynamic: bool,
    /// The scale and the zero point.
    pub quantization: Option<(f32, i32)>,
}

/// What an NPU's counters gained in one inference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NpuCounts {
    pub jobs: u32,
    pub cycles: u64,
    pub mac_active_cycles: u64,
    pub sram_beats_read: u64,
    pub sram_beats_written: u64,
    pub external_beats_read: u64,
    /// A simulated NPU counts only jobs.
    pub is_simulated: bool,
}
