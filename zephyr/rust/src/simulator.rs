//! The simulated NPU, which `src/simulator.c` hosts.

#![allow(unsafe_code)]

use core::ptr::NonNull;
use core::slice;

use rushlight::ethosu::Variant;
use rushlight::ethosu::registers::access;
pub use rushlight_ethosu_sim::device::{Device, Mishap, SharedMemory};

/// What Zephyr's driver takes for the NPU. Tests can [inject](Device::inject) faults and hangs.
pub static DEVICE: Device = Device::off();

unsafe extern "C" {
    safe fn rushlight_glue_simulator_reaches(start: usize, end: usize) -> bool;
}

/// Gives its registers, or nothing for an NPU that Vela does not know.
#[unsafe(no_mangle)]
extern "C" fn rushlight_simulator_power_on(is_secure: bool, is_privileged: bool) -> Option<NonNull<u32>> {
    let security = if is_secure { 0 } else { access::NON_SECURE };
    let privilege = if is_privileged { access::PRIVILEGED } else { 0 };
    DEVICE.power_on(Variant::try_from(crate::npu::NAME).ok()?, security | privilege);
    Some(DEVICE.base())
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_simulator_notice() -> bool {
    DEVICE.notice()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rushlight_simulator_work(workspace: *mut u32, words: usize) -> bool {
    // SAFETY: the ranges are the devicetree's memories, and only the worker uses the static workspace.
    let (bus, workspace) = unsafe {
        let bus = SharedMemory::new(|memory| rushlight_glue_simulator_reaches(memory.start, memory.end));
        (bus, slice::from_raw_parts_mut(workspace, words))
    };
    DEVICE.work(&bus, workspace)
}
