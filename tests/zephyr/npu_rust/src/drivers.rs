//! Gives one job to Arm's driver and to ours, each with a simulated NPU of its own, and compares every
//! register once it has started.

use core::cell::Cell;
use core::ops::Range;

use rushlight_zephyr::ethosu::driver::{Driver, Platform};
use rushlight_zephyr::ethosu::pmu::{Counters, Event};
use rushlight_zephyr::ethosu::registers::{self, BLOCK_BYTES, access, status};
use rushlight_zephyr::ethosu::{self, Fault, Job, Npu, Product, REGIONS, Region};
use rushlight_zephyr::npu;
use rushlight_zephyr::simulator::{DEVICE, Device, Mishap};

const EVENTS: [Event; 3] = [Event::NPU_ACTIVE, Event::SRAM_BEATS_READ, Event::EXTERNAL_BEATS_READ];
/// In each register that a driver need not read, so that one that it leaves alone shows.
const UNWRITTEN: u32 = 0x5a5a_5a5a;

static OURS: Device = Device::off();
/// Arm's registers at the start of the job.
static SNAPSHOT: Device = Device::off();

fn offsets() -> impl Iterator<Item = usize> {
    (0..BLOCK_BYTES).step_by(4)
}

/// It runs when the main thread sleeps, and before the simulator does.
#[zephyr::thread(stack_size = 1024)]
fn take_snapshot() {
    offsets().for_each(|offset| SNAPSHOT.registers().write(offset, DEVICE.registers().read(offset)));
}

struct Comparing(Product);

impl Platform for Comparing {
    fn exclusively<T>(&self, work: impl FnOnce(&mut Counters) -> T) -> T {
        work(&mut Counters::new(self.0, &EVENTS).unwrap())
    }

    fn sleep(&self) -> bool {
        assert!(OURS.notice(), "our driver started no job");
        for offset in offsets() {
            assert_eq!(OURS.registers().read(offset), SNAPSHOT.registers().read(offset), "at {offset:#x}");
        }
        false
    }

    fn bus_address(&self, memory: Range<usize>) -> Option<u64> {
        Some(memory.start as u64)
    }

    fn clean(&self, _: Range<usize>) {}

    fn invalidate(&self, _: Range<usize>) {}
}

pub fn start_a_job_alike() {
    #[repr(align(32))]
    struct Lines([u8; 256]);
    #[unsafe(link_section = ".noinit.rushlight_arena")]
    static mut MEMORY: Lines = Lines([0; 256]);
    let memory = &raw mut MEMORY;
    // SAFETY: this function runs once.
    let (actions, rest) = unsafe { &mut (*memory).0 }.split_at_mut(64);

    let (arms, variant) = (DEVICE.registers(), DEVICE.registers().variant().unwrap());
    let (config, id, stop) = (arms.read(registers::CONFIG), arms.read(registers::ID), 0xffff_0000);
    let words = [u32::from_le_bytes(*b"COP1"), 1, config, id, 5, 5, 5, 1 << 16 | 2, stop];
    actions.chunks_mut(4).zip(words).for_each(|(bytes, word)| bytes.copy_from_slice(&word.to_le_bytes()));
    let (weights, rest) = rest.split_at_mut(64);
    let (scratch, state) = Cell::from_mut(rest).as_slice_of_cells().split_at(64);
    let mut regions = [Region::NONE; REGIONS];
    [regions[0], regions[1], regions[5]] =
        [Region::ReadOnly(weights), Region::Writable(scratch), Region::Writable(state)];
    let job = Job { actions: &actions[..4 * words.len()], regions, fast_scratch_bytes: 0 };

    for device in [&DEVICE, &OURS] {
        device.power_on(variant, access::PRIVILEGED);
        let is_read =
            |offset| offset < registers::QBASE || [registers::PROT, registers::CONFIG].contains(&offset);
        offsets()
            .filter(|&offset| !is_read(offset))
            .for_each(|offset| device.registers().write(offset, UNWRITTEN));
    }
    let hung = Err(Fault::TimedOut { status: status::RUNNING, position: 0 });
    npu::count(&EVENTS).unwrap();
    DEVICE.inject(Mishap::Hang { position: 0 });
    let observer = take_snapshot();
    observer.set_priority(5);
    observer.start();
    assert_eq!(ethosu::installed().unwrap().run(&job), hung);
    assert_eq!(SNAPSHOT.registers().read(registers::QSIZE), 4, "the snapshot is of this job");

    let platform = Comparing(variant.product());
    assert_eq!(
        Driver::new(OURS.registers(), platform, access::PRIVILEGED, npu::MEMORY_MODE, &mut []).run(&job),
        hung
    );
}
