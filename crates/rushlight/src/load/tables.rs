//! Lets a plan's four tables grow in one piece of memory, so that lowering need not count them first.
//!
//! ```text
//! derived constants →     ← kernels' references | steps →     ← kernels
//! ```
//!
//! The two in the middle move when they meet a neighbour. Each move shares out what room is left, roughly as it has
//! been used so far, so there are few.
#![allow(unsafe_code)]

use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;

use bump_into::BumpInto;
use rushlight_kernels::Kernel;

use super::Room;
use crate::Step;
use crate::lower::Emitted;

pub type Memory<'m> = &'m mut [MaybeUninit<u8>];

const REFERENCE_BYTES: usize = size_of::<&dyn Kernel>();
const _: () = assert!(size_of::<Step>().is_multiple_of(Room::ALIGNMENT));

/// The first `derived_bytes` of `memory` are initialised. So are `count` references below `middle`, and as many
/// steps from there. Its ends and `middle` are aligned for both.
pub struct Growing<'m> {
    memory: Memory<'m>,
    derived_bytes: usize,
    middle: usize,
    count: usize,
}

pub struct Tables<'m> {
    pub kernels: &'m mut [&'m dyn Kernel],
    pub steps: &'m mut [Step],
    pub derived: &'m mut [u8],
}

/// Gives what `attempt` made of the memory, or else the memory again.
///
/// # Safety
/// An attempt that fails must have kept no reference to it.
#[inline(always)]
pub unsafe fn lend<'m, T, E>(
    memory: Memory<'m>,
    attempt: impl FnOnce(Memory<'m>) -> Result<T, E>,
) -> Result<T, (E, Memory<'m>)> {
    let memory = core::ptr::from_mut(memory);
    // SAFETY: the second reference is made only once the first is gone, by the caller's contract.
    unsafe { attempt(&mut *memory).map_err(|error| (error, &mut *memory)) }
}

impl<'m> Growing<'m> {
    pub fn new(memory: Memory<'m>) -> Option<Self> {
        let skipped = memory.as_ptr().addr().wrapping_neg() % Room::ALIGNMENT;
        let memory = memory.get_mut(skipped..)?.as_chunks_mut::<{ Room::ALIGNMENT }>().0.as_flattened_mut();
        Some(Self { memory, derived_bytes: 0, middle: 0, count: 0 })
    }

    fn moving(&self) -> Range<usize> {
        self.middle - self.count * REFERENCE_BYTES..self.middle + self.count * size_of::<Step>()
    }

    /// Frees these many bytes on each side of the tables that move.
    #[inline(never)]
    fn make_room(&mut self, below: usize, above: usize) -> Option<()> {
        let lowest = (self.derived_bytes + below).next_multiple_of(Room::ALIGNMENT);
        let (highest, moving) = (self.memory.len().checked_sub(above)?, self.moving());
        if moving.start < lowest || moving.end > highest {
            let spare = highest.checked_sub(lowest + moving.len())?;
            let used = lowest + moving.len();
            let sixteenths = (lowest / used.div_ceil(16).max(1)).clamp(2, 12);
            let start = lowest + spare / 16 * sixteenths / Room::ALIGNMENT * Room::ALIGNMENT;
            self.middle = start + self.count * REFERENCE_BYTES;
            self.memory.copy_within(moving, start);
        }
        Some(())
    }

    /// Zeroed bytes for the next constants. `bytes` is a multiple of four.
    pub fn derive(&mut self, bytes: usize) -> Option<&mut [u8]> {
        self.make_room(bytes, 0)?;
        let room = self.memory.get_mut(self.derived_bytes..self.derived_bytes + bytes)?;
        room.fill(MaybeUninit::new(0));
        self.derived_bytes += bytes;
        // SAFETY: they have just been initialised.
        Some(unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), bytes) })
    }

    pub fn push(&mut self, kernel: &dyn Emitted, step: &Step) -> Option<()> {
        let bytes = size_of_val(kernel).next_multiple_of(Room::ALIGNMENT);
        self.make_room(REFERENCE_BYTES, size_of::<Step>() + bytes)?;
        let room = self.memory.split_off_mut(self.memory.len() - bytes..)?;
        let (kernel, Range { start, end }) = (kernel.copy_to(&BumpInto::from_slice(room))?, self.moving());
        // SAFETY: `make_room` has left this much of the memory free on each side.
        unsafe {
            self.memory.as_mut_ptr().add(start).cast::<&dyn Kernel>().sub(1).write(kernel);
            self.memory.as_mut_ptr().add(end).cast::<Step>().write(*step);
        }
        self.count += 1;
        Some(())
    }

    pub fn steps(&mut self) -> &mut [Step] {
        // SAFETY: the type's invariant.
        unsafe { slice::from_raw_parts_mut(self.memory.as_mut_ptr().add(self.middle).cast(), self.count) }
    }

    pub fn finish(self) -> Tables<'m> {
        let (references, start) = (self.moving().start, self.memory.as_mut_ptr());
        // SAFETY: the type's invariant, and `make_room` has kept the three apart.
        let tables = unsafe {
            Tables {
                kernels: slice::from_raw_parts_mut(start.add(references).cast(), self.count),
                steps: slice::from_raw_parts_mut(start.add(self.middle).cast(), self.count),
                derived: slice::from_raw_parts_mut(start.cast(), self.derived_bytes),
            }
        };
        tables.kernels.reverse();
        tables
    }
}
