//! The values of a method whose shapes are all known, read straight from its file.

use rushlight_pte::{self as pte, List, Tensor};

use super::MAX_TENSORS;
use super::layout::{Layout, alias, dense, item, lie_alike};
use crate::lower::{Id, Lowered, Problem, Scalar, Value, Values, View, require, reserve};
use crate::{Buffer, Space};

pub struct FileValues<'l, 'a> {
    layout: &'l Layout<'a>,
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
    pub fn new(layout: &'l Layout<'a>) -> Result<Self, Problem> {
        let mut values = Self { layout, instruction: 0, input_places: heapless::Vec::new() };
        for id in layout.method.inputs() {
            let (view, planned) = layout.view(&values.tensor(id as Id)?)?;
            let _ = values.input_places.push(if planned { view.buffer } else { Buffer::NONE });
        }
        Ok(values)
    }

    pub fn tensor(&self, id: Id) -> Result<Tensor<'a>, Problem> {
        match self.layout.method.value(id.into())? {
            pte::Value::Tensor(tensor) if !tensor.is_dynamic => Ok(tensor),
            _ => Err(Problem::Dynamic),
        }
    }

    /// Outputs that the exporter left to the caller follow its arenas. This is where the first `count` end.
    pub fn outputs_end(&self, count: usize) -> Result<usize, Problem> {
        let mut end = self.layout.planned_bytes;
        for id in self.layout.method.outputs().iter().take(count) {
            let (view, planned) = self.layout.view(&self.tensor(id as Id)?)?;
            reserve(&mut end, if planned { 0 } else { view.buffer.len as usize }, Space::Arena)?;
        }
        Ok(end)
    }

    fn view(&self, mut id: Id, mut tensor: Tensor<'a>, written: bool) -> Result<View, Problem> {
        let (method, wanted) = (&self.layout.method, dense(&tensor)?);
        let mut earlier = method.instructions().take(self.instruction + 1).rev();
        loop {
            let (view, planned) = self.layout.view(&tensor)?;
            if tensor.is_dynamic || view.buffer.len != wanted.buffer.len || !lie_alike(&view, &wanted) {
                return Err(Problem::Dynamic);
            }
            if let Some(index) = position(method.inputs(), id) {
                return Ok(wanted.at(Space::Input(index as u8), 0));
            }
            if planned {
                return match self
                    .input_places
                    .iter()
                    .rposition(|input| !written && input.len > 0 && input.contains(&view.buffer))
                {
                    Some(index) => Ok(wanted
                        .at(Space::Input(index as u8), view.buffer.offset - self.input_places[index].offset)),
                    None => Ok(wanted.at(view.buffer.space, view.buffer.offset)),
                };
            }
            match earlier
                .find_map(|instruction| alias(&instruction.ok()?).filter(|ids| ids[0] == id && ids[1] != id))
            {
                Some([_, base]) => (id, tensor) = (base, self.tensor(base)?),
                None => {
                    return Ok(wanted.at(
                        Space::Arena,
                        self.outputs_end(position(method.outputs(), id).ok_or(Problem::Dynamic)?)? as u32,
                    ));
                }
            }
        }
    }
}

impl Values for FileValues<'_, '_> {
    fn get(&self, id: Id) -> Result<Value, Problem> {
        match self.layout.method.value(id.into())? {
            pte::Value::Tensor(tensor) => self.view(id, tensor, false).map(Value::Tensor),
            other => Ok(self.layout.plain(&other)),
        }
    }

    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem> {
        match item(&self.layout.method.value(list.into())?, index).ok_or("a list is too short")? {
            Ok(id) => Ok((id, self.get(id)?)),
            Err(value) => Ok((Id::MAX, value.map_or(Value::None, Value::Scalar))),
        }
    }

    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem> {
        let view = self.view(id, self.tensor(id)?, true)?;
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
