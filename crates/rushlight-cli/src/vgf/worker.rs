//! The process that has the SDK loaded. `python/rushlight/vgf_worker.py` describes the exchange.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Stdio};

use anyhow::{Context, Result, anyhow};
use object::{Object, ObjectSymbol};
use serde_json::{Value, json};

use super::contents::Contents;
use super::sdk::{REMEDY, Sdk};
use crate::sources;

/// How many of the last lines that the SDK printed go into an error.
const LOG_LINES: usize = 8;

pub struct Worker {
    child: Child,
    log: File,
}

/// Where the tensor layer has `glslang_initialize_process`, counted from the one symbol that it must export.
fn compiler_offset(sdk: &Sdk) -> Result<i64> {
    let cache = object::ReadCache::new(fs::File::open(sdk.tensor_layer())?);
    let library = object::File::parse(&cache)?;
    let address = |name| {
        let symbol = library.symbol_by_name(name).with_context(|| format!("it has no symbol {name}"))?;
        anyhow::Ok(symbol.address() as i64)
    };
    Ok(address("glslang_initialize_process")? - address("vkGetInstanceProcAddr")?)
}

impl Worker {
    pub fn start(sdk: &Sdk) -> Result<Self> {
        let damaged = || format!("Arm's ML SDK is damaged; {REMEDY}");
        let log = tempfile::tempfile().context("cannot write a temporary file")?;
        let mut python = sdk.python()?;
        python.arg(sources::PYTHON.folder()?.join("python/rushlight/vgf_worker.py"));
        python.arg(sdk.tensor_layer()).arg(compiler_offset(sdk).with_context(damaged)?.to_string());
        python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        Ok(Self { child: python.spawn().with_context(damaged)?, log })
    }

    pub fn open_device(&mut self) -> Result<()> {
        self.ask(json!({ "do": "open" }), &[], &mut [])
    }

    /// Graphs are numbered from zero, in the order that they are loaded.
    pub fn load(&mut self, payload: &[u8], contents: &Contents) -> Result<()> {
        let Contents { inputs, outputs, .. } = contents;
        let request = json!({ "do": "load", "bytes": payload.len(), "inputs": inputs, "outputs": outputs });
        self.ask(request, payload, &mut [])
    }

    /// The tensors lie one after another.
    pub fn run(&mut self, graph: usize, inputs: &[u8], outputs: &mut [u8]) -> Result<()> {
        self.ask(json!({ "do": "run", "graph": graph }), inputs, outputs)
    }

    fn ask(&mut self, request: Value, data: &[u8], reply: &mut [u8]) -> Result<()> {
        let mut exchange = || {
            let pipes = self.child.stdin.as_mut().zip(self.child.stdout.as_mut());
            let (requests, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            requests.write_all(format!("{request}\n").as_bytes())?;
            requests.write_all(data)?;
            replies.read_exact(&mut [0])?;
            replies.read_exact(reply)
        };
        exchange().or_else(|_: io::Error| Err(self.last_words()?))
    }

    fn last_words(&mut self) -> Result<anyhow::Error> {
        let (status, mut log) = (self.child.wait()?, Vec::new());
        self.log.rewind()?;
        self.log.read_to_end(&mut log)?;
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LOG_LINES)..].iter().map(|line| format!("\n  {line}"));
        Ok(anyhow!("Arm's ML SDK stopped ({status}){}", last.collect::<String>()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.child.wait();
    }
}
