//! The values of a method whose shapes are all known, read straight from its file.

use rushlight_pte::List;

use super::MAX_TENSORS;
use super::layout::{Layout, alias, dense_inline, item, lie_alike};
use crate::lower::{Id, Ints, Lowered, Problem, Scalar, Value, Values, View, require, reserve};
use crate::{Buffer, DType, Space};

pub struct FileValues<'l, 'a> {
    layout: &'l Layout<'a, 'l>,
    /// The one being lowered.
    pub instruction: usize,
    /// Each input, and where the exporter put it, until something is written there. A view of an input is a
    /// tensor at the same place, with no instruction to say so.
    inputs: heapless::Vec<(Id, Buffer), MAX_TENSORS>,
    /// The tensor that was written last, which the next instruction mostly reads.
    latest: Option<(Id, View)>,
}

fn position(list: List<i32>, id: Id) -> Option<usize> {
    list.iter().position(|other| other as Id == id)
}

impl<'l, 'a> FileValues<'l, 'a> {
    pub fn new(layout: &'l Layout<'a, 'l>) -> Self {
        Self { layout, instruction: 0, inputs: heapless::Vec::new(), latest: None }
    }

    /// Comes first. It is apart from `new`, so that this large structure is never moved.
    pub fn find_inputs(&mut self) -> Lowered {
        for id in self.layout.method.inputs() {
            let (view, planned) = self.layout.view(&self.layout.tensor(id as Id)?)?;
            let _ = self.inputs.push((id as Id, if planned { view.buffer } else { Buffer::NONE }));
        }
        Ok(())
    }

    /// Outputs that the exporter left to the caller follow its arenas. This is where the first `count` end.
    pub fn outputs_end(&self, count: usize) -> Result<usize, Problem> {
        let mut end = self.layout.planned_bytes;
        for id in self.layout.method.outputs().iter().take(count) {
            let (view, planned) = self.layout.view(&self.layout.tensor(id as Id)?)?;
            reserve(&mut end, if planned { 0 } else { view.buffer.len as usize }, Space::Arena)?;
        }
        Ok(end)
    }

    /// Most of loading is this, so all that it calls is inlined here.
    #[inline(never)]
    fn view(&self, id: Id, written: bool, otherwise: &Problem) -> Result<View, Problem> {
        let tensor = &self.layout.method.tensor(id)?.ok_or(*otherwise)?;
        let mut view = dense_inline(tensor)?;
        let place = self.layout.place(tensor, &view)?;
        let (space, offset) = match (self.inputs.iter().position(|&(input, _)| input == id), place) {
            _ if tensor.is_dynamic => return Err(Problem::Dynamic),
            (Some(index), _) => (Space::Input(index as u8), 0),
            (None, None) => self.unplanned(id, written)?,
            (None, Some(place)) => {
                let holds = |(_, input): &(Id, Buffer)| !written && input.len > 0 && input.contains(&place);
                match self.inputs.iter().rposition(holds) {
                    Some(index) => (Space::Input(index as u8), place.offset - self.inputs[index].1.offset),
                    None => (place.space, place.offset),
                }
            }
        };
        (view.buffer.space, view.buffer.offset) = (space, offset);
        Ok(view)
    }

    /// A tensor without memory is a view of another, or an output.
    #[inline(never)]
    fn unplanned(&self, id: Id, written: bool) -> Result<(Space, u32), Problem> {
        let (method, mut root) = (&self.layout.method, id);
        let (view, _) = &self.layout.view(&self.layout.tensor(id)?)?;
        for [result, base] in
            method.instructions().take(self.instruction + 1).rev().filter_map(|earlier| alias(&earlier.ok()?))
        {
            if result == root && base != root {
                let tensor = self.layout.tensor(base)?;
                let (other, planned) = self.layout.view(&tensor)?;
                if other.buffer.len != view.buffer.len || !lie_alike(&other, view) {
                    return Err(Problem::Dynamic);
                }
                if planned || position(method.inputs(), base).is_some() {
                    return self
                        .view(base, written, &Problem::Dynamic)
                        .map(|base| (base.buffer.space, base.buffer.offset));
                }
                root = base;
            }
        }
        Ok((
            Space::Arena,
            self.outputs_end(position(method.outputs(), root).ok_or(Problem::Dynamic)?)? as u32,
        ))
    }
}

impl Values for FileValues<'_, '_> {
    fn get(&self, id: Id) -> Result<Value, Problem> {
        const NO_TENSOR: Problem = Problem::Empty;
        match self.tensor(id, &NO_TENSOR) {
            Err(NO_TENSOR) => Ok(self.layout.plain(&self.layout.method.value(id.into())?)),
            result => result.map(Value::Tensor),
        }
    }

    fn int(&self, id: Id) -> Option<i64> {
        self.layout.method.int(id)
    }

    fn ints(&self, list: Id, into: &mut Ints) -> Option<()> {
        let method = &self.layout.method;
        let mut ids = method.int_list(list)?.iter();
        ids.try_for_each(|&id| into.push(method.int(i64::from_le_bytes(id).try_into().ok()?)?).ok())
    }

    fn words(&self, id: Id) -> Option<Buffer> {
        let place = self.layout.method.constant_vector(id, DType::I32 as i8, 4)?;
        Some(Buffer { space: Space::Constant(0), offset: place.start as u32, len: place.len() as u32 })
    }

    fn tensor(&self, id: Id, otherwise: &Problem) -> Result<View, Problem> {
        match &self.latest {
            Some((latest, view)) if *latest == id => Ok(*view),
            _ => self.view(id, false, otherwise),
        }
    }

    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem> {
        match item(&self.layout.method.value(list.into())?, index).ok_or("a list is too short")? {
            Ok(id) => Ok((id, self.get(id)?)),
            Err(value) => Ok((Id::MAX, value.map_or(Value::None, Value::Scalar))),
        }
    }

    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem> {
        let result = self.view(id, true, &Problem::Dynamic);
        if let Ok(view) = &result {
            require(view.shape().iter().eq(shape), "its output's shape does not follow from its inputs")?;
            let spoilt = self.inputs.iter_mut().filter(|(_, input)| input.overlaps(&view.buffer));
            spoilt.for_each(|(_, input)| *input = Buffer::NONE);
            self.latest = Some((id, *view));
        }
        result
    }

    fn assign(&mut self, _: Id, _: Scalar) -> Lowered {
        Err(Problem::Dynamic)
    }
}
