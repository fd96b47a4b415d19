//! A model's files, as the subcommands take them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rushlight::ethosu::Variant;
use rushlight::load::{Loader, Operators};
use rushlight::{DataFile, Extension, Invocation, Program};
use rushlight_bake::AlignedBytes;
use rushlight_pte::Bundle;

use crate::tosa::bare;

#[derive(clap::Args)]
pub struct FileArgs {
    /// A .pte, .bpte or .tosa file
    #[arg(required = true)]
    pub model: Option<PathBuf>,
    /// A .ptd file with some of its tensors
    #[arg(long, value_name = "FILE")]
    pub data: Vec<PathBuf>,
}

#[derive(clap::Args, Default)]
pub struct Extensions {
    /// An operator or delegate that the application defines, such as my::scale.out
    #[arg(long = "extension", value_name = "NAME")]
    pub names: Vec<String>,
}

pub struct File {
    /// Without any bundle around it.
    pub bytes: AlignedBytes,
    bundle: Option<AlignedBytes>,
    pub path: PathBuf,
}

impl File {
    pub fn whole(&self) -> &AlignedBytes {
        self.bundle.as_ref().unwrap_or(&self.bytes)
    }
}

pub struct ModelFiles {
    pub program: File,
    pub data: Vec<File>,
}

fn read(path: &Path) -> Result<File> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let is_graph = rushlight_tosa::is_graph(&bytes);
    let bytes =
        if is_graph { bare::program(&bytes).with_context(|| path.display().to_string())? } else { bytes };
    let whole = AlignedBytes::from(&bytes[..]);
    let (bytes, bundle) = match Bundle::parse(&whole).with_context(|| path.display().to_string())? {
        Some(bundle) => (bundle.program.into(), Some(whole)),
        None => (whole, None),
    };
    Ok(File { bytes, bundle, path: path.into() })
}

impl FileArgs {
    pub fn read(&self) -> Result<ModelFiles> {
        Ok(ModelFiles {
            program: read(self.model.as_ref().context("name a model")?)?,
            data: self.data.iter().map(|path| read(path)).collect::<Result<_>>()?,
        })
    }
}

/// Holds an extension's place while a model is checked or baked.
extern "C" fn not_on_the_host(call: &mut Invocation) -> i32 {
    call.status(Err("only the application has its code".into()))
}

impl ModelFiles {
    /// The NPU that the model was compiled for, if any.
    pub fn npu(&self) -> Result<Option<Variant>> {
        self.with(&Extensions::default(), |loader, program| Ok(crate::partitions::npu(program, loader.data)))
    }

    /// Verifies the files and hands them to `work`. Errors name the file.
    pub fn with<T>(
        &self,
        extensions: &Extensions,
        work: impl FnOnce(&Loader, &Program) -> Result<T>,
    ) -> Result<T> {
        let data = self
            .data
            .iter()
            .map(|file| DataFile::parse(&file.bytes).with_context(|| file.path.display().to_string()));
        let data = &data.collect::<Result<Vec<_>>>()?;
        let extensions =
            &extensions.names.iter().map(|name| Extension { name, run: not_on_the_host }).collect::<Vec<_>>();
        let loader = Loader { operators: Operators { extensions, ..Operators::all() }, data };
        let result = Program::parse(&self.program.bytes)
            .map_err(Into::into)
            .and_then(|program| work(&loader, &program));
        result.with_context(|| self.program.path.display().to_string())
    }
}
