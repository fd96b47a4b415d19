//! Mutable buffers: tensors that stay in the arena from one call to the next.

use crate::{Buffer, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(C)]
pub struct StateTensor {
    pub place: Buffer,
    /// Empty if it starts as zeros.
    pub initial: Buffer,
}

pub struct State<'a> {
    pub tensors: &'a [StateTensor],
    /// They all lie in this much of the start of the arena.
    pub bytes: usize,
    /// Those that all of the program's methods have in common lie in this much.
    pub shared_bytes: usize,
    /// Of the tensors from an offset on. A pointer, so that an image without state lacks the code.
    pub(crate) reset: fn(&Plan, &mut [u8], usize),
}

impl<'a> State<'a> {
    pub const fn new(tensors: &'a [StateTensor], shared_bytes: usize) -> Self {
        let (mut bytes, mut index) = (shared_bytes, 0);
        while index < tensors.len() {
            let end = (tensors[index].place.offset + tensors[index].place.len) as usize;
            (bytes, index) = (if end > bytes { end } else { bytes }, index + 1);
        }
        Self { tensors, bytes, shared_bytes, reset }
    }
}

fn reset(plan: &Plan, arena: &mut [u8], from: usize) {
    let tensors = plan.state.iter().flat_map(|state| state.tensors);
    for StateTensor { place, initial } in tensors.filter(|tensor| tensor.place.span().start >= from) {
        let bytes = arena.get_mut(place.span()).unwrap_or_default();
        match initial.within(plan.constants) {
            Some(initial) if initial.len() == bytes.len() => bytes.copy_from_slice(initial),
            _ => bytes.fill(0),
        }
    }
}
