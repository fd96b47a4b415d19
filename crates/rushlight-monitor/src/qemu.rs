//! Boots an image on QEMU with the stream, or the debugger that reads it, on QEMU's standard I/O.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::firmware::Firmware;
use crate::gdb::Gdb;
use crate::link::Ends;
use crate::rtt;

const PROGRAM: &str = "qemu-system-arm";

/// A running QEMU, which is stopped when this is dropped.
pub struct Qemu(Child);

impl Qemu {
    pub fn boot(
        machine: &str,
        firmware: &Firmware,
        rtt: bool,
        console: Option<&Path>,
    ) -> Result<(Self, Ends)> {
        let control_block = rtt.then(|| firmware.rtt_control_block()).transpose()?;
        let mut command = Command::new(PROGRAM);
        command.args(["-machine", machine, "-display", "none", "-monitor", "none"]);
        // The clock that Zephyr gives its MPS2 and MPS3 boards, so that timings match `west build -t run`.
        command.args(["-icount", "shift=7"]);
        command.arg("-kernel").arg(&firmware.path);
        command.arg("-chardev").arg(console_device(console)).args(["-serial", "chardev:console"]);
        command.args(["-chardev", "stdio,id=link,signal=off"]);
        if rtt {
            command.args(["-S", "-gdb", "chardev:link"]);
        } else {
            command.args(["-serial", "chardev:link"]);
        }
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {PROGRAM}; is it installed?"))?;

        let (output, input) = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
        let ends = match control_block {
            Some(address) => rtt::over(Gdb::new(output, input), address),
            None => (Box::new(output) as _, Box::new(input) as _),
        };
        Ok((Self(child), ends))
    }

    /// Waits for a QEMU that has closed its output, and reports its failure.
    pub fn wait(&mut self) -> Result<()> {
        let status = self.0.wait()?;
        ensure!(status.success(), "{PROGRAM} failed ({status})");
        Ok(())
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn console_device(file: Option<&Path>) -> String {
    match file {
        // In a QEMU option, a doubled comma is a literal one.
        Some(path) => format!("file,id=console,append=on,path={}", path.to_string_lossy().replace(',', ",,")),
        None => "null,id=console".into(),
    }
}
