//! Asks the Python package for an export. `python/rushlight/__main__.py` describes the exchange.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::dependency::Dependency;
use crate::python;

pub struct Export {
    pub program: Vec<u8>,
    pub summary: Vec<String>,
    pub dependencies: Vec<Dependency>,
    /// Names and contents.
    pub intermediates: Vec<(String, Vec<u8>)>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    Refused { error: String },
    Made { summary: Vec<String>, dependencies: Vec<Dependency>, files: Vec<(String, usize)> },
}

pub fn request(request: &impl Serialize) -> Result<Export> {
    let line = serde_json::to_string(request)? + "\n";
    let mut command = python::command("rushlight")?;
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().with_context(python::missing)?;
    // Held open to the end, since Python stops when it closes.
    let mut requests = child.stdin.take().expect("it is piped");
    // If Python has gone already, its exit status says more than this error would.
    let _ = requests.write_all(line.as_bytes());
    let output = child.wait_with_output()?;

    let stopped = || {
        format!(
            "Python stopped before the export was done ({}); \
             `rushlight doctor` checks its packages, and --verbose shows what it printed",
            output.status
        )
    };
    let mut replies = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Reply>();
    let (summary, dependencies, files) = match replies.next().and_then(Result::ok).with_context(stopped)? {
        Reply::Refused { error } => bail!(error),
        Reply::Made { summary, dependencies, files } => (summary, dependencies, files),
    };
    let mut rest = output.stdout[replies.byte_offset()..].strip_prefix(b"\n").with_context(stopped)?;
    let contents = files.into_iter().map(|(name, length)| Some((name, rest.split_off(..length)?.to_vec())));
    let mut intermediates: Vec<_> = contents.collect::<Option<_>>().with_context(stopped)?;
    let (_, program) = intermediates.remove(0);
    Ok(Export { program, summary, dependencies, intermediates })
}
