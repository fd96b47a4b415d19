//! A QEMU plugin with two uses, chosen by its one argument: `mark=ADDRESS+...` to [`count`] instructions,
//! and `fence=ADDRESS` to [`guard`] memory.
#![allow(unsafe_code)]

mod count;
mod guard;

use std::ffi::{CStr, c_char, c_int, c_void};

/// Called for each block of guest code, which is valid until it returns.
type Translated = unsafe extern "C" fn(id: u64, block: *mut c_void);

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: Translated);
    fn qemu_plugin_tb_n_insns(block: *const c_void) -> usize;
}

#[unsafe(export_name = "qemu_plugin_version")]
static VERSION: c_int = if cfg!(feature = "qemu-9") { 2 } else { 1 };

fn start(argument: &CStr) -> Option<Translated> {
    match argument.to_str().ok()?.split_once('=')? {
        ("mark", list) => {
            count::start(list.split('+').map(|address| address.parse().ok()).collect::<Option<_>>()?)
        }
        ("fence", address) => guard::start(address.parse().ok()?),
        _ => None,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn qemu_plugin_install(
    id: u64,
    _: *const c_void,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    // SAFETY: QEMU passes `count` C strings.
    let Some(callback) = (count == 1).then(|| unsafe { CStr::from_ptr(*arguments) }).and_then(start) else {
        return 1;
    };
    // SAFETY: `id` is this plugin's.
    unsafe { qemu_plugin_register_vcpu_tb_trans_cb(id, callback) };
    0
}
