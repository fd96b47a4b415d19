//! The simulated NPU behind its registers, for drivers to run against unchanged.
//!
//! The registers are a block of RAM, which cannot act on a write. So whoever hosts the device has it
//! [notice](Device::notice) the writes, gives it time to [work](Device::work), and raises its interrupt.
//! Its PMU registers only hold what is written to them: nothing is counted.
#![allow(unsafe_code)]

use core::cell::Cell;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use rushlight_ethosu::registers::{self, BLOCK_BYTES, Registers, access, cmd, status};
use rushlight_ethosu::stream::Stream;
use rushlight_ethosu::{Product, REGIONS, Region, Variant};

/// The memory that the NPU can reach.
pub trait Bus {
    fn memory(&self, address: u64, bytes: usize) -> Option<&[Cell<u8>]>;
}

/// Some of the CPU's own memory, at the same addresses.
pub struct SharedMemory(fn(Range<usize>) -> bool);

impl SharedMemory {
    /// # Safety
    ///
    /// Each range that it `reaches` is memory, and drivers point the NPU only at what they may lend it.
    pub const unsafe fn new(reaches: fn(Range<usize>) -> bool) -> Self {
        Self(reaches)
    }
}

impl Bus for SharedMemory {
    fn memory(&self, address: u64, bytes: usize) -> Option<&[Cell<u8>]> {
        let start = usize::try_from(address).ok().filter(|&start| start != 0)?;
        self.0(start..start.checked_add(bytes)?).then_some(())?;
        // SAFETY: it lies in a range that `new` was promised.
        Some(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start), bytes) })
    }
}

/// What goes wrong with a job, once the NPU has read as far as `position` in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// It stops with these [status] bits.
    Fault { status: u32, position: u32 },
    /// It goes on running until it is reset.
    Hang { position: u32 },
}

/// What the reset register holds until a driver writes it.
const UNWRITTEN: u32 = u32::MAX;

/// The ID and CONFIG registers, which Arm's driver compares with Vela's copies.
pub fn identity(variant: Variant) -> [u32; 2] {
    let macs = variant.macs();
    let (id, product, features) = match variant.product() {
        // The KiB of its internal RAM.
        Product::U55 => (0x1006_6001, 0, (u32::from(macs) * 3 / 16).max(16) << 8),
        Product::U65 => (0x1006_6001, 1, (u32::from(macs) * 3 / 16) << 8),
        // The stream's version, then the logarithms of its SRAM ports, other ports and weight decoders.
        Product::U85 => {
            let (sram, external) = (1 + u32::from(macs >= 2048), u32::from(macs >= 1024));
            (0x2000_7000, 2, 1 << 4 | sram << 8 | external << 10 | (macs / 256).clamp(1, 4).ilog2() << 12)
        }
    };
    [id, product << 28 | features | macs.ilog2()]
}

pub struct Device {
    block: [AtomicU32; BLOCK_BYTES / 4],
    /// Unless zero, the status and the position at which the next job stays.
    injected: [AtomicU32; 2],
}

impl Device {
    /// It is no NPU until it is [powered on](Self::power_on).
    pub const fn off() -> Self {
        Self { block: [const { AtomicU32::new(0) }; _], injected: [const { AtomicU32::new(0) }; _] }
    }

    /// Where a driver finds it.
    pub fn base(&'static self) -> NonNull<u32> {
        NonNull::from(&self.block).cast()
    }

    pub fn registers(&'static self) -> Registers {
        // SAFETY: the block is large enough, lives for ever, and is all cells.
        unsafe { Registers::at(self.base()) }
    }

    /// Starts afresh as `variant`. Its [access] cannot follow a reset in time, so it is given here.
    pub fn power_on(&'static self, variant: Variant, access: u32) {
        self.block.iter().for_each(|word| word.store(0, SeqCst));
        let ([id, config], device) = (identity(variant), self.registers());
        device.write(registers::ID, id);
        device.write(registers::CONFIG, config);
        device.write(registers::PROT, access & (access::PRIVILEGED | access::NON_SECURE));
        device.write(registers::RESET, UNWRITTEN);
    }

    /// Has the next job go wrong, in place of running.
    pub fn inject(&self, mishap: Mishap) {
        let (status, position) = match mishap {
            Mishap::Fault { status, position } => (status & !status::RUNNING | status::IRQ_RAISED, position),
            Mishap::Hang { position } => (status::RUNNING, position),
        };
        self.injected[1].store(position, SeqCst);
        self.injected[0].store(status, SeqCst);
    }

    /// Acts on what a driver has written, and gives whether that started a job. As on silicon, an NPU
    /// that has faulted or hung starts none until it is reset. A reset must also end any [`Self::work`].
    pub fn notice(&'static self) -> bool {
        let device = self.registers();
        if device.read(registers::RESET) != UNWRITTEN {
            device.write(registers::RESET, UNWRITTEN);
            device.write(registers::STATUS, 0);
            device.write(registers::QREAD, 0);
        }
        let (command, mut state) = (device.read(registers::CMD), device.read(registers::STATUS));
        device.write(registers::CMD, command & cmd::MAY_POWER_DOWN);
        if command & cmd::CLEAR_IRQ != 0 {
            state &= !status::IRQ_RAISED;
        }
        let starts = command & cmd::START != 0 && state & (status::RUNNING | status::FAULTS) == 0;
        device.write(registers::STATUS, if starts { status::RUNNING } else { state });
        starts
    }

    /// Runs the job that was started, and gives whether to raise the interrupt.
    pub fn work(&'static self, bus: &impl Bus, workspace: &mut [u32]) -> bool {
        let device = self.registers();
        let (state, position) = match self.injected.each_ref().map(|word| word.load(SeqCst)) {
            [0, _] => {
                let end = (status::END_REACHED, device.read(registers::QSIZE));
                let (state, position) = execute(device, bus, workspace).err().unwrap_or(end);
                (state | status::IRQ_RAISED, position)
            }
            [state, position] => (state, position),
        };
        self.injected[0].store(0, SeqCst);
        device.write(registers::QREAD, position);
        device.write(registers::STATUS, state);
        state & status::IRQ_RAISED != 0
    }
}

/// An error is a status and a position. Memory is checked before the first command runs.
fn execute(device: Registers, bus: &impl Bus, workspace: &mut [u32]) -> Result<(), (u32, u32)> {
    const BUS_FAULT: (u32, u32) = (status::BUS_FAULT, 0);
    let refused = |error: rushlight_ethosu::stream::Error| (status::PARSE_FAULT, error.position);
    let variant = device.variant().or(Err((status::PARSE_FAULT, 0)))?;
    let is_u55 = variant.product() == Product::U55;
    let memory = |register, bytes: u64| {
        let address = if is_u55 { device.read(register).into() } else { device.read_pair(register) };
        let bytes = usize::try_from(bytes).ok().filter(|_| address % 16 == 0);
        bytes.and_then(|bytes| bus.memory(address, bytes)).ok_or(BUS_FAULT)
    };

    let commands = memory(registers::QBASE, device.read(registers::QSIZE).into())?;
    // SAFETY: a job's stream is none of the memory that it writes.
    let stream = Stream { variant, commands: unsafe { frozen(commands) } };
    let mut regions = [Region::NONE; REGIONS];
    for (index, extent) in stream.extents().map_err(refused)?.iter().enumerate() {
        if extent.end == 0 {
            continue;
        }
        let cells = memory(registers::BASEP + 8 * index, extent.end)?;
        let uses_second_port = device.read(registers::REGIONCFG) >> (2 * index) & 2 != 0;
        regions[index] = match extent.is_written {
            true if is_u55 && uses_second_port => return Err(BUS_FAULT),
            true => Region::Writable(cells),
            // SAFETY: likewise for the weights. Any other region may be the same memory as a written one.
            false if index == 0 => Region::ReadOnly(unsafe { frozen(cells) }),
            false => Region::Writable(cells),
        };
    }
    crate::execute(&stream, &regions, workspace).map_err(refused)
}

/// # Safety
///
/// Nothing writes the cells while the bytes are borrowed.
unsafe fn frozen(cells: &[Cell<u8>]) -> &[u8] {
    // SAFETY: a cell has the layout of its contents.
    unsafe { slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) }
}
