//! Decodes how an operation's sums become its output.

use super::command::Name::{self, *};
use super::maps::{IFM, OFM};
use super::operation::*;
use super::state::{Decoded, RESERVED, State};

impl Output {
    pub(super) fn raw(map: FeatureMap) -> Self {
        let (scale, activation) = (Scale::UNIT, Activation::None);
        Self { channels: None, scale, clamp: None, activation, reversed_axis: None, order: [0, 1, 2], map }
    }
}

impl State {
    pub(super) fn rounding(&self) -> Decoded<Rounding> {
        use Rounding::*;
        if !self.is_u85() {
            return self.bits(OFM_PRECISION)?.pick(14, 2, &[Double(31), ToZero, Natural]);
        }
        let settings = self.bits(OFM_SCALE)?;
        let bit = 31 - settings.field(6, 5) as u8;
        settings.pick(13, 3, &[Double(bit), Natural, DoubleUp(bit), Symmetric, ToZero, Down])
    }

    pub(super) fn scale(&self, name: Name, rounding: Rounding) -> Decoded<Scale> {
        let multiplier = self.payload(name)? & u32::MAX >> u32::from(self.is_u85());
        Ok(Scale { multiplier, shift: self.bits(name)?.field(0, 6) as u8, rounding })
    }

    pub(super) fn output(&self, shape: Shape, work: &Work) -> Decoded<Output> {
        let (precision, rounding) = (self.bits(OFM_PRECISION)?, self.rounding()?);
        let (mut order, mut reversed_axis) = ([0, 1, 2], None);
        if self.is_u85() {
            reversed_axis = (precision.field(9, 2) as usize).checked_sub(1);
            order = match precision.field(11, 3) {
                code @ 0..4 => [[0, 1, 2], [1, 0, 2], [0, 2, 1], [1, 2, 0]][code as usize],
                code @ 6..8 => [[2, 0, 1], [2, 1, 0]][code as usize - 6],
                _ => return Err(RESERVED),
            };
        }
        let map = self.map(&OFM, order.map(|axis| shape[axis]))?;

        let (mut scale, mut channels) = (Scale { rounding, ..Scale::UNIT }, None);
        match (work, precision.flag(8)) {
            (Work::Elementwise { function: Function::LeakyRelu, .. }, _) if !self.is_u85() => {}
            (Work::Elementwise { function, .. }, true) => {
                // Products of this width leave no room for the multiplier.
                let is_wide = self.element(&IFM)?.bytes > 2;
                let only_shifts = match self.is_u85() {
                    true => is_wide && *function == Function::Multiply,
                    false => is_wide || map.element.bytes > 2,
                };
                scale = self.scale(OFM_SCALE, rounding)?;
                scale.multiplier = if only_shifts { 1 } else { scale.multiplier };
            }
            (_, true) => scale = self.scale(OFM_SCALE, rounding)?,
            (Work::Elementwise { .. }, false) => {}
            (Work::Pool { .. }, false) if !self.is_u85() => {}
            (_, false) => channels = Some(self.channel_scales()?),
        }
        let (clamp, activation) =
            if self.is_u85() { self.u85_activation(map.element)? } else { self.u55_activation(map.element)? };
        Ok(Output { channels, scale, clamp, activation, reversed_axis, order, map })
    }

    fn channel_scales(&self) -> Decoded<ChannelScales> {
        let (cores, first) = (self.cores()?, self.span(SCALE_REGION, [SCALE_BASE, SCALE_LENGTH])?);
        let second = if cores == 2 { self.span(SCALE_REGION, [SCALE1_BASE, SCALE1_LENGTH])? } else { first };
        let (bias_bytes, multiplier_bits) =
            if self.is_u85() { self.bits(ACC_FORMAT)?.pick(0, 2, &[(4, 31), (6, 15)])? } else { (5, 32) };
        Ok(ChannelScales { streams: [first, second], cores, bias_bytes, multiplier_bits })
    }

    fn clamp(&self, is_signed: bool) -> Decoded<[i32; 2]> {
        Ok([self.value(ACTIVATION_MIN, is_signed)?, self.value(ACTIVATION_MAX, is_signed)?])
    }

    fn u55_activation(&self, output: Element) -> Decoded<(Option<[i32; 2]>, Activation)> {
        let settings = self.bits(ACTIVATION)?;
        let clipped = match settings.field(12, 3) {
            0 => output,
            2 => Element { bytes: 1, is_signed: false },
            3 => Element { bytes: 1, is_signed: true },
            5 => Element { bytes: 2, is_signed: true },
            _ => return Err(RESERVED),
        };
        let activation = match (settings.field(0, 5), clipped.bytes) {
            (0, _) => Activation::None,
            (3 | 4, _) => Activation::BuiltIn,
            (slot @ 16..24, 1) => table(256 * (slot - 16), clipped.is_signed),
            (16, 2) => Activation::Interpolated,
            _ => return Err(RESERVED),
        };
        let clamp = if clipped.bytes > 2 { [i32::MIN, i32::MAX] } else { self.clamp(clipped.is_signed)? };
        Ok((Some(clamp), activation))
    }

    fn u85_activation(&self, output: Element) -> Decoded<(Option<[i32; 2]>, Activation)> {
        let settings = self.bits(ACTIVATION)?;
        let start = 256 * u32::from(output.bytes) * settings.field(5, 3);
        let activation = match (settings.field(0, 5), output.bytes) {
            (0, _) => Activation::None,
            (1, 1) => table(start, false),
            (4, 1) | (5, 2) | (7, 4) => table(start, true),
            (8, 2) | (9, 4) => Activation::Interpolated,
            (10 | 11, _) => Activation::BuiltIn,
            _ => return Err(RESERVED),
        };
        Ok(((!settings.flag(12)).then(|| self.clamp(output.is_signed)).transpose()?, activation))
    }
}

fn table(start: u32, is_signed: bool) -> Activation {
    Activation::Table { start, first: if is_signed { -128 } else { 0 } }
}
