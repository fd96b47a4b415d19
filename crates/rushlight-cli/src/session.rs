//! Runs a job on a simulated core, through files that the firmware reads and writes.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rushlight::TensorInfo;
use rushlight::ethosu::Variant;
use tempfile::TempDir;

use crate::cores::Core;
use crate::files::{File, ModelFiles};
use crate::firmware::{Firmware, output_of};
use crate::job::{Calls, Job, Tensor};
use crate::simulator::Machine;

/// What the C API and an interrupt's frame add to the stack of an inference.
const CALLERS_STACK_BYTES: usize = 512;

/// An image, in the folder through which it talks to the host.
pub struct Session {
    pub machine: Machine,
    directory: TempDir,
}

impl Session {
    /// `npu` is the one that the model needs.
    pub fn new(core: &'static Core, firmware: Firmware, npu: Option<Variant>) -> Result<Self> {
        let session = Self { machine: Machine::find(core, npu)?, directory: tempfile::tempdir()? };
        firmware.cargo(core, &["build"], Some(&session.image()))?;
        Ok(session)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn image(&self) -> PathBuf {
        self.file("image.elf")
    }

    /// Boots the image in its folder.
    pub fn command(&self, arguments: &[String]) -> Result<Command> {
        let mut command = self.machine.command("image.elf".as_ref(), arguments)?;
        command.current_dir(self.directory.path()).stdin(Stdio::null());
        Ok(command)
    }

    /// Runs the image until it exits, and gives what it printed.
    pub fn boot(&self, qemu_arguments: &[&str]) -> Result<String> {
        output_of(self.command(&[])?.args(qemu_arguments))
    }

    /// Gives their names.
    pub fn add_data(&self, files: &ModelFiles) -> Result<Vec<String>> {
        let add = |(letter, file): (char, &File)| {
            let name = format!("{letter}.ptd");
            fs::write(self.file(&name), &*file.bytes)?;
            Ok(name)
        };
        ('a'..).zip(&files.data).map(add).collect()
    }

    /// The bytes that the last run took: of arena, for its plan, and of stack.
    pub fn memory(&self) -> Result<[u32; 3]> {
        bytemuck::try_pod_read_unaligned(&fs::read(self.file("memory.bin"))?)
            .ok()
            .context("the firmware did not report its memory")
    }

    pub fn run(&self, job: &Job, qemu_arguments: &[&str]) -> Result<Calls> {
        let mut inputs = (job.calls.len() as u32).to_le_bytes().to_vec();
        for Tensor { info, bytes } in job.calls.iter().flatten() {
            inputs.extend([bytemuck::cast_slice(info.shape()), &**bytes].concat());
        }
        fs::write(self.file("inputs.bin"), inputs)?;
        fs::write(self.file("method.txt"), &job.method)?;
        if job.baked.is_none() {
            fs::write(self.file("model.pte"), &*job.files.program.bytes)?;
            self.add_data(&job.files)?;
        }
        // The firmware has no room for words. If the data is at fault, the host can say how.
        self.boot(qemu_arguments).or_else(|error| job.run_on_host().and(Err(error)))?;
        // A simulated NPU runs on the same stack.
        if let (Some(baked), None) = (&job.baked, job.npu) {
            let (used, stated) = (self.memory()?[2] as usize + CALLERS_STACK_BYTES, baked.stack_bytes());
            ensure!(
                used <= stated,
                "the model takes {used} bytes of stack, and a build would state only {stated}"
            );
        }

        let outputs = fs::read(self.file("outputs.bin"))?;
        let mut rest = &outputs[..];
        let mut next = |bound: &TensorInfo| {
            let info =
                bound.with_shape(&bytemuck::pod_collect_to_vec(rest.split_off(..4 * bound.shape().len())?));
            Some(Tensor { info, bytes: rest.split_off(..info.bytes())?.into() })
        };
        let calls = job.calls.iter().map(|_| job.outputs.iter().map(&mut next).collect());
        calls.collect::<Option<_>>().context("the firmware wrote too little")
    }
}
