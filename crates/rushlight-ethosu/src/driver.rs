//! A driver for the U55, U65 and U85 that needs no operating system.

use core::ops::Range;
use core::sync::atomic::{Ordering, fence};

use crate::buffers::{Buffer, Buffers, MemoryMode};
use crate::pmu::Counters;
use crate::registers::{self, Registers, cmd, status, u85};
use crate::{Fault, Job, Npu, Product, REGIONS};

/// What the driver needs of the system around it. Addresses are the CPU's.
pub trait Platform {
    /// Runs `work` once no other thread is doing so, with interrupts enabled. The counters are the
    /// platform's own, and gain each job's counts.
    fn exclusively<T>(&self, work: impl FnOnce(&mut Counters) -> T) -> T;

    /// Sleeps until the NPU's interrupt handler has run, which it may have done already, or gives `false`
    /// after a time-out. The handler must call [`Registers::clear_interrupt`].
    fn sleep(&self) -> bool;

    /// The address at which the NPU finds this memory, or `None` if it cannot, as for most cores' TCM.
    fn bus_address(&self, memory: Range<usize>) -> Option<u64>;

    /// Writes back the data cache's lines that hold any of this memory.
    fn clean(&self, memory: Range<usize>);

    /// Discards those lines. A model's share none with other data, if they are of 32 bytes or fewer.
    fn invalidate(&self, memory: Range<usize>);
}

pub struct Driver<P> {
    registers: Registers,
    platform: P,
    access: u32,
    memory_mode: MemoryMode,
    fast_scratch: Range<usize>,
}

impl<P: Platform> Driver<P> {
    /// `access` holds the [bits](registers::access) that the NPU's bus accesses carry. `memory_mode` is
    /// what the models were compiled for, and `fast_scratch` is SRAM for those that need it.
    pub fn new(
        registers: Registers,
        platform: P,
        access: u32,
        memory_mode: MemoryMode,
        fast_scratch: &'static mut [u8],
    ) -> Self {
        let start = fast_scratch.as_mut_ptr().expose_provenance();
        Self { registers, platform, access, memory_mode, fast_scratch: start..start + fast_scratch.len() }
    }

    pub fn platform(&self) -> &P {
        &self.platform
    }

    /// Leaves the NPU stopped and powered.
    fn reset(&self) -> Result<(), Fault> {
        const POLLS: u32 = 100_000;
        self.registers.write(registers::RESET, self.access);
        if (0..POLLS).all(|_| self.registers.read(registers::STATUS) & status::RESETTING != 0) {
            return Err(Fault::Refused("the NPU does not come out of reset"));
        } else if self.registers.read(registers::PROT) & 0b11 != self.access {
            return Err(Fault::Refused("the NPU refuses the security state or privilege that it was given"));
        }
        self.registers.write(registers::CMD, 0);
        Ok(())
    }

    /// Allows as many transfers in flight as each product can have.
    fn set_up_bus(&self, product: Product) {
        const EXTERNAL_PORT: u32 = 1 << 2;
        const LONGEST_BURSTS: u32 = 2 << 16;
        let limits = |reads: u32, writes: u32| (reads - 1) | (writes - 1) << 8;
        let settings = match product {
            Product::U55 => [limits(32, 16) << 16; 4],
            Product::U65 => [limits(64, 32) << 16; 4],
            Product::U85 => {
                self.registers.write(u85::AXI_SRAM, limits(12, 16) | LONGEST_BURSTS);
                self.registers.write(u85::AXI_EXT, limits(64, 32) | LONGEST_BURSTS);
                self.registers.write(u85::POWER_CTRL, 0);
                [0, 0, EXTERNAL_PORT, EXTERNAL_PORT]
            }
        };
        for (index, setting) in settings.into_iter().enumerate() {
            self.registers.write(registers::BUS_SETTINGS + 4 * index, setting);
        }
    }

    fn point_at(&self, buffers: &Buffers, product: Product) {
        let point = |register, Buffer { addresses, .. }: &Buffer| {
            let is_used = !addresses.is_empty();
            let address =
                is_used.then(|| self.platform.bus_address(addresses.clone())).flatten().unwrap_or(0);
            self.registers.write(register, address as u32);
            if product != Product::U55 {
                self.registers.write(register + 4, (address >> 32) as u32);
            }
        };
        point(registers::QBASE, &buffers.commands);
        self.registers.write(registers::QSIZE, buffers.commands.addresses.len() as u32);
        self.registers.write(registers::QCONFIG, self.memory_mode.bus_setting(None));
        for (region, buffer) in buffers.regions.iter().enumerate() {
            point(registers::BASEP + 8 * region, buffer);
        }
        let settings = (0..REGIONS).map(|region| self.memory_mode.bus_setting(Some(region)) << (2 * region));
        self.registers.write(registers::REGIONCFG, settings.sum());
    }

    /// Gives `false` after a time-out.
    fn wait(&self) -> bool {
        // An interrupt that came too late for an earlier job can end one sleep early.
        while self.platform.sleep() {
            if self.registers.read(registers::STATUS) & (status::RUNNING | status::FAULTS) != status::RUNNING
            {
                return true;
            }
        }
        false
    }
}

impl<P: Platform> Npu for Driver<P> {
    fn run(&self, job: &Job) -> Result<(), Fault> {
        self.platform.exclusively(|counters| {
            let variant = self.registers.variant()?;
            let product = variant.product();
            let reaches = |memory| self.platform.bus_address(memory).is_some();
            let buffers = Buffers::check(job, variant, self.fast_scratch.clone(), reaches)?;
            buffers.used().for_each(|buffer| self.platform.clean(buffer.addresses.clone()));

            // An idle NPU may have lost its power, and with it every setting.
            self.reset()?;
            self.set_up_bus(product);
            counters.arm(self.registers, product);
            self.point_at(&buffers, product);
            fence(Ordering::SeqCst);
            self.registers.write(registers::CMD, cmd::START);

            let outcome = self.registers.outcome(!self.wait());
            counters.collect(self.registers, product);
            // Only a reset makes a faulty NPU let go of memory.
            let reset = if outcome.is_err() { self.reset() } else { Ok(()) };
            self.registers.write(registers::CMD, cmd::MAY_POWER_DOWN);
            fence(Ordering::SeqCst);
            for buffer in buffers.used().filter(|buffer| buffer.is_writable) {
                self.platform.invalidate(buffer.addresses.clone());
            }
            reset.and(outcome)
        })
    }
}
