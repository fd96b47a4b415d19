//! The constants of all of a program's methods, each stored once.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use rushlight::{Buffer, Space};

/// Bytes that start on a word, as kernels need for floats and 32-bit sums.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct AlignedBytes {
    words: Vec<u32>,
    len: usize,
}

impl AlignedBytes {
    pub fn zeroed(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(4)], len }
    }
}

impl From<&[u8]> for AlignedBytes {
    fn from(bytes: &[u8]) -> Self {
        Self { words: bytemuck::pod_collect_to_vec(bytes), len: bytes.len() }
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

#[derive(Default)]
pub struct Weights {
    words: Vec<u32>,
    offsets: HashMap<Rc<AlignedBytes>, usize>,
}

impl Weights {
    /// Returns the constant's offset.
    pub fn add(&mut self, constant: &Rc<AlignedBytes>) -> usize {
        *self.offsets.entry(Rc::clone(constant)).or_insert_with(|| {
            let offset = self.words.len() * 4;
            self.words.extend(&constant.words);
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

    /// A constant at a multiple of 16 bytes, as a delegate's payload is in its file.
    pub fn payload(&mut self, bytes: &[u8]) -> Buffer {
        self.offsets.remove(&AlignedBytes::from(bytes));
        self.words.resize(self.words.len().next_multiple_of(4), 0);
        self.buffer(bytes)
    }

    pub fn finish(self) -> AlignedBytes {
        AlignedBytes { len: self.words.len() * 4, words: self.words }
    }
}
