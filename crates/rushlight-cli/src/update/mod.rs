//! `rushlight sign` and `rushlight upload`.

mod image;
mod keys;
mod provision;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rushlight_monitor::{Firmware, LinkArgs, Receiver};
use rushlight_update::{Header, Refusal};

pub use self::image::{body, check};
pub use self::provision::Provision;
use crate::files::FileArgs;
use crate::live::options;

#[derive(clap::Args)]
pub struct SignArgs {
    #[command(flatten)]
    files: FileArgs,
    /// The firmware that is to run it
    #[arg(long, value_name = "FILE")]
    elf: PathBuf,
    /// Your Ed25519 private key, in PEM
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The model's number. A device takes only a higher one than it has.
    #[arg(long, value_name = "N")]
    model_version: u32,
    /// The signed model, such as model.slot
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct UploadArgs {
    /// A .pte, .bpte or .tosa file, or one from `rushlight sign`
    model: PathBuf,
    /// A .ptd file with some of its tensors
    #[arg(long, value_name = "FILE", requires = "key")]
    data: Vec<PathBuf>,
    /// Your Ed25519 private key, in PEM, for a model that is not signed yet
    #[arg(long, value_name = "FILE", requires = "model_version")]
    key: Option<PathBuf>,
    /// Its number. A device takes only a higher one than it has.
    #[arg(long, value_name = "N", requires = "key")]
    model_version: Option<u32>,
    #[command(flatten)]
    link: LinkArgs,
}

pub fn sign(args: SignArgs) -> Result<()> {
    let (key, firmware) = (keys::private(&args.key)?, Firmware::read(&args.elf)?);
    let manifest = image::manifest(&firmware)?;
    let (_, body) = body(&args.files.read()?, options(manifest.isa, manifest.is_small, manifest.int8_io)?)?;
    let signed = rushlight_update::sign(&body, args.model_version, &key);
    let arena_bytes = check(&manifest, &signed, manifest.version)?;
    crate::paths::write_whole(&args.output, &signed)?;
    println!(
        "Version {}: {} of the slot's {} bytes, and {arena_bytes} of the arena's {}",
        args.model_version,
        signed.len(),
        manifest.slot_bytes,
        manifest.arena_bytes
    );
    Ok(())
}

pub fn upload(UploadArgs { model, data, key, model_version, link }: UploadArgs) -> Result<()> {
    let bytes = fs::read(&model).with_context(|| format!("cannot read {}", model.display()))?;
    let is_signed = Header::read(&bytes).err() != Some(Refusal::NotAnImage);
    ensure!(is_signed || key.is_some(), "{} is not signed; give --key and --model-version", model.display());
    ensure!(!is_signed || key.is_none(), "{} is signed already; leave out --key", model.display());
    let key = key.map(|path| keys::private(&path)).transpose()?;

    let mut board = Receiver::connect(&link)?;
    let running = board.running;
    let signed = match key.zip(model_version) {
        Some((key, version)) => {
            let options = options(&board.greeting.kernels, running.is_small, running.int8_io)?;
            rushlight_update::sign(
                &body(&FileArgs { model: Some(model), data }.read()?, options)?.1,
                version,
                &key,
            )
        }
        None => bytes,
    };
    let header = Header::read(&signed)?;
    ensure!(
        header.bytes as usize == signed.len(),
        "the file has {} bytes, and was signed with {}",
        signed.len(),
        header.bytes
    );
    if let Some(firmware) = link.firmware()? {
        check(&image::manifest(&firmware)?, &signed, running.version)?;
    }
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let progress = ProgressBar::new(signed.len() as u64).with_style(style);
    let sent = board.upload(&signed, &mut |done| progress.set_position(done as u64));
    progress.finish_and_clear();
    println!(
        "Sent {} of {} bytes. The board runs version {} in place of {}.",
        sent?,
        signed.len(),
        header.version,
        running.version
    );
    Ok(())
}
