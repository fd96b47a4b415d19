//! What `rushlight inspect` says of VGF delegates.

use std::fmt;

use anyhow::{Context, Result};
use rushlight_pte::{Instruction, Method};
use serde::Serialize;

use super::BACKEND;
use super::contents::Contents;
use super::sdk::{REMEDY, Sdk};

/// One call of the delegate.
#[derive(Serialize)]
pub struct Listing {
    instruction: usize,
    bytes: usize,
    /// `None` without the SDK.
    contents: Option<Contents>,
}

pub fn of(method: &Method) -> Result<Vec<Listing>> {
    let mut listings = Vec::new();
    for (instruction, each) in method.instructions().enumerate() {
        if let Instruction::Delegate { delegate, .. } = each?
            && delegate.backend == BACKEND
        {
            let contents = Sdk::find().ok().map(|sdk| Contents::with_operators(&sdk, delegate.payload));
            let contents = contents
                .transpose()
                .with_context(|| format!("the VGF delegate (instruction {instruction})"))?;
            listings.push(Listing { instruction, bytes: delegate.payload.len(), contents });
        }
    }
    Ok(listings)
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "VGF file at instruction {}: {} bytes", self.instruction, self.bytes)?;
        let Some(contents) = &self.contents else { return write!(f, "; to list its contents, {REMEDY}") };
        write!(f, ", version {}, {} constant(s)", contents.version, contents.constants)?;
        for (role, ports) in [("input", &contents.inputs), ("output", &contents.outputs)] {
            ports
                .iter()
                .enumerate()
                .try_for_each(|(index, port)| write!(f, "\n    {role} {index}: {port}"))?;
        }
        for segment in &contents.segments {
            write!(f, "\n    {} {:?}", segment.kind, segment.name)?;
            segment
                .operators
                .iter()
                .try_for_each(|(name, count)| write!(f, "\n      {name:<48} {count:>5}"))?;
        }
        Ok(())
    }
}
