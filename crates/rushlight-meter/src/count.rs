//! Each time the guest reaches a mark, appends a line to `counts.txt` with
//! `address:instructions:runs` for every block that ran since the time before.

use std::ffi::{c_int, c_uint, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use crate::{Translated, qemu_plugin_tb_n_insns};

type Executed = extern "C" fn(cpu: c_uint, block: &'static Block);

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        tb: *mut c_void,
        callback: Executed,
        flags: c_int,
        data: &'static Block,
    );
    fn qemu_plugin_tb_vaddr(tb: *const c_void) -> u64;
}

#[repr(C)]
struct Block {
    address: u64,
    instructions: usize,
    runs: AtomicU64,
}

static SETTINGS: OnceLock<(Vec<u64>, File)> = OnceLock::new();
static BLOCKS: Mutex<Vec<&'static Block>> = Mutex::new(Vec::new());

pub fn start(marks: Vec<u64>) -> Option<Translated> {
    SETTINGS.set((marks, File::create("counts.txt").ok()?)).ok()?;
    Some(translated)
}

extern "C" fn count(_: c_uint, block: &'static Block) {
    // The guest has one core, so nothing races with this.
    block.runs.store(block.runs.load(Relaxed) + 1, Relaxed);
}

extern "C" fn end_phase(cpu: c_uint, block: &'static Block) {
    let blocks = BLOCKS.lock().expect("no callback panics");
    let runs = blocks.iter().map(|block| (block, block.runs.swap(0, Relaxed))).filter(|(_, runs)| *runs > 0);
    let line: Vec<_> =
        runs.map(|(block, runs)| format!("{}:{}:{runs}", block.address, block.instructions)).collect();
    let (marks, file) = SETTINGS.get().expect("set at the start");
    writeln!(&*file, "{}", line.join(" ")).expect("cannot write the counts");
    // The first mark is the harness's, and the others are code that is being counted.
    if marks[0] != block.address {
        count(cpu, block);
    }
}

unsafe extern "C" fn translated(_: u64, tb: *mut c_void) {
    // SAFETY: the block is valid during this callback.
    let (address, instructions) = unsafe { (qemu_plugin_tb_vaddr(tb), qemu_plugin_tb_n_insns(tb)) };
    let block = Box::leak(Box::new(Block { address, instructions, runs: AtomicU64::new(0) }));
    BLOCKS.lock().expect("no callback panics").push(block);
    let callback =
        if SETTINGS.get().is_some_and(|(marks, _)| marks.contains(&address)) { end_phase } else { count };
    // SAFETY: as above, and `block` lives for ever.
    unsafe { qemu_plugin_register_vcpu_tb_exec_cb(tb, callback, 0, block) };
}
