use core::ffi::{c_char, c_int};
use core::fmt::{self, Display, Write};
use core::mem::MaybeUninit;

#[cfg(feature = "ethos-u")]
use rushlight::ethosu::Fault;
#[cfg(feature = "load")]
use rushlight::load::LoadError;

use super::run::RUSHLIGHT_MAX_TENSORS;
#[cfg(feature = "update")]
use crate::update::Refusal;

/// cbindgen:ignore
pub mod errno {
    pub const ENOENT: i32 = 2;
    #[cfg(any(feature = "ethos-u", feature = "update"))]
    pub const EIO: i32 = 5;
    #[cfg(any(feature = "load", feature = "ethos-u", feature = "update"))]
    pub const ENOEXEC: i32 = 8;
    #[cfg(any(feature = "load", feature = "ethos-u", feature = "update"))]
    pub const ENOMEM: i32 = 12;
    #[cfg(feature = "ethos-u")]
    pub const EFAULT: i32 = 14;
    #[cfg(any(feature = "model", feature = "named-models"))]
    pub const EBUSY: i32 = 16;
    #[cfg(feature = "update")]
    pub const EACCES: i32 = 13;
    pub const EINVAL: i32 = 22;
    #[cfg(feature = "ethos-u")]
    pub const ETIMEDOUT: i32 = 116;
    pub const ECANCELED: i32 = 140;
}

/// Why a call failed.
#[repr(C)]
pub struct rushlight_error {
    /// For a person to read.
    pub message: [c_char; 160],
    /// If the NPU faulted (-EIO) or timed out (-ETIMEDOUT), its STATUS register. Otherwise 0.
    pub npu_status: u32,
    /// And how many bytes of its command stream it had read.
    pub npu_position: u32,
}

pub enum Failure {
    Null(&'static str),
    Impossible(&'static str),
    Overlap(usize),
    ArenaInput(usize),
    Uninitialised,
    NoSuchTensor(usize),
    TooManyTensors,
    UnknownDType(i8),
    #[cfg(any(feature = "model", feature = "named-models"))]
    ArenaTaken,
    #[cfg(feature = "named-models")]
    NoSuchModel,
    #[cfg(feature = "shared-arena")]
    SharedArena,
    Model(rushlight::Error),
    #[cfg(feature = "load")]
    Load(LoadError<'static>),
    #[cfg(feature = "update")]
    Update(Refusal),
    #[cfg(feature = "update")]
    OneMethod,
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null(name) => write!(f, "{name} is NULL"),
            Self::Impossible(name) => write!(f, "{name} is misaligned, or reaches past the end of memory"),
            Self::Overlap(index) => {
                write!(f, "output {index} overlaps an input, another output or the arena")
            }
            Self::ArenaInput(index) => write!(f, "input {index} overlaps the arena"),
            Self::Uninitialised => f.write_str("the model has not been initialised"),
            Self::NoSuchTensor(index) => write!(f, "the plan has no tensor at index {index}"),
            Self::TooManyTensors => {
                write!(f, "the C API takes {RUSHLIGHT_MAX_TENSORS} inputs or outputs at most")
            }
            Self::UnknownDType(code) => write!(f, "{code} is not a dtype"),
            #[cfg(any(feature = "model", feature = "named-models"))]
            Self::ArenaTaken => f.write_str("the baked model's arena is already in use"),
            #[cfg(feature = "named-models")]
            Self::NoSuchModel => f.write_str("CONFIG_EXECUTORCH_MODELS has no model of that name"),
            #[cfg(feature = "shared-arena")]
            Self::SharedArena => f.write_str("a model in the shared arena runs only its default method"),
            Self::Model(error) => error.fmt(f),
            #[cfg(feature = "load")]
            Self::Load(error) => error.fmt(f),
            #[cfg(feature = "update")]
            Self::Update(refusal) => refusal.fmt(f),
            #[cfg(feature = "update")]
            Self::OneMethod => f.write_str("a model that takes updates has one method"),
        }
    }
}

/// Turns a result into C's return value, and fills `error` if it is a failure.
pub fn status(result: Result<(), Failure>, error: Option<&mut MaybeUninit<rushlight_error>>) -> c_int {
    let Err(failure) = result else { return 0 };
    #[cfg_attr(not(feature = "ethos-u"), expect(unused_mut))]
    let (mut npu_status, mut npu_position) = (0, 0);
    let errno = match failure {
        #[cfg(feature = "ethos-u")]
        Failure::Model(rushlight::Error::Npu(fault)) => {
            if let Fault::Stopped { status, position } | Fault::TimedOut { status, position } = fault {
                (npu_status, npu_position) = (status, position);
            }
            errno_of(fault)
        }
        Failure::Model(rushlight::Error::Cancelled) => errno::ECANCELED,
        Failure::NoSuchTensor(_) => errno::ENOENT,
        #[cfg(any(feature = "model", feature = "named-models"))]
        Failure::ArenaTaken => errno::EBUSY,
        #[cfg(feature = "named-models")]
        Failure::NoSuchModel => errno::ENOENT,
        #[cfg(feature = "load")]
        Failure::Load(LoadError::Memory { .. }) => errno::ENOMEM,
        #[cfg(feature = "load")]
        Failure::Load(_) => errno::ENOEXEC,
        #[cfg(feature = "update")]
        Failure::Update(ref refusal) => match refusal {
            Refusal::NotAnImage | Refusal::Signature | Refusal::Downgrade { .. } => errno::EACCES,
            Refusal::Room { .. } => errno::ENOMEM,
            Refusal::Flash(_) | Refusal::Corrupt => errno::EIO,
            Refusal::NotBegun | Refusal::Order { .. } | Refusal::PastTheEnd(_) => errno::EINVAL,
            _ => errno::ENOEXEC,
        },
        _ => errno::EINVAL,
    };
    if let Some(error) = error {
        let [text @ .., _terminator] =
            &mut error.write(rushlight_error { message: [0; 160], npu_status, npu_position }).message;
        // Writing cannot fail: a long message is cut short.
        let _ = write!(Truncating(text.iter_mut()), "{failure}");
    }
    -errno
}

#[cfg(feature = "ethos-u")]
fn errno_of(fault: Fault) -> i32 {
    match fault {
        Fault::Stopped { .. } => errno::EIO,
        Fault::TimedOut { .. } => errno::ETIMEDOUT,
        Fault::WrongNpu { .. } => errno::ENOEXEC,
        Fault::FastScratch { .. } => errno::ENOMEM,
        Fault::Unreachable(_) | Fault::Misaligned(_) => errno::EFAULT,
        Fault::Refused(_) => errno::EINVAL,
    }
}

struct Truncating<'a>(core::slice::IterMut<'a, c_char>);

impl Write for Truncating<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().zip(&mut self.0).for_each(|(byte, slot)| *slot = byte as c_char);
        Ok(())
    }
}
