//! Pseudo-random float32s, for `rand`, `randn` and dropout. They are not fit for secrets.

use core::f32::consts::TAU;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::number::Real;
use crate::operation::{cast_mut, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span};

/// Threads that race for it draw the same numbers, which is harmless, and Armv6-M can do no better.
static DRAWN: AtomicU32 = AtomicU32::new(0);

/// Chooses the numbers that all models draw from now on. Without this, each boot has the same ones.
pub fn seed(seed: u32) {
    DRAWN.store(seed, Relaxed);
}

#[derive(Clone, Copy, Debug)]
pub struct Random {
    pub elements: usize,
    /// Otherwise they are uniform from 0 to just under 1, in steps of two to the minus `bits`.
    pub normal: bool,
    pub bits: u32,
}

impl Operation for Random {
    fn footprint(&self, _: Span) -> Footprint {
        Footprint::new([], span(&(0..self.elements), 4))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (drawn, steps) = (DRAWN.load(Relaxed), 1u32.checked_shl(self.bits)?);
        DRAWN.store(drawn.wrapping_add(1), Relaxed);
        let mut generator = fastrand::Rng::with_seed(drawn.into()).fork();
        let mut uniform = || (generator.u32(..) % steps) as f32 / steps as f32;
        cast_mut::<f32>(io.write)?.fill_with(|| match self.normal {
            true => Real::sqrt(-2.0 * Real::log(1.0 - uniform())) * Real::cos(TAU * uniform()),
            false => uniform(),
        });
        Some(())
    }
}
