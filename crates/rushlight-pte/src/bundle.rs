//! Bundled programs (`.bpte`), which hold a program beside its test cases.

use crate::Error;

const IDENTIFIER: &[u8; 4] = b"BP08";

#[allow(dead_code)]
mod schema {
    use crate::table::{Field, schema, wire_type};

    schema! {
        table BundledProgram { 2 program: [ubyte]; }
    }
}

/// The program inside a bundle. Any other file is returned as it is.
pub fn unbundled(file: &[u8]) -> Result<&[u8], Error> {
    if file.get(4..8) != Some(IDENTIFIER) {
        return Ok(file);
    }
    let bundle = flatbuffers::root::<schema::BundledProgram>(file);
    let program = bundle.map_err(|error| Error::from_verifier(error, file.len()))?.program();
    Ok(program.ok_or(Error::Corrupt("the bundle has no program"))?.bytes())
}
