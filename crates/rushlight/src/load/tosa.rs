//! Lowers a script's TOSA delegates when it is loaded. That needs the heap, which a running model must not.

use rushlight_pte::Instruction;

use super::LoadError;
use super::layout::Layout;
use super::steps::Builder;
use crate::Space;
use crate::lower::{Arguments, Id, Lowered, Operators, Problem, Scalar, Value, Values, View};
use crate::script::Range;

/// Enough of a method's values to count steps, before its tensors all have their places.
pub struct Unplaced<'l, 'a>(pub &'l Layout<'a, 'l>);

impl Values for Unplaced<'_, '_> {
    fn get(&self, id: Id) -> Result<Value, Problem> {
        self.view(id).map(Value::Tensor)
    }

    fn item(&self, _: Id, _: usize) -> Result<(Id, Value), Problem> {
        Err(Problem::Dynamic)
    }

    fn resize(&mut self, id: Id, _: &[usize]) -> Result<View, Problem> {
        self.view(id)
    }

    fn assign(&mut self, _: Id, _: Scalar) -> Lowered {
        Err(Problem::Dynamic)
    }
}

impl Unplaced<'_, '_> {
    fn view(&self, id: Id) -> Result<View, Problem> {
        let tensor = self.0.tensor(id).or(Err("one of its arguments is not a tensor of a fixed shape"))?;
        let (mut view, is_placed) = self.0.view(&tensor)?;
        if !is_placed {
            view.buffer.space = Space::Output(id as u8);
        }
        Ok(view)
    }
}

impl Builder<'_> {
    /// Tells `lowered` of each delegate's instruction and its steps.
    pub fn lower_delegates<'a>(
        &mut self,
        (layout, operators): (&Layout<'a, '_>, &Operators<'a>),
        (values, temporaries): (&mut dyn Values, usize),
        lowered: &mut dyn FnMut(usize, Range),
    ) -> Result<(), LoadError<'a>> {
        for (index, instruction) in layout.method.instructions().enumerate() {
            let Instruction::Delegate { delegate, arguments } = instruction? else { continue };
            let Some(lower) = operators.tosa_for(delegate.backend) else { continue };
            let (first, ids, constants) =
                (self.step_count, arguments.bytes().as_chunks().0, &layout.constants());
            self.lower_tosa(
                lower,
                (index, layout.text(delegate.payload)),
                Arguments { values, ids, constants },
                temporaries,
            )?;
            lowered(index, [first as u32, self.step_count as u32]);
        }
        Ok(())
    }
}
