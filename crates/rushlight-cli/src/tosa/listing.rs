//! What `rushlight inspect` says of TOSA delegates.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result};
use rushlight_pte::{Instruction, Method};
use rushlight_tosa::{BACKEND, Graph, Op};
use serde::Serialize;

#[derive(Serialize)]
pub struct Listing {
    instruction: usize,
    version: String,
    bytes: usize,
    types: BTreeSet<&'static str>,
    /// Without the constants.
    operators: BTreeMap<&'static str, usize>,
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { instruction, version, bytes, types, operators } = self;
        write!(
            f,
            "TOSA {version} graph at instruction {instruction}: {bytes} bytes, in {}",
            Vec::from_iter(types.clone()).join(", ")
        )?;
        operators.iter().try_for_each(|(name, count)| write!(f, "\n    {name:<50} {count:>5}"))
    }
}

pub fn of(method: &Method) -> Result<Vec<Listing>> {
    let mut listings = Vec::new();
    for (instruction, each) in method.instructions().enumerate() {
        if let Instruction::Delegate { delegate, .. } = each?
            && delegate.backend == BACKEND
        {
            let graph = Graph::parse(delegate.payload)
                .with_context(|| format!("the TOSA delegate (instruction {instruction}) cannot be read"))?;
            let mut operators = BTreeMap::new();
            for operator in
                graph.operators().filter(|operator| !matches!(operator.op, Op::Const | Op::ConstShape))
            {
                *operators.entry(operator.name).or_default() += 1;
            }
            let (version, types) =
                (graph.version().to_string(), graph.tensors().map(|tensor| tensor.element_name).collect());
            listings.push(Listing { instruction, version, bytes: delegate.payload.len(), types, operators });
        }
    }
    Ok(listings)
}
