//! `rushlight operators`: lists them, or selects those of an image that loads its models.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rushlight::DType;
use rushlight::load::NpuChoice;
use rushlight::lower::{Group, Operators};
use rushlight_bake::{Selection, selection_source};

use crate::files::{Extensions, FileArgs};
use crate::npu::NpuFlags;

#[derive(clap::Args)]
pub struct Args {
    /// Select a group of operators, such as int8
    #[arg(long, value_parser = group)]
    group: Vec<Group>,
    /// Select the TOSA delegate
    #[arg(long)]
    tosa: bool,
    /// Select a dtype for those groups to take, such as float16
    #[arg(long, value_parser = dtype)]
    dtype: Vec<DType>,
    /// Select all that a .pte file needs
    #[arg(long, value_name = "FILE")]
    model: Vec<PathBuf>,
    /// A .ptd file with some of those models' tensors
    #[arg(long, value_name = "FILE")]
    data: Vec<PathBuf>,
    #[command(flatten)]
    extensions: Extensions,
    #[command(flatten)]
    npu: NpuFlags,
    /// Write the selection as a Rust expression of type Operators
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn name(group: Group) -> String {
    format!("{group:?}").to_lowercase()
}

fn group(wanted: &str) -> Result<Group, String> {
    let mut groups: Vec<_> = Operators::all().table.iter().map(|operator| operator.group).collect();
    groups.dedup();
    let names = || groups.iter().copied().map(name).collect::<Vec<_>>().join(", ");
    groups
        .iter()
        .copied()
        .find(|&group| name(group) == wanted)
        .ok_or_else(|| format!("the groups are {}", names()))
}

fn dtype(wanted: &str) -> Result<DType, String> {
    let dtypes = || (0..=i8::MAX).filter_map(DType::from_code);
    dtypes()
        .find(|dtype| dtype.name() == wanted)
        .ok_or_else(|| format!("the dtypes are {}", dtypes().map(DType::name).collect::<Vec<_>>().join(", ")))
}

pub fn run(args: Args) -> Result<()> {
    let mut selection = Selection { tosa: args.tosa, ..Selection::default() };
    args.group.iter().for_each(|&group| selection.add_group(group));
    args.dtype.iter().chain([&DType::F32]).for_each(|&dtype| selection.add_dtype(dtype));
    args.extensions.names.iter().for_each(|name| selection.add_extension(name));
    if let NpuChoice::Only { variant, memory_mode } = args.npu.choice() {
        selection.npu = Some((variant, memory_mode.map(Into::into)));
    }
    for model in &args.model {
        let files = FileArgs { model: Some(model.clone()), data: args.data.clone() }.read()?;
        files.with(&args.extensions, |loader, program| {
            crate::vgf::refuse_for_firmware(loader, program)?;
            selection.add_program(&args.npu.apply(loader), program)
        })?;
    }
    if let Some(path) = &args.output {
        return fs::write(path, selection_source(&selection))
            .with_context(|| format!("cannot write {}", path.display()));
    }
    let lists_all = args.group.is_empty() && args.model.is_empty();
    for operator in Operators::all()
        .table
        .iter()
        .filter(|operator| lists_all || selection.operators.contains(operator.names[0]))
    {
        operator.names.iter().for_each(|full| println!("{:<13} {full}", name(operator.group)));
    }
    Ok(())
}
