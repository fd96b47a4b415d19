//! A vector times a matrix: two outputs at a time, against a copy of the vector that is widened once.

use core::arch::asm;

use super::arithmetic::widen_eight;
use crate::int8::{ChannelLinear, Channels, Linear, Matrix, WeightLayout, dot};
use crate::operation::carve;
use crate::{Done, Rescale};

type Eight = [[u32; 2]; 2];

/// # Safety
/// `values` is not empty, and each row has eight bytes for each of its items.
#[inline(always)]
unsafe fn accumulate(values: &[Eight], rows: [*const i8; 2], [mut first, mut second]: [i32; 2]) -> [i32; 2] {
    // SAFETY: the caller's contract. `ldr` takes any alignment.
    unsafe {
        asm!(
            expands_by!(256),
            ".macro four row, sum, even_values, odd_values",
            "ldr {odd}, [\\row], #4",
            "sxtb16 {even}, {odd}",
            "sxtb16 {odd}, {odd}, ror #8",
            "smlad \\sum, {even}, \\even_values, \\sum",
            "smlad \\sum, {odd}, \\odd_values, \\sum",
            ".endm",
            ".macro eight",
            "ldm {values}!, {{r0-r3}}",
            "four {a}, {first}, r0, r1", "four {a}, {first}, r2, r3",
            "four {b}, {second}, r0, r1", "four {b}, {second}, r2, r3",
            ".endm",
            // An odd count starts in the middle.
            "sub r0, {end}, {values}",
            "lsls r0, #27",
            "bmi 3f",
            "2: eight",
            "3: eight",
            "cmp {values}, {end}",
            "bne 2b",
            ".purgem four",
            ".purgem eight",
            values = inout(reg) values.as_ptr() => _, end = in(reg) values.as_ptr_range().end,
            a = inout(reg) rows[0] => _, b = inout(reg) rows[1] => _, first = inout(reg) first, second = inout(reg) second,
            even = out(reg) _, odd = out(reg) _, out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            options(readonly, nostack),
        );
    }
    [first, second]
}

/// `finish` makes an output from its index and its sum.
#[inline(always)]
fn each_output(
    matrix: &Matrix,
    (input, weights, bias): (&[i8], &[i8], &[i32]),
    out: &mut [i8],
    mut scratch: &mut [u8],
    finish: impl Fn(usize, i32) -> Option<i8>,
) -> Done {
    (matrix.layout == WeightLayout::Exported).then_some(())?;
    let (eights, rest) = input.as_chunks::<8>();
    let widened = carve::<Eight>(&mut scratch, eights.len())?;
    widened.iter_mut().zip(eights).for_each(|(to, from)| *to = widen_eight(from));
    for pair in 0..matrix.outputs.div_ceil(2) {
        // The last two may overlap those before.
        let first = (2 * pair).min(matrix.outputs.checked_sub(2)?);
        let (a, b) =
            weights.get(first * input.len()..)?.get(..2 * input.len())?.split_at_checked(input.len())?;
        let mut sums: [i32; 2] = *bias.get(first..)?.first_chunk()?;
        if !widened.is_empty() {
            // SAFETY: each row is as long as the input.
            sums = unsafe { accumulate(widened, [a.as_ptr(), b.as_ptr()], sums) };
        }
        if !rest.is_empty() {
            for (sum, row) in sums.iter_mut().zip([a, b]) {
                *sum = sum.wrapping_add(dot(rest, row.as_chunks::<8>().1));
            }
        }
        *out.get_mut(first..)?.first_chunk_mut()? = [finish(first, sums[0])?, finish(first + 1, sums[1])?];
    }
    Some(())
}

pub fn run(
    linear: &Linear,
    input: &[i8],
    weights: &[i8],
    bias: &[i32],
    out: &mut [i8],
    scratch: &mut [u8],
) -> Done {
    let rescale = Rescale::new(linear.zero_point, linear.clamp);
    each_output(
        &linear.matrix,
        (input, weights, bias),
        out,
        scratch,
        #[inline(always)]
        |_, sum| Some(rescale.apply(linear.scale, sum)),
    )
}

pub fn run_channels(
    linear: &ChannelLinear,
    input: &[i8],
    weights: &[i8],
    channels: Channels,
    out: &mut [i8],
    scratch: &mut [u8],
) -> Done {
    let operands = (input, weights, channels.biases);
    each_output(
        &linear.matrix,
        operands,
        out,
        scratch,
        #[inline(always)]
        |output, sum| linear.finish(&channels, output, sum),
    )
}
