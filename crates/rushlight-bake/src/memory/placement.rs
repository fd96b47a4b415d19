//! Gives each item an offset, so that no two use the same byte at the same step.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use rushlight::kernels::Span;

/// The least, of an item and of the arena's size.
pub const ALIGNMENT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A whole tensor that belongs near the start of the arena.
    Low,
    /// One that belongs near the end.
    High,
    Window,
    Scratch,
}

pub struct Item {
    pub kind: Kind,
    pub bytes: usize,
    /// A power of two.
    pub alignment: usize,
    pub first: usize,
    /// Its bytes that are in use at each step from `first` on.
    pub used: Vec<Span>,
}

pub struct Layout {
    pub arena_bytes: usize,
    pub offsets: Vec<usize>,
}

/// For each item, the others that it can meet, with the offsets from theirs that it must not have.
type Conflicts = Vec<Vec<(usize, Range<isize>)>>;

fn conflicts(items: &[Item]) -> Conflicts {
    let steps = items.iter().map(|item| item.first + item.used.len()).max().unwrap_or(0);
    let mut in_use = vec![Vec::new(); steps];
    for (index, item) in items.iter().enumerate() {
        for (time, span) in (item.first..).zip(&item.used).filter(|(_, span)| !span.is_empty()) {
            in_use[time].push((index, span.start as isize..span.end as isize));
        }
    }
    let mut barred = vec![HashMap::<usize, Range<isize>>::new(); items.len()];
    for together in &in_use {
        for (item, mine) in together {
            for (other, theirs) in together.iter().filter(|(other, _)| other != item) {
                let clash = theirs.start - mine.end + 1..theirs.end - mine.start;
                let all = barred[*item].entry(*other).or_insert(clash.clone());
                *all = all.start.min(clash.start)..all.end.max(clash.end);
            }
        }
    }
    barred.into_iter().map(|barred| barred.into_iter().collect()).collect()
}

/// Places items in `order`, each as near to its end of the arena as it can go.
fn fit(
    items: &[Item],
    conflicts: &Conflicts,
    order: &[(usize, bool)],
    arena_bytes: usize,
) -> Option<Vec<usize>> {
    let mut offsets: Vec<Option<isize>> = vec![None; items.len()];
    for &(item, high) in order {
        let from_placed = |(other, clash): &(usize, Range<isize>)| {
            offsets[*other].map(|at| at + clash.start..at + clash.end)
        };
        let mut barred: Vec<_> = conflicts[item].iter().filter_map(from_placed).collect();
        let alignment = items[item].alignment as isize;
        let highest = (arena_bytes as isize - items[item].bytes as isize) & -alignment;
        let offset = if high {
            barred.sort_unstable_by_key(|range| Reverse(range.end));
            barred.iter().fold(
                highest,
                |at, range| if range.contains(&at) { (range.start - 1) & -alignment } else { at },
            )
        } else {
            barred.sort_unstable_by_key(|range| range.start);
            barred.iter().fold(0, |at, range| {
                if range.contains(&at) { (range.end + alignment - 1) & -alignment } else { at }
            })
        };
        offsets[item] = Some((0..=highest).contains(&offset).then_some(offset)?);
    }
    offsets.into_iter().map(|offset| offset.map(|offset| offset as usize)).collect()
}

/// Tries several orders, each in the smallest arena that it fits, and keeps the best.
pub fn place(items: &[Item]) -> Layout {
    let conflicts = conflicts(items);
    // Side by side, everything fits.
    let mut best = Layout { arena_bytes: 0, offsets: Vec::new() };
    for item in items {
        best.arena_bytes = best.arena_bytes.next_multiple_of(item.alignment);
        best.offsets.push(best.arena_bytes);
        best.arena_bytes += item.bytes.next_multiple_of(ALIGNMENT);
    }
    for variant in 0..8 {
        let [windows_first, windows_high, by_size] = [1, 2, 4].map(|bit| variant & bit != 0);
        let is_high = |item: &Item| item.kind == Kind::High || (item.kind == Kind::Window && windows_high);
        let mut order: Vec<_> = items.iter().map(is_high).enumerate().collect();
        order.sort_by_key(|&(index, _)| {
            let item = &items[index];
            let late = (item.kind == Kind::Scratch, windows_first && item.kind != Kind::Window);
            (late, Reverse(if by_size { item.bytes } else { 0 }), item.first)
        });
        let mut too_small = 0;
        while best.arena_bytes > too_small + ALIGNMENT {
            let arena_bytes = too_small.midpoint(best.arena_bytes) & !(ALIGNMENT - 1);
            match fit(items, &conflicts, &order, arena_bytes) {
                Some(offsets) => best = Layout { arena_bytes, offsets },
                None => too_small = arena_bytes,
            }
        }
    }
    best
}
