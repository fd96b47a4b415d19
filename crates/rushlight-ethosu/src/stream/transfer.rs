//! Decodes a DMA transfer.

use super::command::Name::{self, *};
use super::operation::{Indices, Lines, Memory, Span, TABLES_BYTES, Transfer};
use super::state::{Decoded, State};
use crate::Product;

impl State {
    pub(super) fn transfer(&self) -> Decoded<Transfer> {
        let dimensions = |side| match self.variant.product() {
            Product::U55 => self.bits(side)?.pick(9, 2, &[1]),
            _ => self.bits(side)?.pick(9, 2, &[1, 2, 3]),
        };
        // A U85 has one mode for both sides.
        let source_dimensions = dimensions(DMA0_SRC_REGION)?;
        let target_dimensions = if self.is_u85() { source_dimensions } else { dimensions(DMA0_DST_REGION)? };
        let count = |name, from| match source_dimensions.max(target_dimensions) >= from {
            true => Some(self.number(name)?).filter(|&count| count > 0).ok_or("a transfer has no lines"),
            false => Ok(1),
        };
        let counts = [count(DMA0_SIZE1, 3)?, count(DMA0_SIZE0, 2)?];
        let source = [DMA0_SRC_REGION, DMA0_SRC, DMA0_SRC_STRIDE0, DMA0_SRC_STRIDE1];
        let target = [DMA0_DST_REGION, DMA0_DST, DMA0_DST_STRIDE0, DMA0_DST_STRIDE1];
        let source = self.lines(source, source_dimensions, counts[1])?;
        let target = self.lines(target, target_dimensions, counts[1])?;
        let indices = (source.is_indexed || target.is_indexed).then(|| -> Decoded<_> {
            let first = Span { memory: self.region(DMA0_IDX_REGION)?, start: self.offset(DMA0_IDX)?, len: 4 };
            let skip = if source_dimensions == 3 { self.offset(DMA0_IDX_SKIP1)? } else { 0 };
            let lines = Lines { first, strides: [4 * i64::from(counts[1]) + skip, 4], is_indexed: false };
            Ok(Indices { lines, largest: self.payload(DMA0_IDX_MAX)? & i32::MAX as u32 })
        });
        Ok(Transfer { counts, source, target, indices: indices.transpose()? })
    }

    fn lines(&self, names: [Name; 4], dimensions: u32, lines: u32) -> Decoded<Lines> {
        let [region, address, line_stride, plane_stride] = names;
        let (settings, start) = (self.bits(region)?, self.offset(address)?);
        let len = u32::try_from(self.offset(DMA0_LEN)?).or(Err("a transfer is longer than any memory"))?;
        let first = match settings.flag(8) {
            true => Span { memory: Memory::Tables, start: start - self.tables_start(), len },
            false => Span { memory: self.region(region)?, start, len },
        };
        let is_indexed = self.is_u85() && settings.flag(11);
        let given = |name, is_used| if is_used { self.offset(name) } else { Ok(0) };
        let strides = if self.is_u85() {
            [given(plane_stride, dimensions == 3)?, given(line_stride, dimensions > 1 || is_indexed)?]
        } else {
            let (line, plane) = (i64::from(len), i64::from(len) * i64::from(lines));
            [plane + given(DMA0_SKIP1, dimensions == 3)?, line + given(DMA0_SKIP0, dimensions > 1)?]
        };
        Ok(Lines { first, strides, is_indexed })
    }

    /// A U55 or U65 keeps its tables at the end of the buffer that it shares with other data.
    fn tables_start(&self) -> i64 {
        let kibibytes = match self.variant.macs() {
            _ if self.is_u85() => return 0,
            ..=64 => 16,
            128 => 24,
            _ => 48,
        };
        kibibytes * 1024 - TABLES_BYTES as i64
    }
}
