use core::fmt;

/// The start of some text from an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt(heapless::String<64>);

impl From<&str> for Excerpt {
    fn from(text: &str) -> Self {
        let mut start = heapless::String::new();
        let _ = text.chars().try_for_each(|letter| start.push(letter));
        Self(start)
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_debug().fmt(f)
    }
}

/// Why a device keeps the model that it has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is not a signed model")]
    NotAnImage,
    #[error("it is in slot format {0}, and this firmware reads format {FORMAT}", FORMAT = crate::FORMAT)]
    Format(u32),
    #[error("it was not signed with this firmware's key")]
    Signature,
    #[error("its version, {offered}, is not above the device's, {running}")]
    Downgrade { offered: u32, running: u32 },
    #[error("it needs {needed} bytes of {what}, and the firmware has {room}")]
    Room { what: &'static str, needed: usize, room: usize },
    #[error("its bytes are not those that were signed")]
    Corrupt,
    #[error("it is malformed: {0}")]
    Malformed(&'static str),
    #[error("its step {0} does not fit its kernel or its buffers")]
    Step(usize),
    #[error("the layer of its step {0} takes over 2³² operations")]
    Slow(usize),
    #[error("it was baked for {0} kernels, and the firmware has others")]
    Isa(Excerpt),
    #[error("its tensors are not those of the firmware's model; it has {0}")]
    Interface(Excerpt),
    #[error("it needs the kernel {0}, which the firmware lacks")]
    Kernel(Excerpt),
    #[error("it was compiled for the NPU {0}, which the firmware lacks")]
    Npu(Excerpt),
    #[error("it was compiled for the memory mode {0}, and the firmware has another")]
    MemoryMode(Excerpt),
    #[error("no update has begun")]
    NotBegun,
    #[error("byte {given} was sent, and byte {expected} or the start of a page is due")]
    Order { given: usize, expected: usize },
    #[error("the bytes sent reach past the image's {0}")]
    PastTheEnd(usize),
    #[error("the flash failed with error {0}")]
    Flash(i32),
}
