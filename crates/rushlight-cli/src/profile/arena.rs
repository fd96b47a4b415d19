//! Which bytes of the arena are in use, and when.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};
use rushlight::{Buffer, Plan, Space};

use super::trace::Part;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// What a part wrote.
    Result,
    Scratch,
    /// State, or an input that was copied in.
    Kept,
}

/// Bytes that are in use from the start of one part to the end of another.
pub struct Block {
    pub bytes: Range<usize>,
    pub first: usize,
    pub last: usize,
    pub kind: Kind,
}

/// What some bytes hold: the parts that wrote them and that last read them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Use {
    first: usize,
    last: usize,
    kind: Kind,
}

/// A tensor that is read a band at a time falls into blocks that end at different times.
#[derive(Default)]
struct Ledger {
    ended: Vec<Block>,
    current: RangeMap<usize, Use>,
}

fn in_arena(buffer: &Buffer) -> Option<Range<usize>> {
    (buffer.space == Space::Arena && buffer.len > 0).then(|| buffer.span())
}

impl Ledger {
    fn within(&self, bytes: &Range<usize>) -> Vec<Block> {
        let block = |(held, &Use { first, last, kind }): (&Range<usize>, &Use)| Block {
            bytes: held.start.max(bytes.start)..held.end.min(bytes.end),
            first,
            last,
            kind,
        };
        self.current.overlapping(bytes).map(block).collect()
    }

    fn write(&mut self, bytes: Range<usize>, part: usize, kind: Kind) {
        self.ended.extend(self.within(&bytes));
        self.current.insert(bytes, Use { first: part, last: part, kind });
    }

    fn read(&mut self, bytes: Range<usize>, part: usize) {
        for Block { bytes, first, kind, .. } in self.within(&bytes) {
            self.current.insert(bytes, Use { first, last: part, kind });
        }
    }
}

pub fn blocks(plan: &Plan, parts: &[Part]) -> Vec<Block> {
    let (mut ledger, end) = (Ledger::default(), parts.len().saturating_sub(1));
    let tensors = |list: fn(&rushlight::script::Script) -> _| {
        plan.script.into_iter().flat_map(move |script| {
            script.list(list(script)).iter().filter_map(|&id| in_arena(&script.tensor(id)?.buffer))
        })
    };
    tensors(|script| script.inputs).for_each(|bytes| ledger.write(bytes, 0, Kind::Kept));
    for (part, step) in
        parts.iter().enumerate().flat_map(|(index, part)| part.steps.iter().map(move |step| (index, step)))
    {
        step.reads.iter().filter_map(in_arena).for_each(|bytes| ledger.read(bytes, part));
        in_arena(&step.scratch).into_iter().for_each(|bytes| ledger.write(bytes, part, Kind::Scratch));
        in_arena(&step.write).into_iter().for_each(|bytes| ledger.write(bytes, part, Kind::Result));
    }
    tensors(|script| script.outputs).for_each(|bytes| ledger.read(bytes, end));
    let state = Block { bytes: 0..plan.state_bytes(), first: 0, last: end, kind: Kind::Kept };
    let still_held = ledger.within(&(0..usize::MAX));
    let mut blocks = Vec::from_iter([state].into_iter().chain(ledger.ended).chain(still_held));
    blocks.sort_by_key(|block| block.first);
    blocks.retain(|block| !block.bytes.is_empty() && !parts.is_empty());
    blocks
}

/// The bytes in use during each of `parts` parts. `blocks` are in the order of their first parts.
pub fn in_use(blocks: &[Block], parts: usize) -> Vec<usize> {
    let (mut later, mut live) = (blocks.iter().peekable(), Vec::<&Block>::new());
    let during = |part| {
        live.retain(|block| block.last >= part);
        live.extend(std::iter::from_fn(|| later.next_if(|block| block.first <= part)));
        RangeSet::from_iter(live.iter().map(|block| block.bytes.clone()))
            .iter()
            .map(|bytes| bytes.len())
            .sum()
    };
    (0..parts).map(during).collect()
}
