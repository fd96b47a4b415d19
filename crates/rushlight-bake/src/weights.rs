//! The constants of all of a program's methods, each stored once.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use rushlight::{Buffer, Space};

#[derive(Clone, Copy, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Line([u8; 32]);

/// Bytes that start on a cache line, as an NPU needs. Kernels need only a word.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct AlignedBytes {
    lines: Vec<Line>,
    len: usize,
}

impl AlignedBytes {
    pub fn zeroed(len: usize) -> Self {
        Self { lines: bytemuck::zeroed_vec(len.div_ceil(size_of::<Line>())), len }
    }
}

impl From<&[u8]> for AlignedBytes {
    fn from(bytes: &[u8]) -> Self {
        Self { lines: bytemuck::pod_collect_to_vec(bytes), len: bytes.len() }
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

#[derive(Default)]
pub struct Weights {
    bytes: Vec<u8>,
    offsets: HashMap<Rc<AlignedBytes>, usize>,
}

impl Weights {
    /// Returns the constant's offset.
    pub fn add(&mut self, constant: &Rc<AlignedBytes>) -> usize {
        *self.offsets.entry(Rc::clone(constant)).or_insert_with(|| {
            let offset = self.bytes.len();
            self.bytes.extend_from_slice(constant);
            self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
            offset
        })
    }

    pub fn buffer(&mut self, bytes: &[u8]) -> Buffer {
        Buffer {
            space: Space::Constant(0),
            offset: self.add(&Rc::new(bytes.into())) as u32,
            len: bytes.len() as u32,
        }
    }

    /// Where `buffer` is among these, if it is one of `constants`.
    pub fn moved(&mut self, buffer: Buffer, constants: &[&[u8]]) -> Buffer {
        buffer.within(constants).filter(|bytes| !bytes.is_empty()).map_or(buffer, |bytes| self.buffer(bytes))
    }

    /// A constant at a multiple of 16 bytes, as a delegate's payload is in its file. Adding it again gives the same place.
    pub fn payload(&mut self, bytes: &[u8]) -> Buffer {
        let constant = AlignedBytes::from(bytes);
        if self.offsets.get(&constant).is_none_or(|offset| !offset.is_multiple_of(16)) {
            self.offsets.remove(&constant);
            self.bytes.resize(self.bytes.len().next_multiple_of(16), 0);
        }
        self.buffer(bytes)
    }

    pub fn finish(self) -> AlignedBytes {
        self.bytes[..].into()
    }
}
