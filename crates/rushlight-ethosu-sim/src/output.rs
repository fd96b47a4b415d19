//! The output stage: bias, scale, clamp, table and store.

use rushlight_ethosu::stream::operation::*;

use crate::Ran;
use crate::memory::{Bytes, Memories, Run, Tensor, runs};
use crate::rounding::scaled;

const SCALE_BYTES: usize = 10;

pub struct Sink<'a> {
    pub shape: Shape,
    /// The value written last.
    pub last: i64,
    initial: Option<Tensor<'a>>,
    output: &'a Output,
    target: Tensor<'a>,
    scales: Option<[Bytes<'a>; 2]>,
    tables: Bytes<'a>,
}

impl<'a> Sink<'a> {
    pub fn new(
        memories: &Memories<'a>,
        Computation { shape, initial, output, .. }: &'a Computation,
    ) -> Ran<Self> {
        let scales = output.channels.map(|ChannelScales { streams: [first, second], .. }| {
            Ran::Ok([memories.span(&first)?, memories.span(&second)?])
        });
        Ok(Self {
            shape: *shape,
            last: 0,
            initial: initial.as_ref().map(|map| memories.tensor(map)),
            output,
            target: memories.tensor(&output.map),
            scales: scales.transpose()?,
            tables: memories.whole(Memory::Tables),
        })
    }

    /// Has `work` go on from each run's initial sums, or from `neutral`, and writes what it leaves.
    pub fn fill(&mut self, neutral: i64, mut work: impl FnMut(Shape, &mut [i64]) -> Ran) -> Ran {
        let [height, width, depth] = self.shape;
        (0..height)
            .try_for_each(|y| (0..width).try_for_each(|x| self.pixel([y, x], 0..depth, neutral, &mut work)))
    }

    /// The same for some channels of one pixel.
    #[inline]
    pub fn pixel(
        &mut self,
        [y, x]: [u32; 2],
        channels: core::ops::Range<u32>,
        neutral: i64,
        work: &mut impl FnMut(Shape, &mut [i64]) -> Ran,
    ) -> Ran {
        for (channel, len) in runs(channels) {
            let (mut run, position): (Run, _) = ([neutral; _], [y, x, channel]);
            let sums = &mut run[..len];
            self.initial.map_or(Ok(()), |initial| initial.load(position, sums))?;
            work(position, sums)?;
            self.finish(position, sums)?;
        }
        Ok(())
    }

    fn finish(&mut self, position: Shape, values: &mut [i64]) -> Ran {
        let Output { channels, scale, clamp, activation, map, .. } = self.output;
        match channels.as_ref().zip(self.scales) {
            Some((layout, streams)) => {
                for (value, channel) in values.iter_mut().zip(position[2]..) {
                    let (bias, scale) = channel_scale(layout, &streams, channel, scale.rounding)?;
                    *value = scaled(value.wrapping_add(bias), scale);
                }
            }
            None if (scale.multiplier, scale.shift) == (1, 0) => {}
            None => values.iter_mut().for_each(|value| *value = scaled(*value, *scale)),
        }
        let [low, high] = clamp.map_or([i64::MIN, i64::MAX], |bounds| bounds.map(i64::from));
        values
            .iter_mut()
            .for_each(|value| *value = value.saturating_add(map.zero_point.into()).max(low).min(high));
        if !matches!(activation, Activation::None) {
            values.iter_mut().try_for_each(|value| self.look_up(*value).map(|found| *value = found))?;
        }
        self.last = values.last().copied().unwrap_or(0);
        self.store(position, values)
    }

    fn look_up(&self, value: i64) -> Ran<i64> {
        let bytes = self.output.map.element.bytes;
        match self.output.activation {
            Activation::None => Ok(value),
            Activation::Table { start, first } => {
                let (index, mut entry) = (value.wrapping_sub(first.into()) & 255, [0; 8]);
                let at = i64::from(start) + index * i64::from(bytes);
                self.tables.read(at, &mut entry[..bytes.into()], |[byte]| byte)?;
                Ok(i64::from_le_bytes(entry))
            }
            Activation::Interpolated => {
                let (index, fraction) = (i64::from(value as i16 >> 7) + 256, value & 127);
                let [a, b, c, d] = self.tables.array(4 * index)?;
                let [base, slope] = [[a, b], [c, d]].map(|half| i64::from(i16::from_le_bytes(half)));
                let exact = (base << 7) + slope * fraction;
                Ok(if bytes > 2 {
                    exact
                } else {
                    ((exact + 64) >> 7).clamp(i16::MIN.into(), i16::MAX.into())
                })
            }
            Activation::BuiltIn => {
                Err("the NPU's own tanh and sigmoid are not modelled; ExecuTorch uses tables")
            }
        }
    }

    fn store(&self, [y, x, first]: Shape, values: &[i64]) -> Ran {
        let Output { reversed_axis, order, .. } = self.output;
        let place = |mut position: Shape| {
            if let Some(axis) = *reversed_axis {
                position[axis] = self.shape[axis] - 1 - position[axis];
            }
            order.map(|axis| position[axis])
        };
        if order[2] == 2 && *reversed_axis != Some(2) {
            return self.target.store(place([y, x, first]), values);
        }
        values
            .iter()
            .zip(first..)
            .try_for_each(|(&value, channel)| self.target.store(place([y, x, channel]), &[value]))
    }
}

#[inline]
fn channel_scale(
    layout: &ChannelScales,
    streams: &[Bytes; 2],
    channel: u32,
    rounding: Rounding,
) -> Ran<(i64, Scale)> {
    let (stream, index) = if layout.cores == 2 { (channel % 2, channel / 2) } else { (0, channel) };
    let entry: [u8; SCALE_BYTES] = streams[stream as usize].array(i64::from(index) * SCALE_BYTES as i64)?;
    let [front @ .., _, _] = entry;
    let [_, _, back @ ..] = entry;
    let bias = Element { bytes: layout.bias_bytes, is_signed: true }.wrap(i64::from_le_bytes(front));
    let rest = u64::from_le_bytes(back) >> (8 * (layout.bias_bytes - 2));
    let multiplier = (rest & ((1 << layout.multiplier_bits) - 1)) as u32;
    let shift = (rest >> layout.multiplier_bits.next_multiple_of(8)) as u8 & 63;
    Ok((bias, Scale { multiplier, shift, rounding }))
}
