//! A file's main block: its operators, and the tensors and shapes that they name.

use core::fmt;

use flatbuffers::ForwardsUOffset;
use rushlight_pte::List;
use rushlight_pte::table::nth;

use crate::{Attributes, Dialect, Op, Type, VERSIONS, Version, schema};

pub type Names<'a> = List<'a, ForwardsUOffset<&'a str>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not a TOSA graph: bytes 4 to 7 of one are \"TOSA\"")]
    NotAGraph,
    #[error("the graph is TOSA {0}, and Rushlight reads {Readable}; export the model again")]
    Version(Version),
    #[error(transparent)]
    Format(#[from] rushlight_pte::Error),
}

struct Readable;

impl fmt::Display for Readable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut versions = VERSIONS.iter().zip(core::iter::once("").chain(core::iter::repeat(" and ")));
        versions.try_for_each(|(dialect, before)| write!(f, "{before}{}", dialect.version))
    }
}

pub fn is_graph(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(schema::IDENTIFIER)
}

#[derive(Clone, Copy)]
pub struct Graph<'a> {
    dialect: &'static Dialect,
    block: schema::TosaBasicBlock<'a>,
}

#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    pub name: &'a str,
    pub shape: List<'a, i32>,
    pub element: Type,
    pub element_name: &'static str,
    /// A constant's elements, and perhaps some padding.
    pub data: &'a [u8],
}

/// A constant list of integers.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub name: &'a str,
    values: &'a [[u8; 8]],
}

#[derive(Clone, Copy)]
pub struct Operator<'a> {
    pub name: &'static str,
    pub op: Op,
    pub inputs: Names<'a>,
    pub outputs: Names<'a>,
    dialect: &'static Dialect,
    table: schema::TosaOperator<'a>,
}

const UNKNOWN: &str = "UNKNOWN";

impl<'a> Graph<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        is_graph(bytes).then_some(()).ok_or(Error::NotAGraph)?;
        let corrupt = |error| rushlight_pte::Error::from_verifier(error, bytes.len());
        let header = flatbuffers::root::<schema::header::TosaGraph>(bytes).map_err(corrupt)?.version();
        let [major, minor] = [header.and_then(|its| its._major()), header.and_then(|its| its._minor())];
        let version = Version { major: major.unwrap_or(-1), minor: minor.unwrap_or(-1) };
        let dialect =
            VERSIONS.iter().find(|dialect| dialect.version == version).ok_or(Error::Version(version))?;
        let regions = flatbuffers::root::<schema::TosaGraph>(bytes).map_err(corrupt)?.regions();
        let block = regions.and_then(|regions| regions.iter().next()?.blocks()?.iter().next());
        Ok(Self { dialect, block: block.ok_or(rushlight_pte::Error::Corrupt("its graph has no block"))? })
    }

    pub fn version(&self) -> Version {
        self.dialect.version
    }

    pub fn inputs(&self) -> Names<'a> {
        self.block.inputs().unwrap_or_default()
    }

    pub fn outputs(&self) -> Names<'a> {
        self.block.outputs().unwrap_or_default()
    }

    /// How many operators, tensors and shapes it has.
    pub fn counts(&self) -> [usize; 3] {
        let block = &self.block;
        [
            block.operators().unwrap_or_default().len(),
            block.tensors().unwrap_or_default().len(),
            block.shapes().unwrap_or_default().len(),
        ]
    }

    #[inline(never)]
    pub fn operator(&self, index: usize) -> Option<Operator<'a>> {
        let table = nth(self.block.operators()?, index)?;
        let (name, op) = self.dialect.operator(table.op().unwrap_or(0)).unwrap_or((UNKNOWN, Op::Other));
        let [inputs, outputs] = [table.inputs(), table.outputs()].map(Option::unwrap_or_default);
        Some(Operator { name, op, inputs, outputs, dialect: self.dialect, table })
    }

    pub fn operators(&self) -> impl Iterator<Item = Operator<'a>> + use<'a> {
        let graph = *self;
        (0..).map_while(move |index| graph.operator(index))
    }

    #[inline(never)]
    pub fn tensor(&self, index: usize) -> Option<Tensor<'a>> {
        let table = nth(self.block.tensors()?, index)?;
        let (element_name, element) =
            self.dialect.element(table.r#type().unwrap_or(0)).unwrap_or((UNKNOWN, Type::Other));
        let (name, shape) = (table.name().unwrap_or_default(), table.shape().unwrap_or_default());
        Some(Tensor { name, shape, element, element_name, data: table.data().unwrap_or_default().bytes() })
    }

    pub fn tensors(&self) -> impl Iterator<Item = Tensor<'a>> + use<'a> {
        let graph = *self;
        (0..).map_while(move |index| graph.tensor(index))
    }

    pub fn shape(&self, index: usize) -> Option<Shape<'a>> {
        let table = nth(self.block.shapes()?, index)?;
        let values = table.data().unwrap_or_default().bytes().as_chunks().0;
        Some(Shape {
            name: table.name().unwrap_or_default(),
            values: values.get(..table.rank().unwrap_or(0) as usize).unwrap_or(values),
        })
    }
}

impl Tensor<'_> {
    /// An element of an integer constant.
    #[inline(never)]
    pub fn integer(&self, index: usize) -> Option<i64> {
        let bits = self.element.bits();
        let first = index.checked_mul(bits)?;
        let bytes = self.data.get(first / 8..)?.get(..bits.div_ceil(8))?;
        let raw = bytes.iter().rfold(0, |raw, &byte| raw << 8 | i64::from(byte)) >> (first % 8);
        Some(raw << (64 - bits) >> (64 - bits))
    }
}

impl<'a> Shape<'a> {
    pub fn values(&self) -> impl ExactSizeIterator<Item = i64> + use<'a> {
        self.values.iter().copied().map(i64::from_le_bytes)
    }
}

impl<'a> Operator<'a> {
    #[inline(never)]
    pub fn attributes(&self) -> Attributes<'a> {
        Attributes::new(self.table.attribute())
    }

    /// Whether a pooling's last three operands are its kernel, stride and padding, in place of attributes.
    pub fn has_window_operands(&self) -> bool {
        (self.dialect.has_window_operands)(self.name)
    }
}
