//! Operators that masks or counts steer. Each fails unless its data fills its output exactly.

use super::{Rows, ends};
use crate::number::{Number, Real};
use crate::{Done, Io};

fn chosen(mask: &[u8]) -> impl Iterator<Item = usize> {
    mask.iter().enumerate().filter(|&(_, &flag)| flag != 0).map(|(index, _)| index)
}

/// Fills `out` from `indices`, which must be as many.
fn list(indices: &mut dyn Iterator<Item = usize>, out: &mut [[u32; 2]]) -> Done {
    out.iter_mut().try_for_each(|out| indices.next().map(|index| *out = [index as u32, 0]))?;
    indices.next().is_none().then_some(())
}

/// How many of a mask's flags are set.
pub fn count(_: &Rows, io: Io) -> Done {
    let (mask, out) = ends::<u8, i64>(io)?;
    list(&mut [chosen(mask).count()].into_iter(), out)
}

/// Where they are.
pub fn positions(_: &Rows, io: Io) -> Done {
    let (mask, out) = ends::<u8, i64>(io)?;
    list(&mut chosen(mask), out)
}

/// Each index, as many times as its count says.
pub fn repeat_indices(_: &Rows, io: Io) -> Done {
    let (counts, out) = ends::<i64, i64>(io)?;
    counts.iter().all(|&[_, high]| high == 0).then_some(())?;
    list(&mut counts.iter().enumerate().flat_map(|(index, &[count, _])| (0..count).map(move |_| index)), out)
}

/// Reads values, a mask, and what takes the place of the masked ones. The first size is an element's bytes.
pub fn masked_scatter(this: &Rows, io: Io) -> Done {
    let (bytes, [values, mask, source]) = (this.sizes[0].max(1), io.reads);
    let mut source = source.chunks_exact(bytes);
    for ((out, value), &flag) in io.write.chunks_exact_mut(bytes).zip(values.chunks_exact(bytes)).zip(mask) {
        out.copy_from_slice(if flag == 0 { value } else { source.next()? });
    }
    Some(())
}

/// Reads embeddings that are already looked up, where each bag of them starts, and a flag for each
/// to leave it out. The sizes are an embedding's length, and the mode: sum, mean or maximum.
pub fn bags<T: Real>(this: &Rows, io: Io) -> Done {
    let ([len, mode, ..], starts, skipped) = (this.sizes, io.read::<[u32; 2]>(1)?, io.reads[2]);
    let (embeddings, out) = ends::<T, T>(io)?;
    let start =
        |bag: usize| starts.get(bag).map_or(Some(skipped.len()), |&at| usize::try_from(i64::load(at)).ok());
    let bags = out.len() / len.max(1);
    for (bag, out) in out.chunks_exact_mut(len.max(1)).enumerate() {
        let (span, mut members) = (start(bag)?..start(bag + 1)?, 0);
        out.fill(T::ZERO.store());
        for (member, _) in span.clone().zip(skipped.get(span)?).filter(|&(_, &skip)| skip == 0) {
            for (out, &value) in out.iter_mut().zip(embeddings.get(member * len..)?) {
                let (total, value) = (T::load(*out), T::load(value));
                *out = if mode == 2 && members > 0 { total.larger(value) } else { total + value }.store();
            }
            members += 1;
        }
        if mode == 1 {
            // PyTorch's last mean also counts whatever follows its bag.
            members += if bag + 1 == bags { skipped.len().saturating_sub(start(bags)?) } else { 0 };
            out.iter_mut().for_each(|out| *out = (T::load(*out) / T::count(members.max(1))).store());
        }
    }
    Some(())
}
