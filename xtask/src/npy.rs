use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use npyz::{WriteOptions, WriterBuilder};

pub fn write(path: &Path, shape: &[u64], values: impl Iterator<Item = f32>) -> Result<()> {
    let mut writer = WriteOptions::new()
        .default_dtype()
        .shape(shape)
        .writer(BufWriter::new(File::create(path)?))
        .begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}
