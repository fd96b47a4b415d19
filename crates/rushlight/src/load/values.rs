//! The values of a method whose shapes are all known, read straight from its file.

use rushlight_pte::{self as pte, List, Tensor};

use super::MAX_TENSORS;
use super::layout::{Layout, alias, item, lie_alike};
use crate::lower::{Id, Lowered, Problem, Scalar, Value, Values, View, require, reserve};
use crate::{Buffer, Space};

pub struct FileValues<'l, 'a> {
    layout: &'l Layout<'a, 'l>,
    /// The one being lowered.
    pub instruction: usize,
    /// Where the exporter put each input, until something is written there. A view of an input is a
    /// tensor at the same place, with no instruction to say so.
    input_places: heapless::Vec<Buffer, MAX_TENSORS>,
}

fn position(list: List<i32>, id: Id) -> Option<usize> {
    list.iter().position(|other| other as Id == id)
}

impl<'l, 'a> FileValues<'l, 'a> {
    pub fn new(layout: &'l Layout<'a, 'l>) -> Result<Self, Problem> {
        let mut values = Self { layout, instruction: 0, input_places: heapless::Vec::new() };
        for id in layout.method.inputs() {
            let (view, planned) = layout.view(&layout.tensor(id as Id)?)?;
            let _ = values.input_places.push(if planned { view.buffer } else { Buffer::NONE });
        }
        Ok(values)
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

    #[inline(never)]
    fn view(&self, id: Id, tensor: &Tensor<'a>, written: bool) -> Result<View, Problem> {
        let (mut view, planned) = self.layout.view(tensor)?;
        let place = view.buffer;
        (view.buffer.space, view.buffer.offset) = match position(self.layout.method.inputs(), id) {
            _ if tensor.is_dynamic => return Err(Problem::Dynamic),
            Some(index) => (Space::Input(index as u8), 0),
            None if !planned => self.unplanned(id, &view, written)?,
            None => match self
                .input_places
                .iter()
                .rposition(|input| !written && input.len > 0 && input.contains(&place))
            {
                Some(index) => (Space::Input(index as u8), place.offset - self.input_places[index].offset),
                None => (place.space, place.offset),
            },
        };
        Ok(view)
    }

    /// A tensor without memory is a view of another, or an output.
    #[inline(never)]
    fn unplanned(&self, id: Id, view: &View, written: bool) -> Result<(Space, u32), Problem> {
        let (method, mut root) = (&self.layout.method, id);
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
                        .view(base, &tensor, written)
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
        match self.layout.method.value(id.into())? {
            pte::Value::Tensor(ref tensor) => self.view(id, tensor, false).map(Value::Tensor),
            ref other => Ok(self.layout.plain(other)),
        }
    }

    fn int(&self, id: Id, index: Option<usize>) -> Option<i64> {
        let method = &self.layout.method;
        method.int(match index {
            Some(index) => item(&method.value(id.into()).ok()?, index)?.ok()?.into(),
            None => id.into(),
        })
    }

    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem> {
        match item(&self.layout.method.value(list.into())?, index).ok_or("a list is too short")? {
            Ok(id) => Ok((id, self.get(id)?)),
            Err(value) => Ok((Id::MAX, value.map_or(Value::None, Value::Scalar))),
        }
    }

    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem> {
        let view = self.view(id, &self.layout.tensor(id)?, true)?;
        require(view.shape() == shape, "its output's shape does not follow from its inputs")?;
        self.input_places
            .iter_mut()
            .filter(|input| input.overlaps(&view.buffer))
            .for_each(|input| *input = Buffer::NONE);
        Ok(view)
    }

    fn assign(&mut self, _: Id, _: Scalar) -> Lowered {
        Err(Problem::Dynamic)
    }
}
