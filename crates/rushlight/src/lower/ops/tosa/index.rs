//! A graph names its tensors by strings. This finds them, and knows what reads each.

use alloc::vec::Vec;

use rushlight_tosa::Graph;

use crate::lower::{Problem, require};

/// A tensor's place in its graph. Those of the shapes follow.
pub type TensorId = u16;

const NOTHING: u16 = u16::MAX;
const MOST_PROBES: usize = 256;

pub const NO_HEAP: &str = "the heap is too small to index the graph";

#[derive(Clone, Copy)]
pub struct Uses {
    /// Those that are still to come. Being an output is one.
    pub left: u16,
    /// The last operator to read it, or `NOTHING` for an output.
    reader: u16,
    /// It never exists, because the step that would make it also does the work of its reader.
    pub is_fused: bool,
}

pub struct Index<'a> {
    pub graph: Graph<'a>,
    /// A hash table, at most half full.
    slots: Vec<TensorId>,
    uses: Vec<Uses>,
}

fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>, Problem> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).or(Err(NO_HEAP))?;
    items.resize(len, value);
    Ok(items)
}

fn hash(name: &str) -> u32 {
    let (words, rest) = name.as_bytes().as_chunks();
    let words = words.iter().copied().map(u32::from_le_bytes).chain(rest.iter().copied().map(u32::from));
    words.fold(0, |hash: u32, word| (hash.rotate_left(13) ^ word).wrapping_mul(0x9e37_79b1))
}

impl<'a> Index<'a> {
    #[inline(never)]
    pub fn new(graph: Graph<'a>) -> Result<Self, Problem> {
        let [operators, tensors, shapes] = graph.counts();
        require(
            operators.max(tensors + shapes) < NOTHING.into(),
            "it has more than 65,534 operators or tensors",
        )?;
        let (count, unused) = (tensors + shapes, Uses { left: 0, reader: NOTHING, is_fused: false });
        let mut index = Self { graph, slots: filled(2 * count + 1, NOTHING)?, uses: filled(count, unused)? };
        for id in 0..count as TensorId {
            let slot = index.slot(index.name(id))?;
            index.slots[slot] = id;
        }
        let readers = (0..).zip(graph.operators().map(|operator| operator.inputs));
        for (reader, names) in readers.chain([(NOTHING, graph.outputs())]) {
            for name in names {
                let uses = index.uses(index.find(name)?);
                uses.left = uses.left.checked_add(1).ok_or("a tensor has more than 65,535 uses")?;
                uses.reader = reader;
            }
        }
        Ok(index)
    }

    /// The place of a shape among the shapes.
    pub fn shape_index(&self, id: TensorId) -> usize {
        usize::from(id).wrapping_sub(self.graph.counts()[1])
    }

    fn name(&self, id: TensorId) -> &'a str {
        let shape = || Some(self.graph.shape(self.shape_index(id))?.name);
        self.graph.tensor(id.into()).map(|tensor| tensor.name).or_else(shape).unwrap_or_default()
    }

    /// The one that has this name, or else a free one.
    #[inline(never)]
    fn slot(&self, name: &str) -> Result<usize, Problem> {
        let first = ((u64::from(hash(name)) * self.slots.len() as u64) >> 32) as usize;
        let mut slots = (first..first + MOST_PROBES).map(|slot| slot % self.slots.len());
        let found = slots.find(|&slot| self.slots[slot] == NOTHING || self.name(self.slots[slot]) == name);
        Ok(found.ok_or("too many of its tensors' names have the same hash")?)
    }

    #[inline(never)]
    pub fn find(&self, name: &str) -> Result<TensorId, Problem> {
        Ok(Some(self.slots[self.slot(name)?])
            .filter(|&id| id != NOTHING)
            .ok_or("it names a tensor that does not exist")?)
    }

    pub fn uses(&mut self, id: TensorId) -> &mut Uses {
        &mut self.uses[usize::from(id)]
    }

    /// The operator that reads a tensor, if nothing else does.
    pub fn only_reader(&self, id: TensorId) -> Option<usize> {
        let uses = self.uses[usize::from(id)];
        Some(uses.reader.into()).filter(|_| uses.left == 1 && uses.reader != NOTHING)
    }
}
