//! Other dtypes to float.

use crate::operation::{cast_mut, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Byte,
    SignedByte,
    Short,
    Int,
    Long,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToFloat {
    pub elements: usize,
    pub from: Number,
}

fn convert<const BYTES: usize>(io: Io, value: impl Fn([u8; BYTES]) -> f32) -> Done {
    let values = io.reads[0].as_chunks().0;
    cast_mut::<f32>(io.write)?.iter_mut().zip(values).for_each(|(out, &bytes)| *out = value(bytes));
    Some(())
}

impl Operation for ToFloat {
    fn rows(&self) -> usize {
        self.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let bytes = match self.from {
            Number::Byte | Number::SignedByte => 1,
            Number::Short => 2,
            Number::Int => 4,
            Number::Long | Number::Double => 8,
        };
        Footprint::new([span(&rows, bytes)], span(&rows, 4))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        match self.from {
            Number::Byte => convert(io, |bytes| u8::from_le_bytes(bytes).into()),
            Number::SignedByte => convert(io, |bytes| i8::from_le_bytes(bytes).into()),
            Number::Short => convert(io, |bytes| i16::from_le_bytes(bytes).into()),
            Number::Int => convert(io, |bytes| i32::from_le_bytes(bytes) as f32),
            Number::Long => convert(io, |bytes| i64::from_le_bytes(bytes) as f32),
            Number::Double => convert(io, |bytes| f64::from_le_bytes(bytes) as f32),
        }
    }
}
