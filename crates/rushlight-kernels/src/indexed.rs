//! The engine of every gather and scatter: a strided copy, with one side displaced by a tensor of offsets.

use bytemuck::Pod;

use crate::number::Wide;
use crate::operation::{cast_mut, span, turns};
use crate::{Done, Footprint, Io, Loops, Operation, Routine, Span, Strided};

pub type Transfer = Routine<fn(&Indexed, Io) -> Done>;

/// The operands of `walk` are the plain side, the displaced side, and the offsets, which are int32
/// and count elements. Reads the source, then the offsets.
#[derive(Clone, Copy, Debug)]
pub struct Indexed {
    pub walk: Strided<3>,
    pub element_bytes: usize,
    pub displaced_len: usize,
    /// The displaced side is the output.
    pub scatters: bool,
    pub transfer: Transfer,
}

impl Operation for Indexed {
    fn footprint(&self, _: Span) -> Footprint {
        let [plain, displaced] =
            [self.walk.extent(0), self.displaced_len].map(|len| span(&(0..len), self.element_bytes));
        let (from, to) = if self.scatters { (plain, displaced) } else { (displaced, plain) };
        Footprint::new([from, span(&(0..self.walk.extent(2)), 4)], to)
    }

    fn updates(&self) -> bool {
        self.scatters
    }

    fn work(&self) -> u64 {
        turns(&self.walk.shape)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        (self.transfer.call)(self, io)
    }
}

#[inline(always)]
fn transfer<T: Pod>(this: &Indexed, io: Io, combine: impl Fn(&mut T, T)) -> Done {
    let (from, offsets, to) = (io.read::<T>(0)?, io.read::<u32>(1)?, cast_mut::<T>(io.write)?);
    let (count, steps) = (this.walk.shape[0], this.walk.strides[0]);
    this.walk.for_each_from(1, &mut |at| {
        let ends = |index: usize| {
            let [plain, displaced, offset] = [0, 1, 2].map(|operand| at[operand] + index * steps[operand]);
            let displaced = displaced.checked_add(*offsets.get(offset)? as usize)?;
            Some(if this.scatters { (plain, displaced) } else { (displaced, plain) })
        };
        if matches!(steps, [1, 1, 0]) {
            let (source, target) = ends(0)?;
            let run =
                to.get_mut(target..)?.get_mut(..count)?.iter_mut().zip(from.get(source..)?.get(..count)?);
            run.for_each(|(to, &from)| combine(to, from));
            return Some(());
        }
        (0..count).try_for_each(|index| {
            let (source, target) = ends(index)?;
            combine(to.get_mut(target)?, *from.get(source)?);
            Some(())
        })
    })
}

pub fn assign<T: Pod>(this: &Indexed, io: Io) -> Done {
    transfer::<T>(this, io, |to, from| *to = from)
}

pub fn accumulate<T: Wide>(this: &Indexed, io: Io) -> Done {
    transfer::<T::Stored>(this, io, |to, from| *to = T::load(*to).plus(T::load(from)).store())
}
