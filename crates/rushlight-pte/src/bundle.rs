//! Bundled programs (`.bpte`), which hold a program beside its test cases.

use crate::schema::bundle::{self as schema, IDENTIFIER, ValueUnion};
use crate::{Error, List};

#[derive(Clone, Copy)]
pub struct Bundle<'a> {
    pub program: &'a [u8],
    root: schema::BundledProgram<'a>,
}

/// The test cases of one method.
pub struct Suite<'a>(schema::BundledMethodTestSuite<'a>);

pub struct TestCase<'a>(schema::BundledMethodTestCase<'a>);

/// A value of a test case.
pub enum Bundled<'a> {
    Tensor { scalar_type: i8, sizes: List<'a, i32>, dim_order: &'a [u8], data: &'a [u8] },
    Int(i64),
    Bool(bool),
    Double(f64),
    Unknown,
}

impl<'a> Bundle<'a> {
    /// `None` for any other kind of file.
    pub fn parse(file: &'a [u8]) -> Result<Option<Self>, Error> {
        if file.get(4..8) != Some(IDENTIFIER) {
            return Ok(None);
        }
        let root = flatbuffers::root::<schema::BundledProgram>(file);
        let root = root.map_err(|error| Error::from_verifier(error, file.len()))?;
        let program = root.program().ok_or(Error::Corrupt("the bundle has no program"))?.bytes();
        Ok(Some(Self { program, root }))
    }

    pub fn suites(&self) -> impl Iterator<Item = Suite<'a>> + use<'a> {
        self.root.method_test_suites().into_iter().flatten().map(Suite)
    }
}

impl<'a> Suite<'a> {
    pub fn method(&self) -> &'a str {
        self.0.method_name().unwrap_or_default()
    }

    pub fn cases(&self) -> impl Iterator<Item = TestCase<'a>> + use<'a> {
        self.0.test_cases().into_iter().flatten().map(TestCase)
    }
}

impl<'a> TestCase<'a> {
    pub fn inputs(&self) -> impl Iterator<Item = Bundled<'a>> + use<'a> {
        self.0.inputs().into_iter().flatten().map(Bundled::of)
    }

    pub fn expected(&self) -> impl Iterator<Item = Bundled<'a>> + use<'a> {
        self.0.expected_outputs().into_iter().flatten().map(Bundled::of)
    }
}

impl<'a> Bundled<'a> {
    fn of(value: schema::Value<'a>) -> Self {
        match value.val() {
            Some(ValueUnion::Tensor(tensor)) => Self::Tensor {
                scalar_type: tensor.scalar_type().unwrap_or(0),
                sizes: tensor.sizes().unwrap_or_default(),
                dim_order: tensor.dim_order().unwrap_or_default().bytes(),
                data: tensor.data().unwrap_or_default().bytes(),
            },
            Some(ValueUnion::Int(value)) => Self::Int(value.int_val().unwrap_or(0)),
            Some(ValueUnion::Bool(value)) => Self::Bool(value.bool_val().unwrap_or(false)),
            Some(ValueUnion::Double(value)) => Self::Double(value.double_val().unwrap_or(0.0)),
            None => Self::Unknown,
        }
    }
}

/// The program inside a bundle. Any other file is returned as it is.
pub fn unbundled(file: &[u8]) -> Result<&[u8], Error> {
    Ok(Bundle::parse(file)?.map_or(file, |bundle| bundle.program))
}
