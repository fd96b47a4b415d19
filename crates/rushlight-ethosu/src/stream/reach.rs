//! The memory that an operation can touch.

use super::operation::*;

/// Offsets from `start` up to `end`, which hold every byte of one access and may have gaps.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub memory: Memory,
    pub start: i64,
    pub end: i64,
    pub is_written: bool,
}

impl Reach {
    fn of(span: &Span) -> Self {
        Self {
            memory: span.memory,
            start: span.start,
            end: span.start + i64::from(span.len),
            is_written: false,
        }
    }

    fn repeated(self, count: u32, stride: i64) -> Self {
        let last = stride.saturating_mul(i64::from(count) - 1);
        Self {
            start: self.start.saturating_add(last.min(0)),
            end: self.end.saturating_add(last.max(0)),
            ..self
        }
    }
}

impl FeatureMap {
    fn reach(&self, visit: &mut dyn FnMut(Reach)) {
        let ([height, width, depth], bytes) = (self.shape, u32::from(self.element.bytes));
        let (len, bricks) =
            if self.is_bricked { (BRICK * bytes, depth.div_ceil(BRICK)) } else { (depth * bytes, 1) };
        let split = |size: u32, first: u32| [size.min(first), size.saturating_sub(first)];
        for (tile, &start) in self.bases.iter().enumerate() {
            let (rows, columns) =
                (split(height, self.heights[tile % 2])[tile / 2], split(width, self.width)[tile % 2]);
            if rows > 0 && columns > 0 {
                let counts = [rows, columns, bricks].into_iter().zip(self.strides);
                let first = Reach::of(&Span { memory: self.memory, start, len });
                visit(counts.fold(first, |reach, (count, stride)| reach.repeated(count, stride)));
            }
        }
    }
}

impl Computation {
    fn reach(&self, visit: &mut dyn FnMut(Reach)) {
        let mut spans =
            |spans: &[Span]| spans.iter().filter(|span| span.len > 0).for_each(|span| visit(Reach::of(span)));
        if let Some(scales) = &self.output.channels {
            spans(&scales.streams);
        }
        let inputs = match &self.work {
            Work::Convolution { input, weights, .. } => {
                spans(&weights.streams);
                [Some(input), None]
            }
            Work::Product { input, weights } => [Some(input), Some(weights)],
            Work::Pool { input, .. } | Work::Resize { input, .. } => [Some(input), None],
            Work::Elementwise { operands, .. } => operands
                .each_ref()
                .map(|operand| if let Operand::Map(map) = operand { Some(map) } else { None }),
            Work::Nothing => [None; 2],
        };
        inputs.into_iter().flatten().chain(&self.initial).for_each(|map| map.reach(visit));
        self.output.map.reach(&mut |reach| visit(Reach { is_written: true, ..reach }));
    }
}

impl Transfer {
    fn reach(&self, visit: &mut dyn FnMut(Reach)) {
        let of = |side: &Lines| {
            let lines = self
                .indices
                .filter(|_| side.is_indexed)
                .map_or(self.counts[1], |indices| indices.largest + 1);
            Reach::of(&side.first).repeated(self.counts[0], side.strides[0]).repeated(lines, side.strides[1])
        };
        visit(of(&self.source));
        visit(Reach { is_written: true, ..of(&self.target) });
        self.indices.iter().for_each(|indices| visit(of(&indices.lines)));
    }
}

impl Operation {
    pub fn reach(&self, visit: &mut dyn FnMut(Reach)) {
        match self {
            Self::Compute(computation) => computation.reach(visit),
            Self::Transfer(transfer) => transfer.reach(visit),
            Self::Branch { .. } | Self::Stop => {}
        }
    }
}
