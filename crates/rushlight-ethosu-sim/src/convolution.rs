//! Convolutions and matrix products. Filters are decoded for as many channels at a time as there is room for.

use core::ops::Range;

use rushlight_ethosu::Variant;
use rushlight_ethosu::stream::operation::{FeatureMap, Traversal, Weights, Window};

use crate::Ran;
use crate::memory::{Memories, Tensor};
use crate::output::Sink;
use crate::weights::Blocks;
use crate::window::each_tap;
use crate::workspace::TOO_SMALL;

/// The weights of one output channel.
pub fn filter_len(input: &FeatureMap, Window { axes, .. }: &Window, weights: &Weights) -> usize {
    let depth = if weights.traversal == Traversal::Depthwise { 1 } else { input.shape[2] };
    [axes[0].taps, axes[1].taps, depth].into_iter().fold(1, |len, size| len.saturating_mul(size as usize))
}

/// Gives room for one patch of the input, then for filters, and how many of those fit.
fn divide<'a>(
    room: &'a mut [i16],
    len: usize,
    input: &FeatureMap,
) -> Ran<(&'a mut [i16], &'a mut [i16], u32)> {
    if input.element.bytes > 2 {
        return Err("the NPU multiplies and sums nothing wider than 16 bits");
    }
    let (patch, filters) =
        room.split_at_mut_checked(len).filter(|(_, rest)| rest.len() >= len).ok_or(TOO_SMALL)?;
    let count = (filters.len() / len).min(1 << 16) as u32;
    Ok((patch, filters, count))
}

fn groups(channels: Range<u32>, size: u32) -> impl Iterator<Item = Range<u32>> {
    channels.clone().step_by(size as usize).map(move |first| first..channels.end.min(first + size))
}

pub fn convolve(
    memories: &Memories,
    input: &FeatureMap,
    window: &Window,
    weights: &Weights,
    variant: Variant,
    room: &mut [i16],
    sink: &mut Sink,
) -> Ran {
    let (len, depth, tensor) =
        (filter_len(input, window, weights), input.shape[2] as usize, memories.tensor(input));
    let (patch, filters, fitting) = divide(room, len, input)?;
    let mut blocks = Blocks::new(memories, variant, input, window, weights)?;
    let is_depthwise = weights.traversal == Traversal::Depthwise;
    for block in groups(0..sink.shape[2], weights.block_depth) {
        let at_start = blocks.clone();
        for group in groups(block.clone(), fitting) {
            blocks.clone_from(&at_start);
            // A depthwise tap's weights lie together, as its inputs do.
            let [channel_step, tap_step] = if is_depthwise { [1, group.len()] } else { [len, depth] };
            blocks.read(block.len() as u32, |output, tap, input, weight| {
                if let Some(output) =
                    (block.start + output).checked_sub(group.start).filter(|&at| at < group.len() as u32)
                {
                    filters[output as usize * channel_step + tap * tap_step + input as usize] = weight;
                }
            })?;
            for pixel in (0..sink.shape[0]).flat_map({
                let width = sink.shape[1];
                move |y| (0..width).map(move |x| [y, x])
            }) {
                if is_depthwise {
                    depthwise(tensor, window, filters, pixel, &group, sink)?;
                } else {
                    gather(tensor, window, pixel, patch)?;
                    dense(input, patch, filters, pixel, &group, sink)?;
                }
            }
        }
    }
    Ok(())
}

pub fn multiply(
    memories: &Memories,
    input: &FeatureMap,
    weights: &FeatureMap,
    room: &mut [i16],
    sink: &mut Sink,
) -> Ran {
    let ([height, width, depth], len) = (sink.shape, input.shape[2] as usize);
    let (patch, filters, fitting) = divide(room, len, input)?;
    for (y, group) in (0..height).flat_map(|y| groups(0..depth, fitting).map(move |group| (y, group))) {
        for (filter, channel) in filters.chunks_exact_mut(len).zip(group.clone()) {
            memories.tensor(weights).load_factors([y, channel, 0], filter)?;
        }
        for x in 0..width {
            memories.tensor(input).load_factors([y, x, 0], patch)?;
            dense(input, patch, filters, [y, x], &group, sink)?;
        }
    }
    Ok(())
}

fn gather(input: Tensor, window: &Window, pixel: [u32; 2], patch: &mut [i16]) -> Ran {
    let mut taps = patch.chunks_exact_mut(input.map.shape[2] as usize);
    each_tap(window, pixel, |_, source| {
        let tap = taps.next().unwrap_or_default();
        let Some([y, x]) = source else {
            tap.fill(0);
            return Ok(());
        };
        input.load_factors([y, x, 0], tap)
    })
}

fn dense(
    input: &FeatureMap,
    patch: &[i16],
    filters: &[i16],
    pixel: [u32; 2],
    group: &Range<u32>,
    sink: &mut Sink,
) -> Ran {
    let mut filters = filters.chunks_exact(patch.len());
    sink.pixel(pixel, group.clone(), 0, &mut |_, sums| {
        for (sum, filter) in sums.iter_mut().zip(&mut filters) {
            let products = patch.iter().zip(filter).map(|(&a, &b)| i32::from(a) * i32::from(b));
            *sum = sum.wrapping_add(match input.element.bytes {
                1 => products.fold(0, i32::wrapping_add).into(),
                _ => products.map(i64::from).fold(0, i64::wrapping_add),
            });
        }
        Ok(())
    })
}

fn depthwise(
    input: Tensor,
    window: &Window,
    filters: &[i16],
    pixel: [u32; 2],
    group: &Range<u32>,
    sink: &mut Sink,
) -> Ran {
    sink.pixel(pixel, group.clone(), 0, &mut |[_, _, first], sums| {
        let (mut taps, mut values) = (filters.chunks_exact(group.len()), [0; 16]);
        each_tap(window, pixel, |_, source| {
            let (Some(weights), Some([y, x])) = (taps.next(), source) else { return Ok(()) };
            input.load_factors([y, x, first], &mut values[..sums.len()])?;
            for ((sum, value), &weight) in
                sums.iter_mut().zip(values).zip(&weights[(first - group.start) as usize..])
            {
                *sum = sum.wrapping_add((i32::from(value) * i32::from(weight)).into());
            }
            Ok(())
        })
    })
}
