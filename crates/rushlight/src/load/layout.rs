//! Where a method's tensors are: in its files, or in the arena as the exporter planned it.

use core::ops::Range;

use rushlight_pte::table::nth;
use rushlight_pte::{self as pte, DataFile, Instruction, Method, Storage, Tensor};

use super::{LoadError, MAX_DATA_FILES, MAX_TENSORS};
use crate::lower::{Id, MAX_BYTES, Problem, Scalar, Value, View, require, reserve};
use crate::{Buffer, DType, Space, StateTensor, TensorInfo};

/// The blocks of constants are the file, then this, then the data files.
pub const DERIVED: u8 = 1;

#[derive(Clone, Copy)]
pub struct Layout<'a, 'd> {
    pub method: Method<'a>,
    pub data: &'d [DataFile<'a>],
    /// The exporter's arenas end here, with the NPU's area if there is one.
    pub planned_bytes: usize,
    /// The first of them holds the buffers that the methods share, and ends here.
    pub shared_bytes: usize,
    /// Where the first is in our arena. Few methods have another.
    first_arena: [usize; 2],
    #[cfg(feature = "ethos-u")]
    pub npu: super::npu::Area,
}

#[inline(always)]
pub fn dense_inline(tensor: &Tensor) -> Result<View, Problem> {
    let dtype = DType::from_code(tensor.scalar_type).ok_or("a tensor's dtype is not supported")?;
    let (sizes, order) = (tensor.sizes.bytes().as_chunks().0, tensor.dim_order);
    require(sizes.len() <= 8, "a tensor has more than 8 dimensions")?;
    let named = order.iter().fold(0u32, |named, &dim| named | 1 << dim.min(8));
    require(
        order.len() == sizes.len() && named + 1 == 1 << sizes.len(),
        "a tensor's dim order does not name each dimension once",
    )?;
    // A negative size becomes one that is too large.
    View::dense(dtype, sizes.len(), order, |dim| Some(u32::from_le_bytes(*sizes.get(dim)?) as usize))
}

#[inline(never)]
pub fn dense(tensor: &Tensor) -> Result<View, Problem> {
    dense_inline(tensor)
}

pub fn describe(tensor: &Tensor) -> Result<TensorInfo, Problem> {
    let view = dense(tensor)?;
    let info =
        TensorInfo::new(view.dtype, &view.sizes.map(|size| size as u32)[..view.rank], tensor.dim_order, None);
    Ok(info.dynamic(tensor.is_dynamic))
}

/// The result and the first argument of an instruction whose result may be that tensor's own memory.
pub fn alias(instruction: &Instruction) -> Option<[Id; 2]> {
    let Instruction::Kernel { operator, arguments } = instruction else { return None };
    let aliases = operator.name == "executorch_prim::et_view"
        || matches!(operator.name, "aten::copy_" | "aten::index_put_");
    Some([arguments.iter().next_back()? as Id, arguments.iter().next()? as Id]).filter(|_| aliases)
}

/// Whether two dense tensors with the same elements can be the same memory.
pub fn lie_alike(a: &View, b: &View) -> bool {
    let contiguous = |view: &View| view.is_dense_in(&crate::lower::CONTIGUOUS);
    a.dtype == b.dtype
        && ((contiguous(a) && contiguous(b)) || (a.shape() == b.shape() && a.is_dense_in(&b.order())))
}

impl<'a, 'd> Layout<'a, 'd> {
    pub fn new(method: Method<'a>, data: &'d [DataFile<'a>]) -> Result<Self, LoadError<'a>> {
        let mut layout = Self {
            method,
            data,
            planned_bytes: 0,
            shared_bytes: 0,
            first_arena: [0; 2],
            #[cfg(feature = "ethos-u")]
            npu: super::npu::Area::NONE,
        };
        let arenas = method.arena_sizes().len();
        require(
            method.inputs().len().max(method.outputs().len()) <= MAX_TENSORS,
            "it has more than 32 inputs or outputs",
        )?;
        require(method.instructions().len() <= u16::MAX.into(), "it has more than 65,535 instructions")?;
        require(data.len() <= MAX_DATA_FILES, "there are more than 14 data files")?;
        require(
            layout.constants().iter().all(|file| file.len() <= MAX_BYTES),
            "a file is larger than 1 GiB",
        )?;
        require(arenas <= 16, "it has more than 15 arenas")?;
        if arenas > 1 {
            let Range { start, end } = layout.arena(1)?;
            (layout.first_arena, layout.planned_bytes) = ([start, end], end.next_multiple_of(4));
            layout.shared_bytes = if arenas == 3 && method.program().methods().len() > 1 { start } else { 0 };
        }
        #[cfg(feature = "ethos-u")]
        layout.reserve_for_npu()?;
        Ok(layout)
    }

    pub fn constants(&self) -> heapless::Vec<&'a [u8], { MAX_DATA_FILES + 2 }> {
        [self.method.program().bytes(), &[]]
            .into_iter()
            .chain(self.data.iter().map(DataFile::bytes))
            .collect()
    }

    /// The exporter's arenas lie one after the other in ours, from the last. That puts the shared
    /// buffers, which are in its second, at the same place for every method.
    #[inline(never)]
    fn arena(&self, id: u32) -> Result<Range<usize>, Problem> {
        let sizes = self.method.arena_sizes();
        require((1..sizes.len()).contains(&(id as usize)), "a tensor is in an arena that does not exist")?;
        let (mut end, mut last) = (0, 0..0);
        for size in sizes.iter().skip(id as usize).rev() {
            let (start, size) = (end, usize::try_from(size).unwrap_or(usize::MAX));
            reserve(&mut end, size, Space::Arena)?;
            last = start..start + size;
        }
        Ok(last)
    }

    /// How many of the first values are parameters, buffers and inputs.
    fn lifted(&self) -> Result<Id, Problem> {
        let first = self.method.instructions().next().transpose()?;
        let end = match (self.method.inputs().iter().max(), first.as_ref().and_then(alias), first) {
            (Some(last_input), ..) => last_input,
            (_, Some([_, changed]), _) => changed.saturating_add(1) as i32,
            (_, _, Some(Instruction::Kernel { arguments, .. })) => {
                let result = arguments.iter().next_back().unwrap_or(0);
                match self.method.value(result.into())? {
                    pte::Value::TensorList(outputs) => outputs.iter().min().unwrap_or(result),
                    _ => result,
                }
            }
            _ => i32::MAX,
        };
        Ok((end as Id).min(self.method.value_count() as Id))
    }

    #[inline(always)]
    fn external(&self, tensor: &Tensor, name: &'a str) -> Result<(u8, Range<usize>), LoadError<'a>> {
        let found = self
            .data
            .iter()
            .zip(DERIVED + 1..)
            .find_map(|(file, block)| Some((block, file.get_near(name, tensor.index as usize)?)));
        let (block, stored) = found.ok_or(LoadError::MissingData(name))?;
        let same = stored.scalar_type == tensor.scalar_type
            && stored.sizes.iter().eq(tensor.sizes)
            && stored.dim_order == tensor.dim_order;
        if same { Ok((block, stored.place)) } else { Err(LoadError::WrongData(name)) }
    }

    /// A constant's value, or a mutable buffer's first.
    #[inline(always)]
    fn stored(&self, tensor: &Tensor<'a>, view: &View) -> Result<Option<Buffer>, Problem> {
        let (block, place) = match tensor.storage.clone() {
            Storage::None => return Ok(None),
            Storage::Internal(place) => (0, place),
            Storage::External(name) => {
                self.external(tensor, name).map_err(|_| "a tensor is not in the .ptd files")?
            }
        };
        require(view.buffer.len as usize <= place.len(), "a constant runs past the end of its segment")?;
        let file = self
            .data
            .get(usize::from(block).wrapping_sub(2))
            .map_or(self.method.program().bytes(), DataFile::bytes);
        let aligned = view.dtype.is_aligned(file.as_ptr().addr() + place.start);
        let space = if aligned { Space::Constant(block) } else { Space::Misaligned(block) };
        Ok(Some(Buffer { space, offset: place.start as u32, len: view.buffer.len }))
    }

    /// `None` if the exporter gave the tensor no memory.
    #[inline(always)]
    pub fn place(&self, tensor: &Tensor<'a>, view: &View) -> Result<Option<Buffer>, Problem> {
        let len = view.buffer.len;
        match tensor.place {
            _ if len == 0 => Ok(Some(Buffer::NONE)),
            None => self.stored(tensor, view),
            Some((arena, offset)) => {
                let arena =
                    if arena == 1 { self.first_arena[0]..self.first_arena[1] } else { self.arena(arena)? };
                require(
                    offset.saturating_add(len.into()) <= arena.len() as u64,
                    "a tensor lies outside its arena",
                )?;
                require(view.dtype.is_aligned(offset as usize), "a tensor is misaligned in its arena")?;
                Ok(Some(Buffer { space: Space::Arena, offset: arena.start as u32 + offset as u32, len }))
            }
        }
    }

    /// The tensor, and whether the exporter gave it memory.
    #[inline(never)]
    pub fn view(&self, tensor: &Tensor<'a>) -> Result<(View, bool), Problem> {
        let view = dense(tensor)?;
        let buffer = self.place(tensor, &view)?;
        Ok((View { buffer: buffer.unwrap_or(view.buffer), ..view }, buffer.is_some()))
    }

    /// A tensor whose shape is known. Anything else takes a script.
    pub fn tensor(&self, id: Id) -> Result<Tensor<'a>, Problem> {
        match self.method.value(id.into())? {
            pte::Value::Tensor(tensor) if !tensor.is_dynamic => Ok(tensor),
            _ => Err(Problem::Dynamic),
        }
    }

    pub fn text(&self, bytes: &[u8]) -> Buffer {
        let place = self.method.program().place_of(bytes);
        Buffer { space: Space::Constant(0), offset: place.start as u32, len: place.len() as u32 }
    }

    /// Any value but a tensor.
    pub fn plain(&self, value: &pte::Value) -> Value {
        match *value {
            pte::Value::None | pte::Value::Tensor(_) => Value::None,
            pte::Value::Int(value) => Value::Scalar(Scalar::Int(value)),
            pte::Value::Bool(value) => Value::Scalar(Scalar::Bool(value)),
            pte::Value::Double(value) => Value::Scalar(Scalar::Double(value)),
            pte::Value::Text(text) => Value::Text(self.text(text.as_bytes())),
            pte::Value::IntList(list) => Value::List(list.len()),
            pte::Value::DoubleList(list) => Value::List(list.len()),
            pte::Value::BoolList(list) => Value::List(list.len()),
            pte::Value::TensorList(list) => Value::List(list.len()),
        }
    }

    /// Calls `visit` with each mutable buffer: a lifted tensor with planned memory that is no input.
    /// A lifted tensor that the data files lack is refused here, where that can be by its name.
    pub fn each_state_tensor(&self, visit: &mut dyn FnMut(StateTensor)) -> Result<(), LoadError<'a>> {
        for id in (0..self.lifted()?).filter(|&id| {
            !self.method.is_plain_constant(id) && !self.method.inputs().iter().any(|input| input as Id == id)
        }) {
            let pte::Value::Tensor(ref tensor) = self.method.value(id.into())? else { continue };
            if let Storage::External(name) = tensor.storage {
                self.external(tensor, name)?;
            }
            if tensor.place.is_some() {
                let (view, _) = self.view(tensor)?;
                visit(StateTensor {
                    place: view.buffer,
                    initial: self.stored(tensor, &view)?.unwrap_or(Buffer::NONE),
                });
            }
        }
        #[cfg(feature = "ethos-u")]
        self.each_partition(&mut |_, _, state| {
            if state.place.len > 0 {
                visit(state)
            }
        })?;
        Ok(())
    }
}

/// An item of a list: the id of a value, or a value that has none.
pub fn item(list: &pte::Value, index: usize) -> Option<Result<Id, Option<Scalar>>> {
    Some(match list {
        pte::Value::IntList(list) => Ok(nth(*list, index)?.try_into().ok()?),
        pte::Value::TensorList(list) => Id::try_from(nth(*list, index)?).map_err(|_| None),
        pte::Value::DoubleList(list) => Err(Some(Scalar::Double(nth(*list, index)?))),
        pte::Value::BoolList(list) => Err(Some(Scalar::Bool(nth(*list, index)?))),
        _ => return None,
    })
}
