//! The bare-metal driver, against the simulated NPU's registers.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use rushlight_ethosu::buffers::MemoryMode;
use rushlight_ethosu::driver::{Driver, Platform};
use rushlight_ethosu::pmu::{Counters, Event};
use rushlight_ethosu::registers::{self, access, cmd, status};
use rushlight_ethosu::{Fault, Job, Npu, Product, REGIONS, Region, Variant};
use rushlight_ethosu_sim::LEAST_WORKSPACE_WORDS;
use rushlight_ethosu_sim::device::{Bus, Device, Mishap, identity};

const NPUS: [&str; 3] = ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"];
const DATA: [u8; 16] = *b"sixteen bytes in";
/// Where the NPU sees the stream, and the RAM.
const FLASH: u64 = 0x1000;
const RAM: u64 = 0x8000;

#[repr(align(32))]
struct Lines<T>(T);

/// Copies the first 16 bytes of region 1 to the next 16.
fn actions(variant: Variant) -> [u8; 80] {
    let [id, config] = identity(variant);
    let header = [u32::from_le_bytes(*b"COP1"), 1, config, id, 5, 5, 5, 12 << 16 | 2];
    let copy = [0x1_0130, 0x1_0131, 0x4030, 0, 0x4031, 16, 0x4032, 16, 0x10, 0x11, 0x11, 0xffff_0000];
    bytemuck::cast_slice(&[&header[..], &copy].concat()).try_into().unwrap()
}

struct Board {
    device: &'static Device,
    actions: Lines<[u8; 80]>,
    ram: Lines<[Cell<u8>; 64]>,
    counters: RefCell<Counters>,
    /// Added to each address that the driver is given.
    skew: Cell<u64>,
    /// Runs in place of the NPU's own counting.
    count: Cell<fn(&'static Device)>,
    log: RefCell<Vec<(&'static str, Range<usize>)>>,
}

fn addresses<T>(bytes: &[T]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}

struct Memory<'a>([(u64, &'a [Cell<u8>]); 2]);

impl Bus for Memory<'_> {
    fn memory(&self, address: u64, bytes: usize) -> Option<&[Cell<u8>]> {
        self.0
            .iter()
            .find_map(|(base, cells)| cells.get(address.checked_sub(*base)? as usize..)?.get(..bytes))
    }
}

impl Platform for Board {
    fn exclusively<T>(&self, work: impl FnOnce(&mut Counters) -> T) -> T {
        work(&mut self.counters.borrow_mut())
    }

    fn sleep(&self) -> bool {
        self.log.borrow_mut().push(("sleep", 0..0));
        let flash = self.actions.0.map(Cell::new);
        let bus = Memory([(FLASH, &flash), (RAM, &self.ram.0)]);
        let interrupts = self.device.notice() && self.device.work(&bus, &mut vec![0; LEAST_WORKSPACE_WORDS]);
        self.count.get()(self.device);
        if interrupts {
            self.device.registers().clear_interrupt();
            self.device.notice();
        }
        interrupts
    }

    fn bus_address(&self, memory: Range<usize>) -> Option<u64> {
        let windows = [(FLASH, addresses(&self.actions.0)), (RAM, addresses(&self.ram.0))];
        let (base, window) = windows.into_iter().find(|(_, window)| window.contains(&memory.start))?;
        Some(base + (memory.start - window.start) as u64 + self.skew.get())
    }

    fn clean(&self, memory: Range<usize>) {
        self.log.borrow_mut().push(("clean", memory));
    }

    fn invalidate(&self, memory: Range<usize>) {
        self.log.borrow_mut().push(("invalidate", memory));
    }
}

fn driver(name: &str, mode: MemoryMode) -> Driver<Board> {
    let (variant, device) = (name.try_into().unwrap(), &*Box::leak(Box::new(Device::off())));
    device.power_on(variant, access::PRIVILEGED);
    let board = Board {
        device,
        actions: Lines(actions(variant)),
        ram: Lines([const { Cell::new(0) }; 64]),
        counters: RefCell::new(Counters::ZERO),
        skew: Cell::new(0),
        count: Cell::new(|_| {}),
        log: RefCell::default(),
    };
    Driver::new(device.registers(), board, access::PRIVILEGED, mode, &mut [])
}

fn job<'a>(board: &'a Board, scratch: &'a [Cell<u8>]) -> Job<'a> {
    let mut regions = [Region::NONE; REGIONS];
    regions[1] = Region::Writable(scratch);
    Job { actions: &board.actions.0, regions, fast_scratch_bytes: 0 }
}

fn copy(driver: &Driver<Board>) -> Result<(), Fault> {
    let scratch = &driver.platform().ram.0[..32];
    scratch.iter().zip(DATA.into_iter().chain([0; 16])).for_each(|(cell, byte)| cell.set(byte));
    driver.run(&job(driver.platform(), scratch))?;
    assert!(scratch[16..].iter().map(Cell::get).eq(DATA));
    Ok(())
}

#[test]
fn a_job_runs_between_cache_maintenance_and_leaves_the_npu_free_to_sleep() {
    for name in NPUS {
        let driver = driver(name, MemoryMode::SharedSram);
        assert_eq!(copy(&driver), Ok(()), "{name}");
        let board = driver.platform();
        let (scratch, stream) = (addresses(&board.ram.0[..32]), addresses(&board.actions.0[32..]));
        let expected =
            [("clean", scratch.clone()), ("clean", stream), ("sleep", 0..0), ("invalidate", scratch)];
        assert_eq!(*board.log.borrow(), expected);
        assert_eq!(board.device.registers().read(registers::CMD), cmd::MAY_POWER_DOWN);
    }
}

#[test]
fn a_fault_or_a_hang_gives_its_status_and_position_and_the_next_job_runs() {
    let ecc = 1 << 8 | status::END_REACHED;
    for name in NPUS {
        let driver = driver(name, MemoryMode::SharedSram);
        for (mishap, fault) in [
            (Mishap::Fault { status: 4, position: 8 }, Fault::Stopped { status: 4, position: 8 }),
            (Mishap::Fault { status: ecc, position: 48 }, Fault::Stopped { status: ecc, position: 48 }),
            (Mishap::Fault { status: 0, position: 4 }, Fault::Stopped { status: 0, position: 4 }),
            (Mishap::Hang { position: 32 }, Fault::TimedOut { status: status::RUNNING, position: 32 }),
        ] {
            let device = driver.platform().device;
            device.inject(mishap);
            assert_eq!(copy(&driver), Err(fault));
            device.notice();
            assert_eq!(device.registers().read(registers::STATUS), 0, "it was reset");
            assert_eq!(copy(&driver), Ok(()));
        }
    }
}

#[test]
fn a_job_that_cannot_work_is_refused_before_it_starts() {
    let driver = driver(NPUS[0], MemoryMode::SharedSram);
    let (board, tcm) = (driver.platform(), Lines([const { Cell::new(0) }; 32]));
    let (scratch, odd) = (&board.ram.0[..32], &board.ram.0[4..]);
    let (npu, model) = (NPUS[0].try_into().unwrap(), "ethos-u55-256".try_into().unwrap());
    for (job, fault) in [
        (job(board, &tcm.0), Fault::Unreachable(addresses(&tcm.0).start)),
        (job(board, odd), Fault::Misaligned(addresses(odd).start)),
        (Job { actions: &actions(model), ..job(board, scratch) }, Fault::WrongNpu { model, npu }),
        (
            Job { fast_scratch_bytes: 16, ..job(board, scratch) },
            Fault::FastScratch { needed: 16, available: 0 },
        ),
    ] {
        assert_eq!(driver.run(&job), Err(fault));
    }
    assert_eq!(*board.log.borrow(), []);
}

#[test]
fn the_device_faults_on_memory_that_silicon_could_not_use() {
    let bus_fault = Err(Fault::Stopped { status: status::BUS_FAULT, position: 0 });
    for (name, skew) in NPUS.into_iter().flat_map(|name| [(name, 4), (name, 0x10_0000)]) {
        let driver = driver(name, MemoryMode::SharedSram);
        driver.platform().skew.set(skew);
        assert_eq!(copy(&driver), bus_fault, "{name} {skew}");
    }
    let outcomes = NPUS.map(|name| copy(&driver(name, MemoryMode::DedicatedSram)));
    assert_eq!(outcomes, [bus_fault, Ok(()), Ok(())], "only a U55's second port cannot write");
}

#[test]
fn a_faulty_device_starts_nothing_until_it_is_reset() {
    let driver = driver(NPUS[0], MemoryMode::SharedSram);
    let (board, npu) = (driver.platform(), driver.platform().device.registers());
    let start = || {
        npu.write(registers::CMD, cmd::START);
        board.device.notice()
    };
    board.device.inject(Mishap::Fault { status: status::PARSE_FAULT, position: 0 });
    assert!(start() && board.device.work(&Memory([(0, &[]); 2]), &mut []));
    assert!(!start());
    npu.write(registers::RESET, access::PRIVILEGED);
    assert!(start());
}

#[test]
fn counters_add_up_over_jobs() {
    for (name, base, last) in [(NPUS[0], 0, 3), (NPUS[1], 0, 3), (NPUS[2], 0x1000, 7)] {
        let driver = driver(name, MemoryMode::SharedSram);
        let (board, product) = (driver.platform(), Variant::try_from(name).unwrap().product());
        let events = [vec![Event::MAC_ACTIVE; last], vec![Event::SRAM_BEATS_READ]].concat();
        assert!(Counters::new(product, &[&events[..], &[Event::CYCLE]].concat()).is_err());
        board.counters.replace(Counters::new(product, &events).unwrap());
        board.count.set(|device| {
            let npu = device.registers();
            let (base, last) =
                if npu.variant().unwrap().product() == Product::U85 { (0x1000, 7) } else { (0, 3) };
            assert_eq!(
                (npu.read(base + 0x180) & 1, npu.read(base + 0x184)),
                (1, 1 << 31 | ((2 << last) - 1))
            );
            for (offset, value) in [(0x1a0, 5), (0x1a4, 1), (0x300 + 4 * last, u32::MAX)] {
                npu.write(base + offset, value);
            }
        });
        assert_eq!((copy(&driver), copy(&driver)), (Ok(()), Ok(())));
        let Counters { jobs, cycles, counts, .. } = *board.counters.borrow();
        assert_eq!(
            (jobs, cycles, counts[0], counts[last]),
            (2, 2 * (1 << 32 | 5), 0, 2 * u64::from(u32::MAX))
        );
        assert_eq!(board.device.registers().read(base + 0x380 + 4 * last), 130);
    }
}
