//! The executor's side of a VGF delegate: it checks the tensors, and takes them to the SDK and back.

use std::sync::Mutex;

use anyhow::{Result, anyhow, ensure};
use rushlight::Invocation;

use super::contents::Contents;
use super::sdk::{REMEDY, Sdk};
use super::worker::Worker;

/// Compiling a graph takes far longer than running it, so each is kept for as long as the process lives.
struct Loaded {
    sdk: Sdk,
    worker: Worker,
    graphs: Vec<(Vec<u8>, Contents)>,
}

static LOADED: Mutex<Option<Loaded>> = Mutex::new(None);

pub extern "C" fn run(call: &mut Invocation) -> i32 {
    let mut kept = LOADED.lock().expect("a panic here aborts");
    // After a failure, the next call starts afresh.
    let result = kept.take().map_or_else(Loaded::new, Ok).and_then(|mut loaded| {
        loaded.run(call)?;
        *kept = Some(loaded);
        Ok(())
    });
    call.status(result.map_err(|error| (&*format!("the VGF delegate cannot run: {error:#}").leak()).into()))
}

impl Loaded {
    fn new() -> Result<Self> {
        let sdk = Sdk::find().map_err(|error| anyhow!("{error}; {REMEDY}"))?;
        Ok(Self { worker: Worker::start(&sdk)?, sdk, graphs: Vec::new() })
    }

    fn run(&mut self, call: &mut Invocation) -> Result<()> {
        let payload = call.payload();
        let known = self.graphs.iter().position(|(other, _)| other == payload);
        let graph = known.unwrap_or(self.graphs.len());
        if known.is_none() {
            self.graphs.push((payload.into(), Contents::read(&self.sdk, payload)?));
        }
        let contents = &self.graphs[graph].1;
        check(call, contents)?;
        if known.is_none() {
            self.worker.load(payload, contents)?;
        }

        let (mut inputs, results) = (Vec::new(), contents.inputs.len()..call.count());
        for index in 0..results.start {
            inputs.extend_from_slice(call.tensors([index], [])?.0[0]);
        }
        let sizes = results.clone().map(|index| Ok(call.info(index)?.bytes())).collect::<Result<Vec<_>>>()?;
        let mut outputs = vec![0; sizes.iter().sum()];
        self.worker.run(graph, &inputs, &mut outputs)?;
        let mut start = 0;
        for (index, size) in results.zip(sizes) {
            call.tensors([], [index])?.1[0][..size].copy_from_slice(&outputs[start..][..size]);
            start += size;
        }
        Ok(())
    }
}

/// The graph takes each tensor as it lies in memory, and may add or drop dimensions of one.
fn check(call: &Invocation, Contents { inputs, outputs, .. }: &Contents) -> Result<()> {
    ensure!(
        call.count() == inputs.len() + outputs.len(),
        "its graph has {} input(s) and {} output(s), and the program gives it {} tensor(s)",
        inputs.len(),
        outputs.len(),
        call.count()
    );
    for (index, port) in inputs.iter().chain(outputs).enumerate() {
        let info = call.info(index)?;
        let shape: Vec<_> =
            info.dim_order().iter().map(|&dim| i64::from(info.shape()[usize::from(dim)])).collect();
        let is_real = |size: &&i64| **size != 1;
        ensure!(
            port.dtype == Some(info.dtype.name())
                && port.shape.iter().filter(is_real).eq(shape.iter().filter(is_real)),
            "tensor {index} of its graph is {port}, and the program gives it {} {shape:?}",
            info.dtype
        );
    }
    Ok(())
}
