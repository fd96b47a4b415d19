//! DMA.

use rushlight_ethosu::stream::operation::{Lines, Span, Transfer};

use crate::Ran;
use crate::memory::Memories;

const CHUNK: usize = 256;

pub fn run(memories: &Memories, Transfer { counts, source, target, indices }: &Transfer) -> Ran {
    for (plane, line) in (0..counts[0]).flat_map(|plane| (0..counts[1]).map(move |line| (plane, line))) {
        let bytes = |side: &Lines, index: u32| {
            let line = if side.is_indexed { index } else { line };
            let offset = (i64::from(plane) * side.strides[0])
                .saturating_add(side.strides[1].saturating_mul(line.into()));
            memories.span(&Span { start: side.first.start.saturating_add(offset), ..side.first })
        };
        let index = match indices {
            Some(indices) => Some(u32::from_le_bytes(bytes(&indices.lines, 0)?.array(0)?))
                .filter(|&index| index <= indices.largest)
                .ok_or("an index is out of range")?,
            None => 0,
        };
        let (from, to, mut chunk) = (bytes(source, index)?, bytes(target, index)?, [0; CHUNK]);
        for start in (0..from.size()).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min(from.size() - start)];
            from.read(start as i64, chunk, |[byte]| byte)?;
            to.write(start as i64, chunk, |byte| [byte])?;
        }
    }
    Ok(())
}
