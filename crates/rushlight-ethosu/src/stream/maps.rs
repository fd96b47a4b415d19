//! Decodes where an operation's tensors are.

use super::command::Name::{self, *};
use super::operation::{BRICK, CHAINS, Element, FeatureMap, Memory, Operand, Shape};
use super::state::{Decoded, RESERVED, State, UNUSED};

/// The registers of one feature map.
pub(super) struct Port {
    precision: Name,
    /// Where the element's size is in that.
    size_bit: u32,
    region: Name,
    zero_point: Name,
    bases: [Name; 4],
    heights: [Name; 2],
    width: Name,
    strides: [Name; 3],
}

pub(super) const IFM: Port = Port {
    precision: IFM_PRECISION,
    size_bit: 2,
    region: IFM_REGION,
    zero_point: IFM_ZERO_POINT,
    bases: [IFM_BASE0, IFM_BASE1, IFM_BASE2, IFM_BASE3],
    heights: [IFM_HEIGHT0_M1, IFM_HEIGHT1_M1],
    width: IFM_WIDTH0_M1,
    strides: [IFM_STRIDE_Y, IFM_STRIDE_X, IFM_STRIDE_C],
};

pub(super) const IFM2: Port = Port {
    precision: IFM2_PRECISION,
    size_bit: 2,
    region: IFM2_REGION,
    zero_point: IFM2_ZERO_POINT,
    bases: [IFM2_BASE0, IFM2_BASE1, IFM2_BASE2, IFM2_BASE3],
    heights: [IFM2_HEIGHT0_M1, IFM2_HEIGHT1_M1],
    width: IFM2_WIDTH0_M1,
    strides: [IFM2_STRIDE_Y, IFM2_STRIDE_X, IFM2_STRIDE_C],
};

pub(super) const OFM: Port = Port {
    precision: OFM_PRECISION,
    size_bit: 1,
    region: OFM_REGION,
    zero_point: OFM_ZERO_POINT,
    bases: [OFM_BASE0, OFM_BASE1, OFM_BASE2, OFM_BASE3],
    heights: [OFM_HEIGHT0_M1, OFM_HEIGHT1_M1],
    width: OFM_WIDTH0_M1,
    strides: [OFM_STRIDE_Y, OFM_STRIDE_X, OFM_STRIDE_C],
};

impl State {
    pub(super) fn element(&self, port: &Port) -> Decoded<Element> {
        let precision = self.bits(port.precision)?;
        Ok(Element { bytes: 1 << precision.field(port.size_bit, 2), is_signed: precision.flag(0) })
    }

    /// A 16-bit register, which is signed if the tensor is.
    pub(super) fn value(&self, name: Name, is_signed: bool) -> Decoded<i32> {
        Ok(Element { bytes: 2, is_signed }.wrap(self.number(name)?.into()) as i32)
    }

    pub(super) fn scalar(&self, port: &Port, bits: u32) -> Decoded<Operand> {
        let element = self.element(port)?;
        let zero_point = self.value(port.zero_point, element.is_signed)?;
        Ok(Operand::Scalar(element.wrap(bits.into()) - i64::from(zero_point)))
    }

    pub(super) fn map(&self, port: &Port, shape: Shape) -> Decoded<FeatureMap> {
        let (precision, element) = (self.bits(port.precision)?, self.element(port)?);
        let zero_point = self.value(port.zero_point, element.is_signed)?;
        match precision.field(14, 2) {
            _ if !self.is_u85() => {}
            0 => {}
            2 => {
                let chain = self.bits(port.region)?.field(0, 3) as u8;
                let memory = Some(Memory::Chain(chain)).filter(|_| usize::from(chain) < CHAINS);
                return Ok(FeatureMap::dense(memory.ok_or(RESERVED)?, element, zero_point, shape));
            }
            _ => return Err(UNUSED),
        }
        let (is_bricked, brick) = (precision.pick(6, 2, &[false, true])?, BRICK * u32::from(element.bytes));
        let [row, pixel, channels] = port.strides.map(|name| self.offset(name));
        let [a, b, c, d] = port.bases.map(|name| self.offset(name));
        Ok(FeatureMap {
            memory: self.region(port.region)?,
            element,
            zero_point,
            shape,
            bases: [a?, b?, c?, d?],
            heights: [self.size(port.heights[0])?, self.size(port.heights[1])?],
            width: self.size(port.width)?,
            strides: if is_bricked { [row?, brick.into(), channels?] } else { [row?, pixel?, brick.into()] },
            is_bricked,
        })
    }
}
