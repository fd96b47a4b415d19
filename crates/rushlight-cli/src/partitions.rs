//! What `rushlight inspect` says of Ethos-U delegates.

use std::fmt;

use anyhow::{Result, anyhow, ensure};
use rushlight::ethosu::Variant;
use rushlight::ethosu::payload::{BACKEND, Payload};
use rushlight::load::npu_payload;
use rushlight::{DataFile, Program};
use rushlight_pte::{Instruction, Method};
use serde::Serialize;

/// One call of the delegate.
#[derive(Serialize)]
pub struct Partition {
    instruction: usize,
    command_bytes: usize,
    weight_bytes: usize,
    scratch_bytes: u32,
    fast_scratch_bytes: usize,
    state_bytes: u32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { instruction, command_bytes, weight_bytes, scratch_bytes, fast_scratch_bytes, state_bytes } =
            self;
        write!(
            f,
            "NPU job at instruction {instruction}: bytes of commands {command_bytes}, weights {weight_bytes}, \
             scratch {scratch_bytes}, fast scratch {fast_scratch_bytes}, state {state_bytes}"
        )
    }
}

fn refusal(instruction: usize, error: impl fmt::Display) -> anyhow::Error {
    anyhow!("the Ethos-U delegate (instruction {instruction}) cannot be read: {error}")
}

fn payloads<'a>(method: &Method<'a>, data: &[DataFile<'a>]) -> Result<Vec<(usize, Payload<'a>)>> {
    let mut payloads = Vec::new();
    for (index, instruction) in method.instructions().enumerate() {
        if let Instruction::Delegate { delegate, .. } = instruction?
            && delegate.backend == BACKEND
        {
            payloads.push((index, npu_payload(&delegate, data).map_err(|error| refusal(index, error))?));
        }
    }
    Ok(payloads)
}

pub fn of<'a>(method: &Method<'a>, data: &[DataFile<'a>]) -> Result<Vec<Partition>> {
    let describe = |(instruction, payload): (usize, Payload)| {
        Ok(Partition {
            instruction,
            command_bytes: payload.stream().map_err(|error| refusal(instruction, error))?.commands.len(),
            weight_bytes: payload.weights.len(),
            scratch_bytes: payload.scratch_bytes,
            fast_scratch_bytes: payload.check().map_err(|error| refusal(instruction, error))?,
            state_bytes: payload.state_bytes,
        })
    };
    payloads(method, data)?.into_iter().map(describe).collect()
}

/// Lists even a stream that would be refused, as far as it can be read.
pub fn list_commands<'a>(
    program: &Program<'a>,
    data: &[DataFile<'a>],
    out: &mut impl std::io::Write,
) -> Result<()> {
    let has_delegate =
        program.methods().any(|method| method.needs().backends().any(|backend| backend == BACKEND));
    ensure!(has_delegate, "it has no Ethos-U delegate, and so no command stream");
    for method in program.methods() {
        for (instruction, payload) in payloads(&method, data)? {
            let stream = payload.stream().map_err(|error| refusal(instruction, error))?;
            writeln!(out, "Method {:?}, instruction {instruction}, for {}", method.name(), stream.variant)?;
            for command in stream.listing() {
                writeln!(out, "{}", command.map_err(|error| refusal(instruction, error))?)?;
            }
        }
    }
    Ok(())
}

/// The NPU that the first Ethos-U delegate was compiled for. One that cannot be read is refused elsewhere.
pub fn npu(program: &Program, data: &[DataFile]) -> Option<Variant> {
    program.methods().find_map(|method| Some(payloads(&method, data).ok()?.first()?.1.stream().ok()?.variant))
}
