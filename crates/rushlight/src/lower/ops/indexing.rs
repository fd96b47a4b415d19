//! Gathers and scatters. Each works out a tensor of offsets, and moves the elements at them.

use rushlight_kernels::indexed::{self, Indexed, Transfer};
use rushlight_kernels::rows::selection;
use rushlight_kernels::{functions as f, routine};

use super::movement::{give_changed, margins, padded_output};
use crate::DType::{Bool, I32, I64, U8};
use crate::lower::Scalar::Int;
use crate::lower::compose::{RowWork, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{CONTIGUOUS, Dims, Shape, View, broadcast, dimension, walk};
use crate::lower::{Call, DTypes, Lowered, Problem, require};

/// Some elements of a tensor: a view that stands still along the indexed dimensions, and the int32
/// offsets, which broadcast to it, that displace it.
pub struct Selection {
    pub view: View,
    pub offsets: View,
}

fn assigning(view: &View) -> Transfer {
    match view.dtype.size() {
        1 => routine!(indexed::assign::<u8>),
        2 => routine!(indexed::assign::<u16>),
        4 => routine!(indexed::assign::<u32>),
        8 => routine!(indexed::assign::<[u32; 2]>),
        _ => routine!(indexed::assign::<[u32; 4]>),
    }
}

impl Selection {
    fn kernel(&self, plain: &View, scatters: bool, transfer: Transfer) -> Result<Indexed, Problem> {
        require(plain.dtype == self.view.dtype, "its tensors' dtypes do not agree")?;
        let (element_bytes, plain) = (plain.dtype.size(), plain.broadcast_to(&self.view)?);
        let walk = walk([&plain, &self.view, &self.offsets.broadcast_to(&self.view)?]);
        Ok(Indexed {
            walk,
            element_bytes,
            displaced_len: self.view.buffer.len as usize / element_bytes,
            scatters,
            transfer,
        })
    }

    #[inline(never)]
    pub fn read_into(&self, call: &mut Call, out: &View) -> Lowered {
        call.emit(
            &self.kernel(out, false, assigning(out))?,
            &[self.view.buffer, self.offsets.buffer],
            out.buffer,
        )
    }

    fn read(&self, call: &mut Call) -> Lowered {
        let out = call.output(self.view.shape())?;
        self.read_into(call, &out)
    }

    /// Adding needs a wide dtype.
    #[inline(never)]
    pub fn write<const D: DTypes>(&self, call: &mut Call, values: &View, adds: bool) -> Lowered {
        let values = call.cast::<D>(values, self.view.dtype)?;
        let transfer =
            if adds { choose(typed!(wide indexed::accumulate), values.dtype)? } else { assigning(&values) };
        call.emit(
            &self.kernel(&values, true, transfer)?,
            &[values.buffer, self.offsets.buffer],
            self.view.buffer,
        )
    }
}

/// Adds `index`, into a dimension of `size` and `stride`, to some offsets. With `wraps` it may be negative.
#[inline(never)]
pub fn offsets<const D: DTypes>(
    call: &mut Call,
    so_far: Option<View>,
    index: &View,
    [size, stride]: [usize; 2],
    wraps: bool,
) -> Result<View, Problem> {
    let so_far = so_far.map_or_else(|| call.literal(Int(0), I32), Ok)?;
    let (index, mut shape) = (call.cast::<D>(index, index.dtype.wide())?, so_far.shape_with(8, 0));
    broadcast(&mut shape, index.shape())?;
    let (offsets, [size, stride]) = (call.temporary(I32, &shape, &CONTIGUOUS)?, [size as i64, stride as i64]);
    let numbers = parameters(&[Int(stride), Int(size), Int(if wraps { -size } else { 0 })], I32);
    call.map(choose(typed!(integer f::offset), index.dtype)?, numbers, &[&index, &so_far], &offsets)?;
    Ok(offsets)
}

/// Puts the dimensions of `offsets` at `at` among those of `rest`.
fn select(mut rest: View, at: usize, offsets: View) -> Result<Selection, Problem> {
    let after = rest.rank - at.min(rest.rank);
    for &size in offsets.shape().iter().rev() {
        rest = rest.inserted(at, size, 0)?;
    }
    Ok(Selection { view: rest, offsets: offsets.with_rank(offsets.rank + after, offsets.rank)? })
}

fn slices<const D: DTypes>(
    call: &mut Call,
    source: &View,
    dim: usize,
    index: &View,
) -> Result<Selection, Problem> {
    select(
        source.removed(dim),
        dim,
        offsets::<D>(call, None, index, [source.sizes[dim], source.strides[dim]], false)?,
    )
}

/// The rows of `table` that `index` names, as a temporary.
pub fn look_up<const D: DTypes>(call: &mut Call, table: &View, index: &View) -> Result<View, Problem> {
    let selection = slices::<D>(call, table, 0, index)?;
    let rows = call.temporary(table.dtype, selection.view.shape(), &CONTIGUOUS)?;
    selection.read_into(call, &rows)?;
    Ok(rows)
}

pub fn embedding<const D: DTypes>(call: &mut Call) -> Lowered {
    slices::<D>(call, &call.tensor(0)?, 0, &call.tensor(1)?)?.read(call)
}

pub fn index_select<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, index) = (call.tensor(0)?, call.tensor(2)?);
    let index = if input.rank == 0 { index.removed(0) } else { index.with_rank(1, 0)? };
    slices::<D>(call, &input, call.dim(1, &input)?, &index)?.read(call)
}

/// Only the first output, the bags. The others serve training.
pub fn embedding_bag<const D: DTypes>(call: &mut Call) -> Lowered {
    let (table, index, starts) = (call.tensor(0)?, call.tensor(1)?, call.tensor(2)?);
    let (bags, compute) = (starts.elements().saturating_sub(call.flag(7)?.into()), table.dtype.wide());
    let (out, rows) = (call.output_at(9, &[bags, table.sizes[1]])?, look_up::<D>(call, &table, &index)?);
    let mut rows = call.cast::<D>(&rows, compute)?;
    if let Some(weights) = call.optional_tensor(6)? {
        let (weights, weighted) =
            (call.cast::<D>(&weights, compute)?, call.temporary(compute, rows.shape(), &CONTIGUOUS)?);
        call.map(
            choose(typed!(real f::mul), compute)?,
            [0; 3],
            &[&rows, &weights.unsqueezed(1)?],
            &weighted,
        )?;
        rows = weighted;
    }
    let (padding, skipped) =
        (call.literal(call.scalar(8)?, index.dtype)?, call.temporary(Bool, index.shape(), &CONTIGUOUS)?);
    call.map(choose(typed!(integer f::equal), index.dtype)?, [0; 3], &[&index, &padding], &skipped)?;
    let work = RowWork {
        sizes: [table.sizes[1], call.int(4)?, 0, 0],
        ..RowWork::new(choose(typed!(real selection::bags), compute)?)
    };
    let starts = call.cast::<D>(&starts, I64)?;
    call.whole::<D>(work, &[&rows, &starts, &skipped], compute, &out)
}

/// One element of `source` for each of `index`, which takes the place of its position along `dim`.
fn elements<const D: DTypes>(
    call: &mut Call,
    source: &View,
    dim: usize,
    index: &View,
) -> Result<Selection, Problem> {
    let fits = index.elements() == 0
        || (0..8).all(|other| other == dim || index.sizes[other] <= source.sizes[other]);
    require(fits, "its index is larger than its input")?;
    let mut view = View { rank: index.rank, sizes: index.sizes, ..*source };
    view.strides[dim] = 0;
    Ok(Selection {
        view,
        offsets: offsets::<D>(call, None, index, [source.sizes[dim], source.strides[dim]], false)?,
    })
}

pub fn gather<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    elements::<D>(call, &input, call.dim(1, &input)?, &call.tensor(2)?)?.read(call)
}

/// A copy of `input` to change, in `out` itself if that will do.
fn working_copy<const D: DTypes>(
    call: &mut Call,
    input: &View,
    out: &View,
    adds: bool,
    contiguous: bool,
) -> Result<View, Problem> {
    let (dtype, order) =
        (if adds { out.dtype.wide() } else { out.dtype }, if contiguous { CONTIGUOUS } else { out.order() });
    let copy = call.staged(out, dtype, &order)?;
    call.convert::<D>(input, &copy)?;
    Ok(copy)
}

pub fn scatter<const D: DTypes>(call: &mut Call, adds: bool) -> Lowered {
    let (input, index) = (call.tensor(0)?, call.tensor(2)?);
    let out = call.output(input.shape())?;
    let target = working_copy::<D>(call, &input, &out, adds, false)?;
    if index.elements() > 0 {
        let values = match call.scalar(3) {
            Ok(value) => call.literal(value, target.dtype)?,
            _ => View {
                rank: index.rank,
                ..(0..8).try_fold(call.tensor(3)?, |values, dim| values.narrowed(dim, 0, index.sizes[dim]))?
            },
        };
        elements::<D>(call, &target, call.dim(1, &input)?, &index)?.write::<D>(call, &values, adds)?;
    }
    call.convert::<D>(&target, &out)
}

/// Adds each of `values` to the zeroed `out`, at its index among the last `axes` dimensions.
pub fn scatter_planes<const D: DTypes>(
    call: &mut Call,
    values: &View,
    index: &View,
    axes: usize,
    out: &View,
) -> Lowered {
    let (zero, first) = (call.literal(Int(0), out.dtype.wide())?, out.rank.saturating_sub(axes));
    let target = working_copy::<D>(call, &zero, out, true, true)?;
    let mut view = View { sizes: index.sizes, ..target };
    require(view.sizes[..first] == out.sizes[..first], "its tensors' shapes do not agree")?;
    view.strides[first..].fill(0);
    let offsets = offsets::<D>(call, None, index, [out.sizes[first..].iter().product(), 1], false)?;
    Selection { view, offsets }.write::<D>(call, values, true)?;
    call.convert::<D>(&target, out)
}

/// Where the set flags of a mask are, counting through it in logical order. A rehearsal guesses `most`.
fn positions<const D: DTypes>(call: &mut Call, mask: &View, most: usize) -> Result<View, Problem> {
    let mask = call.prepared::<D>(mask, Bool, &CONTIGUOUS)?;
    let count = call.temporary(I64, &[], &CONTIGUOUS)?;
    call.rows(RowWork::new(routine!(selection::count)), 1, &[&mask], &count)?;
    let count = call.peek(&count)?.map_or(most.min(mask.elements()), |count| count.get::<i32>() as usize);
    let positions = call.temporary(I64, &[count], &CONTIGUOUS)?;
    call.rows(RowWork::new(routine!(selection::positions)), 1, &[&mask], &positions)?;
    Ok(positions)
}

fn is_mask(index: &View) -> bool {
    matches!(index.dtype, Bool | U8)
}

/// A mask over several dimensions counts through them, so they must be contiguous.
fn needs_contiguous(call: &Call) -> Result<bool, Problem> {
    (0..call.list_len(1)?).try_fold(false, |any, at| {
        Ok(any || call.tensor_item(1, at)?.is_some_and(|index| is_mask(&index) && index.rank > 1))
    })
}

/// NumPy's advanced indexing, by the list in argument 1.
#[inline(never)]
fn advanced<const D: DTypes>(call: &mut Call, source: &View) -> Result<Selection, Problem> {
    let (mut rest, mut all, mut dim, mut place) = (*source, None, 0, None);
    for at in 0..call.list_len(1)? {
        let Some(mut index) = call.tensor_item(1, at)? else {
            dim += 1;
            continue;
        };
        let covered = rest
            .shape()
            .get(dim..dim + if is_mask(&index) { index.rank } else { 1 })
            .ok_or("it has too many indices")?;
        let (count, size) = (covered.len(), covered.iter().product());
        let stride = (dim..dim + count).rfind(|&dim| rest.sizes[dim] > 1).map_or(0, |dim| rest.strides[dim]);
        if is_mask(&index) {
            require(index.shape() == covered, "a mask does not have the shape of what it indexes")?;
            index = positions::<D>(call, &index, usize::MAX)?;
        }
        all = Some(offsets::<D>(call, all, &index, [size, stride], true)?);
        rest = (0..count).fold(rest, |rest, _| rest.removed(dim));
        // Indices that are not neighbours have their dimensions first.
        place = Some(if place.is_none_or(|place| place == dim) { dim } else { usize::MAX });
    }
    let offsets = all.map_or_else(|| call.literal(Int(0), I32), Ok)?;
    select(rest, place.filter(|&place| place != usize::MAX).unwrap_or(0), offsets)
}

pub fn index<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let input = if needs_contiguous(call)? { call.arranged(&input, &CONTIGUOUS)? } else { input };
    advanced::<D>(call, &input)?.read(call)
}

pub fn index_put<const D: DTypes>(call: &mut Call, in_place: bool) -> Lowered {
    let (input, mut values, adds) = (call.tensor(0)?, call.tensor(2)?, call.flag(3)?);
    let out = if in_place { input } else { call.output(input.shape())? };
    let target = working_copy::<D>(call, &input, &out, adds, needs_contiguous(call)?)?;
    let selection = advanced::<D>(call, &target)?;
    while values.rank > selection.view.rank && values.sizes[0] == 1 {
        values = values.removed(0);
    }
    selection.write::<D>(call, &values, adds)?;
    call.convert::<D>(&target, &out)?;
    if in_place { give_changed(call, &out) } else { Ok(()) }
}

pub fn nonzero<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let (positions, strides) =
        (positions::<D>(call, &input, call.tensor(1)?.sizes[0])?, input.reshaped(input.shape())?.strides);
    let out = call.typed_output(I64, &[positions.sizes[0], input.rank])?;
    let (strides, sizes) = (
        call.table(I64, input.rank, &|dim| strides[dim] as u64)?,
        call.table(I64, input.rank, &|dim| input.sizes[dim] as u64)?,
    );
    let quotients = call.temporary(I64, out.shape(), &out.order())?;
    call.map(
        routine!(f::integer_div_trunc::<i64>),
        [0; 3],
        &[&positions.unsqueezed(1)?, &strides],
        &quotients,
    )?;
    call.map(routine!(f::fmod::<i64>), [0; 3], &[&quotients, &sizes], &out)
}

/// Arguments 0 and 1, broadcast together and contiguous.
fn values_and_mask<const D: DTypes>(call: &mut Call) -> Result<[View; 2], Problem> {
    let (values, mask) = (call.tensor(0)?, call.tensor(1)?);
    let mut shape = values.shape_with(8, 0);
    broadcast(&mut shape, mask.shape())?;
    let both = View::new(values.dtype, &shape, &CONTIGUOUS)?;
    Ok([
        call.arranged(&values.broadcast_to(&both)?, &CONTIGUOUS)?,
        call.prepared::<D>(&mask.broadcast_to(&both)?, Bool, &CONTIGUOUS)?,
    ])
}

pub fn masked_select<const D: DTypes>(call: &mut Call) -> Lowered {
    let [values, mask] = values_and_mask::<D>(call)?;
    let positions = positions::<D>(call, &mask, call.tensor(2)?.sizes[0])?;
    slices::<D>(call, &values.reshaped(&[values.elements()])?, 0, &positions)?.read(call)
}

pub fn masked_scatter<const D: DTypes>(call: &mut Call) -> Lowered {
    let [values, mask] = values_and_mask::<D>(call)?;
    let (out, source) =
        (call.output(values.shape())?, call.prepared::<D>(&call.tensor(2)?, values.dtype, &CONTIGUOUS)?);
    call.whole::<D>(
        RowWork::sized(routine!(selection::masked_scatter), values.dtype.size()),
        &[&values, &mask, &source],
        values.dtype,
        &out,
    )
}

pub fn repeat_interleave<const D: DTypes>(call: &mut Call) -> Lowered {
    let counts = call.cast::<D>(&call.tensor(0)?, I64)?;
    let len = if call.is_none(1)? {
        let total = call.temporary(I64, &[], &CONTIGUOUS)?;
        call.reduce::<D>(typed!([I64] rushlight_kernels::reduce::sum), 1, &counts, &total)?;
        call.peek(&total)?
            .map_or(call.tensor(2)?.sizes[0], |total| total.get::<i64>().try_into().unwrap_or(usize::MAX))
    } else {
        call.int(1)?
    };
    let out = call.output(&[len])?;
    call.whole::<D>(RowWork::new(routine!(selection::repeat_indices)), &[&counts], I64, &out)
}

/// Fills `out` from `source`. Along each of `dims`, `index` says where a position's element comes from.
#[inline(never)]
pub fn pick(
    call: &mut Call,
    source: &View,
    dims: Dims,
    index: &dyn Fn(usize, usize) -> usize,
    out: &View,
) -> Lowered {
    require(source.elements() > 0, "its input is empty")?;
    let (mut view, mut all) = (View { sizes: out.sizes, ..*source }, None::<View>);
    for dim in (0..source.rank).filter(|&dim| dims & 1 << dim != 0) {
        let (last, stride) = (source.sizes[dim] - 1, source.strides[dim]);
        let table = call.table(I32, out.sizes[dim], &|at| (index(dim, at).min(last) * stride) as u64)?;
        let table = table.with_rank(source.rank - dim, 1)?;
        view.strides[dim] = 0;
        all = Some(match all {
            Some(so_far) => {
                let sum = call.temporary(
                    I32,
                    &so_far.shape_with(so_far.rank - table.rank, out.sizes[dim]),
                    &CONTIGUOUS,
                )?;
                call.map(routine!(f::add::<i32>), [0; 3], &[&so_far, &table], &sum)?;
                sum
            }
            None => table,
        });
    }
    match all {
        Some(offsets) => Selection { view, offsets }.read_into(call, out),
        None => call.copy(source, out),
    }
}

/// The dimensions in which two tensors differ.
pub fn differing(a: &View, b: &View) -> Dims {
    (0..a.rank).filter(|&dim| a.sizes[dim] != b.sizes[dim]).fold(0, |dims, dim| dims | 1 << dim)
}

pub fn flip(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let out = call.output(input.shape())?;
    pick(call, &input, call.dims(1, &input)?, &|dim, at| input.sizes[dim] - 1 - at, &out)
}

pub fn roll(call: &mut Call) -> Lowered {
    let (mut input, shifts, mut dims) = (call.tensor(0)?, call.ints(1)?, call.ints(2)?);
    let out = call.output(input.shape())?;
    let (mut result, mut target) = (out, out);
    if dims.is_empty() {
        result = call.staged(&out, out.dtype, &CONTIGUOUS)?;
        (input, target) = (
            call.arranged(&input, &CONTIGUOUS)?.reshaped(&[out.elements()])?,
            result.reshaped(&[out.elements()])?,
        );
        dims.extend([0]);
    }
    require(dims.len() == shifts.len(), "its shifts and dimensions differ in number")?;
    let (mut rolled, mut back) = (0, [0; 8]);
    for (dim, shift) in dims.into_iter().zip(shifts) {
        let dim = dimension(input.rank, dim)?;
        let size = input.sizes[dim];
        (rolled, back[dim]) =
            (rolled | 1 << dim, (back[dim] + size - shift.rem_euclid(size as i64) as usize) % size);
    }
    pick(call, &input, rolled, &|dim, at| (at + back[dim]) % input.sizes[dim], &target)?;
    call.copy(&result, &out)
}

pub fn repeat(call: &mut Call) -> Lowered {
    let counts = call.sizes(1)?;
    let input = call.tensor(0)?.with_rank(counts.len(), 0)?;
    require(counts.len() == input.rank, "it has fewer counts than dimensions")?;
    let out = call.output(
        &input
            .shape()
            .iter()
            .zip(&counts)
            .map(|(size, &count)| size.saturating_mul(count))
            .collect::<Shape>(),
    )?;
    match input.broadcast_to(&out) {
        Ok(spread) => call.copy(&spread, &out),
        Err(_) => pick(call, &input, differing(&input, &out), &|dim, at| at % input.sizes[dim], &out),
    }
}

/// Pads with a mirror image, or else with the edge.
pub fn extend(call: &mut Call, mirrors: bool) -> Lowered {
    let input = call.tensor(0)?;
    let margins = margins(call, &input)?;
    let (out, dims) = (padded_output(call, &input, &margins)?, (0..8).filter(|&dim| margins[dim] != [0; 2]));
    let index = |dim: usize, at: usize| {
        let (at, last) = (at as i64 - margins[dim][0], input.sizes[dim] as i64 - 1);
        (if mirrors { last - (last - at.abs()).abs() } else { at }).max(0) as usize
    };
    pick(call, &input, dims.fold(0, |dims, dim| dims | 1 << dim), &index, &out)
}
