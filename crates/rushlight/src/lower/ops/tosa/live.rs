//! The tensors that something has yet to read, and the arena that they keep.

use alloc::vec::Vec;

use rushlight_kernels::int8::Widening;

use super::index::{NO_HEAP, TensorId};
use crate::lower::{Lowered, View, require};
use crate::{Buffer, Space};

/// Finding a place takes a pass over them.
const MOST: usize = 4096;

/// A tensor, or how to get it from another's memory. Transposes and slices cost nothing until something needs them dense.
#[derive(Clone, Copy)]
pub struct Value {
    pub view: View,
    /// The tensor is int32, and this has yet to be applied to an int8 `view`.
    pub widening: Option<Widening>,
    /// What must not be written over.
    pub keeps: Buffer,
}

impl From<View> for Value {
    fn from(view: View) -> Self {
        Self { view, widening: None, keeps: Buffer::NONE }
    }
}

pub struct Live {
    /// In the order of what they keep.
    values: Vec<(TensorId, Value)>,
    /// Where the graph's part of the arena starts.
    floor: usize,
}

fn end_of(buffer: &Buffer) -> usize {
    buffer.span().end.next_multiple_of(4)
}

impl Live {
    pub fn new(floor: usize) -> Self {
        Self { values: Vec::new(), floor }
    }

    pub fn get(&self, id: TensorId) -> Option<Value> {
        self.values.iter().find(|value| value.0 == id).map(|value| value.1)
    }

    #[inline(never)]
    pub fn insert(&mut self, id: TensorId, value: Value) -> Lowered {
        require(self.get(id).is_none(), "two operators make the same tensor")?;
        require(self.values.len() < MOST, "more than 4,096 tensors are in use at once")?;
        self.values.try_reserve(1).or(Err(NO_HEAP))?;
        let at = self.values.partition_point(|other| other.1.keeps.offset <= value.keeps.offset);
        self.values.insert(at, (id, value));
        Ok(())
    }

    pub fn remove(&mut self, id: TensorId) {
        self.values.retain(|value| value.0 != id);
    }

    /// From where the arena is free.
    pub fn top(&self) -> usize {
        self.values.last().map_or(0, |value| end_of(&value.1.keeps)).max(self.floor)
    }

    /// The lowest place for `len` bytes below the top.
    pub fn gap(&self, len: u32) -> Option<Buffer> {
        let mut free = self.floor;
        for (_, Value { keeps, .. }) in &self.values {
            if keeps.offset as usize >= free + len as usize {
                return Some(Buffer { space: Space::Arena, offset: free as u32, len });
            }
            free = free.max(end_of(keeps));
        }
        None
    }
}
