//! What the monitor needs from the device's ELF image.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use defmt_decoder::Table;
use object::read::elf::ElfFile32;
use object::{Object, ObjectSection, ObjectSymbol};

pub struct Firmware {
    pub path: PathBuf,
    bytes: Vec<u8>,
}

impl Firmware {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let firmware = Self { path: path.to_owned(), bytes };
        firmware.elf()?;
        Ok(firmware)
    }

    /// The format strings of the logs, unless the image does not use `defmt`.
    pub fn log_table(&self) -> Result<Option<Table>> {
        Table::parse(&self.bytes)
            .with_context(|| format!("cannot read the log strings in {}", self.path.display()))
    }

    pub fn rtt_control_block(&self) -> Result<u32> {
        let elf = self.elf()?;
        let symbol = elf
            .symbol_by_name("_SEGGER_RTT")
            .with_context(|| format!("{} was built without RTT", self.path.display()))?;
        Ok(symbol.address().try_into()?)
    }

    /// The bytes of a constant.
    pub fn constant(&self, name: &str) -> Option<&[u8]> {
        let elf = self.elf().ok()?;
        let symbol = elf.symbol_by_name(name)?;
        elf.section_by_index(symbol.section_index()?)
            .ok()?
            .data_range(symbol.address(), symbol.size())
            .ok()?
    }

    fn elf(&self) -> Result<ElfFile32<'_>> {
        ElfFile32::parse(&*self.bytes)
            .with_context(|| format!("{} is not a 32-bit ELF image", self.path.display()))
    }
}
