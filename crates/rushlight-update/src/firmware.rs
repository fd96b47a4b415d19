//! What a firmware image can take.

use rushlight::TensorInfo;
use serde::{Deserialize, Serialize};

use crate::{Header, Kind, Refusal, Verified};

/// The build writes this into the firmware, where the device and the host both read it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Manifest<'a> {
    /// The owner's public key.
    pub key: [u8; 32],
    /// Of the built-in model.
    pub version: u32,
    pub slot_bytes: usize,
    pub arena_bytes: usize,
    pub state_bytes: usize,
    pub fast_scratch_bytes: usize,
    pub is_small: bool,
    pub int8_io: bool,
    pub isa: &'a str,
    /// These two are empty without an NPU.
    pub npu: &'a str,
    pub memory_mode: &'a str,
    /// As [`Summary::interface`](crate::Summary::interface).
    pub interface: &'a str,
    /// The names of its kernels, a line each.
    pub kinds: &'a str,
}

impl<'a> Manifest<'a> {
    /// The firmware's symbol for it.
    pub const SYMBOL: &'static str = "RUSHLIGHT_UPDATE_MANIFEST";

    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    #[cfg(feature = "host")]
    pub fn to_bytes(&self) -> alloc::vec::Vec<u8> {
        postcard::to_allocvec(self).expect("it is plain data")
    }
}

#[derive(Clone, Copy)]
pub struct Firmware<'a> {
    pub manifest: Manifest<'a>,
    /// In the order of the manifest's names.
    pub kinds: &'a [Kind],
    /// Those of the built-in model, which the application is written for.
    pub inputs: &'a [TensorInfo],
    pub outputs: &'a [TensorInfo],
}

impl Firmware<'_> {
    /// All that a device checks of an image, when it runs the model of version `running`. The image is aligned to
    /// 32 bytes.
    pub fn check(&self, image: &[u8], running: u32) -> Result<Verified, Refusal> {
        let header = Header::read(image)?;
        header.accept(&self.manifest.key, running, self.manifest.slot_bytes)?;
        self.verify(header.body(image)?)
    }
}
