//! Makes an image, and holds it against a firmware as the device will.

use anyhow::{Context, Result};
use rushlight::Program;
use rushlight::load::Loader;
use rushlight_bake::{AlignedBytes, Baked, Compiled, Options, interface_tensors};
use rushlight_pte::Instruction;
use rushlight_spec::CompileSpec;
use rushlight_update::{Firmware, Inner, Kind, Manifest};

use crate::files::{Extensions, ModelFiles};

pub fn manifest(firmware: &rushlight_monitor::Firmware) -> Result<Manifest<'_>> {
    let manifest = firmware.constant(Manifest::SYMBOL).and_then(Manifest::read);
    manifest
        .with_context(|| format!("{} was built without CONFIG_EXECUTORCH_UPDATE", firmware.path.display()))
}

fn compiled(loader: &Loader, program: &Program) -> Result<Compiled> {
    let Some(npu) = crate::partitions::npu(program, loader.data) else { return Ok(Compiled::default()) };
    let mode = |instruction| {
        let Ok(Instruction::Delegate { delegate, .. }) = instruction else { return None };
        match CompileSpec::of_delegate(delegate.backend, delegate.compile_specs()) {
            Ok(CompileSpec::EthosU(spec)) => Some(spec.memory_mode.into()),
            _ => None,
        }
    };
    let memory_mode = program.methods().flat_map(|method| method.instructions()).find_map(mode);
    Ok(Compiled {
        npu: npu.to_string(),
        memory_mode: memory_mode.context("its compile spec has no memory mode")?,
    })
}

/// The baked model, and its image without the header.
pub fn body(files: &ModelFiles, options: Options) -> Result<(Baked, Vec<u8>)> {
    files.with(&Extensions::default(), |loader, program| {
        crate::vgf::refuse_for_firmware(loader, program)?;
        let baked = rushlight_bake::bake(loader, program, options)?;
        let body = baked.update_body(&compiled(loader, program)?)?;
        Ok((baked, body))
    })
}

/// For a device that runs version `running`. Gives the bytes of arena that the image needs.
pub fn check(manifest: &Manifest, image: &[u8], running: u32) -> Result<usize> {
    const NEWER: &str = "the firmware was built by a later Rushlight; use that one";
    let kinds: Option<Vec<_>> = manifest.kinds.lines().map(|name| Kind::named(name, Inner::None)).collect();
    let (inputs, outputs) = &interface_tensors(manifest.interface).context(NEWER)?;
    let firmware = Firmware { manifest: *manifest, kinds: &kinds.context(NEWER)?, inputs, outputs };
    Ok(firmware
        .check(&AlignedBytes::from(image), running)
        .context("the firmware would refuse the model")?
        .arena_bytes)
}
