//! Random operands in fenced memory, and the comparison itself.

use core::fmt::Debug;
use core::ops::RangeInclusive;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fastrand::Rng;
use rushlight::kernels::{Clamp, Io, Kernel, Operation, Plain, Scale};

const PAGE: usize = 1 << 16;
const GUARD: usize = 64;
const GUARD_BYTE: u8 = 0xc5;

/// What an operand holds.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    Bytes,
    /// The same, aligned.
    Words,
    /// Any bits, NaN and infinity among them.
    WildFloats,
    Floats,
    Given(&'a [u8]),
}

pub struct Bench {
    pub rng: Rng,
    pub checks: usize,
    fence: usize,
}

/// A buffer that touches a fence at one end, with guard bytes at the other.
struct Fenced {
    guard: &'static mut [u8],
    bytes: &'static mut [u8],
}

impl Bench {
    /// # Safety
    /// The 4 MiB from `fence` are RAM, and this bench's alone.
    pub unsafe fn new(seed: u32, fence: usize) -> Self {
        Self { rng: Rng::with_seed(seed.into()), checks: 0, fence }
    }

    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        self.rng.usize(range)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn zero_point(&mut self) -> i8 {
        let any = self.rng.i8(..);
        self.pick(&[any, any, -128, -128, 127, 0])
    }

    pub fn clamp(&mut self) -> Clamp {
        let (a, b) = (self.rng.i8(..), self.rng.i8(..));
        self.pick(&[Clamp::NONE, Clamp::NONE, Clamp { min: a.min(b), max: a.max(b) }])
    }

    /// Powers of two make ties, which is where roundings differ.
    pub fn scale(&mut self, shifts: RangeInclusive<i64>) -> Scale {
        let any = self.rng.i64(1 << 30..1 << 31);
        let multiplier = self.pick(&[any, any, any, 1 << 30, 1 << 30, i32::MAX.into()]);
        Scale::new(multiplier, self.rng.i64(shifts)).expect("in range")
    }

    pub fn random_bytes(&mut self, bytes: &mut [u8]) {
        match self.rng.u8(..8) {
            0 => bytes.fill(self.pick(&[0x80, 0x7f])),
            1 => bytes.iter_mut().for_each(|byte| *byte = if self.rng.bool() { 0x80 } else { 0x7f }),
            2 => bytes.iter_mut().for_each(|byte| *byte = self.rng.i8(-2..=2) as u8),
            _ => self.rng.fill(bytes),
        }
    }

    /// Each `slot` has a page of its own, which the next call for it takes over.
    fn place(&mut self, slot: usize, len: usize, align: usize) -> Fenced {
        // SAFETY: `new`'s contract; `check` holds one buffer for each slot at a time.
        let page =
            unsafe { core::slice::from_raw_parts_mut((self.fence + (2 * slot + 1) * PAGE) as *mut u8, PAGE) };
        let (guard, bytes) = if self.rng.u8(..4) == 0 {
            let (bytes, rest) = page.split_at_mut(len);
            (&mut rest[..GUARD], bytes)
        } else {
            let (rest, bytes) = page.split_at_mut((PAGE - len) / align * align);
            (
                rest.last_chunk_mut::<GUARD>().expect("the buffer leaves room").as_mut_slice(),
                &mut bytes[..len],
            )
        };
        guard.fill(GUARD_BYTE);
        Fenced { guard, bytes }
    }

    fn operand(&mut self, slot: usize, len: usize, data: Data) -> Fenced {
        let fenced = self.place(slot, len, if matches!(data, Data::Bytes) { 1 } else { 4 });
        match data {
            Data::Bytes | Data::Words => self.random_bytes(fenced.bytes),
            Data::Given(bytes) => fenced.bytes.copy_from_slice(&bytes[..len]),
            Data::Floats | Data::WildFloats => {
                for value in cast_slice_mut::<u8, f32>(fenced.bytes) {
                    let (tame, wild) =
                        (self.rng.i32(-600..600) as f32 / 4.0, f32::from_bits(self.rng.u32(..)));
                    *value = match data {
                        Data::Floats => tame / 150.0,
                        _ => self.pick(&[
                            tame,
                            tame,
                            tame * 1.37,
                            tame,
                            wild,
                            f32::NAN,
                            f32::INFINITY,
                            f32::NEG_INFINITY,
                        ]),
                    };
                }
            }
        }
        fenced
    }

    /// Runs `kernel` and the reference for `op` on the same random rows, and compares them as `T`s.
    pub fn check_with<T: Pod + Debug, O: Operation + Debug>(
        &mut self,
        op: &O,
        kernel: &dyn Kernel,
        data: [Data; 3],
        same: fn(T, T) -> bool,
    ) {
        let (a, b) = (self.rng.usize(..op.rows()), self.rng.usize(..op.rows()));
        let rows = if self.rng.bool() { 0..op.rows() } else { a.min(b)..a.max(b) + 1 };
        let (footprint, scratch_bytes) = (op.footprint(rows.clone()), op.scratch_bytes(rushlight::ISA));
        if footprint
            .reads
            .iter()
            .chain([&footprint.write, &(0..scratch_bytes)])
            .any(|span| span.len() > PAGE - 2 * GUARD)
        {
            return;
        }
        let operands: [Fenced; 3] =
            core::array::from_fn(|slot| self.operand(slot, footprint.reads[slot].len(), data[slot]));
        let [expected, actual] = [3, 4].map(|slot| self.place(slot, footprint.write.len(), size_of::<T>()));
        let (scratch, reads) =
            (self.place(5, scratch_bytes, 4), operands.each_ref().map(|operand| &*operand.bytes));
        op.compute::<Plain>(rows.clone(), Io { reads, write: expected.bytes, scratch: scratch.bytes })
            .expect("the reference ran");
        self.rng.fill(scratch.bytes);
        self.rng.fill(actual.bytes);
        assert!(
            kernel.run(rows.clone(), Io { reads, write: actual.bytes, scratch: scratch.bytes }).is_some(),
            "refused rows {rows:?} of {op:?}"
        );

        for (index, (&want, &got)) in
            cast_slice::<u8, T>(expected.bytes).iter().zip(cast_slice(actual.bytes)).enumerate()
        {
            assert!(same(want, got), "result {index} is {got:?}, not {want:?}, in rows {rows:?} of {op:?}");
        }
        let guards = operands.iter().chain([&actual, &scratch]).flat_map(|buffer| buffer.guard.iter());
        assert!(
            { guards }.all(|&byte| byte == GUARD_BYTE),
            "wrote outside a buffer, in rows {rows:?} of {op:?}"
        );
        self.checks += 1;
    }

    pub fn check<O: Operation + Debug>(&mut self, op: &O, data: [Data; 3]) {
        self.check_with(op, op, data, |want: i8, got| want == got);
    }

    /// Reads past a buffer if `how` is 0, and otherwise loads a misaligned vector.
    pub fn misbehave(&mut self, how: u32) {
        let end = self.fence + 2 * PAGE;
        // SAFETY: both are reads of RAM.
        unsafe {
            if how == 0 {
                (end as *const u8).read_volatile();
            }
            #[cfg(feature = "helium")]
            core::arch::asm!("vldrw.u32 q0, [{}]", in(reg) end - 34, out("q0") _);
        }
    }
}
