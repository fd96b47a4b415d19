//! Stops QEMU at accesses that it would let pass: a vector or float access that is not aligned to its
//! elements, which faults on silicon, and any access to a fence. Of the sixty-four pages of 64 KiB
//! from the given address, the even ones are fences.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::OnceLock;

use crate::{Translated, qemu_plugin_tb_n_insns};

const PAGE: u64 = 1 << 16;
const PAGES: u64 = 64;
const READS_AND_WRITES: c_int = 3;

type Accessed = unsafe extern "C" fn(cpu: c_uint, access: u32, address: u64, instruction: usize);

unsafe extern "C" {
    fn qemu_plugin_tb_get_insn(tb: *const c_void, index: usize) -> *mut c_void;
    fn qemu_plugin_insn_vaddr(instruction: *const c_void) -> u64;
    fn qemu_plugin_insn_haddr(instruction: *const c_void) -> *const u16;
    fn qemu_plugin_register_vcpu_mem_cb(
        instruction: *mut c_void,
        callback: Accessed,
        flags: c_int,
        kinds: c_int,
        data: usize,
    );
    fn qemu_plugin_mem_size_shift(access: u32) -> c_uint;
}

static FIRST_FENCE: OnceLock<u64> = OnceLock::new();

pub fn start(first_fence: u64) -> Option<Translated> {
    FIRST_FENCE.set(first_fence).ok()?;
    Some(translated)
}

unsafe extern "C" fn accessed<const ALIGNED: bool>(_: c_uint, access: u32, address: u64, instruction: usize) {
    // SAFETY: `access` is the one that QEMU passed.
    let bytes = 1 << unsafe { qemu_plugin_mem_size_shift(access) };
    let page = |address: u64| address.wrapping_sub(*FIRST_FENCE.wait()) / PAGE;
    let fault =
        if [page(address), page(address + bytes - 1)].iter().any(|page| *page < PAGES && page % 2 == 0) {
            "touches a fence"
        } else if ALIGNED && !address.is_multiple_of(bytes.min(4)) {
            "is misaligned"
        } else {
            return;
        };
    eprintln!("the access to {address:#x} by the instruction at {instruction:#x} {fault}");
    std::process::exit(3);
}

unsafe extern "C" fn translated(_: u64, tb: *mut c_void) {
    // SAFETY: the block, its instructions and their code are valid during this callback.
    unsafe {
        for index in 0..qemu_plugin_tb_n_insns(tb) {
            let instruction = qemu_plugin_tb_get_insn(tb, index);
            // Helium and the FPU load and store from the coprocessor's part of the encoding.
            let is_vector =
                qemu_plugin_insn_haddr(instruction).as_ref().is_some_and(|first| first & 0xee00 == 0xec00);
            let callback = if is_vector { accessed::<true> } else { accessed::<false> };
            qemu_plugin_register_vcpu_mem_cb(
                instruction,
                callback,
                0,
                READS_AND_WRITES,
                qemu_plugin_insn_vaddr(instruction) as usize,
            );
        }
    }
}
