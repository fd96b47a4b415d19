//! What the commands of `src/shell.c` do.

#![allow(unsafe_code)]

use core::ffi::c_void;
use core::fmt::{self, Write};

use super::glue::{self, Identity};
use super::{Inference, Statistics};
use crate::model::{ARENA_BYTES, PLAN, STATE_BYTES};

type Print = extern "C" fn(context: *const c_void, text: *const u8, length: usize);

struct Shell(Print, *const c_void);

impl Write for Shell {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0(self.1, text.as_ptr(), text.len());
        Ok(())
    }
}

macro_rules! say {
    ($shell:expr, $($text:tt)*) => {
        _ = writeln!($shell, $($text)*)
    };
}

fn microseconds(cycles: u32) -> u64 {
    u64::from(cycles) * 1_000_000 / u64::from(super::cycles_per_second().max(1))
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_shell_model(print: Print, context: *const c_void) {
    let (mut shell, Identity { model, board, .. }) = (Shell(print, context), glue::identity());
    say!(shell, "{} on {board}, with {} kernels", model.escape_debug(), rushlight::ISA.name());
    #[cfg(feature = "ethos-u")]
    say!(
        shell,
        "NPU: {}{}",
        crate::npu::NAME,
        if cfg!(feature = "simulated-npu") { ", simulated" } else { "" }
    );
    #[cfg(feature = "update")]
    say!(shell, "version {} runs; what follows is of the built-in model", crate::update::version());
    let weights: usize = PLAN.constants.iter().map(|block| block.len()).sum();
    say!(
        shell,
        "method {:?}: {weights} bytes of weights, {ARENA_BYTES} of arena, {STATE_BYTES} of that state",
        PLAN.name
    );
    for (role, infos) in [("input", PLAN.inputs), ("output", PLAN.outputs)] {
        for (index, info) in infos.iter().enumerate() {
            let bound = if info.is_dynamic { "up to " } else { "" };
            say!(
                shell,
                "{role} {index}: {} {bound}{:?}, dim order {:?}",
                info.dtype,
                info.shape(),
                info.dim_order()
            );
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_shell_run(print: Print, context: *const c_void) -> bool {
    let (mut shell, result) = (Shell(print, context), super::server::with(|server| server.run_alone()));
    match result {
        Ok(Inference { class, cycles, .. }) => say!(shell, "class {class} in {} us", microseconds(cycles)),
        Err(error) => say!(shell, "error: {error}"),
    }
    result.is_ok()
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_shell_stats(print: Print, context: *const c_void) {
    let (mut shell, statistics) = (Shell(print, context), super::statistics());
    let Statistics { inferences, failures, labelled, correct, least_cycles, most_cycles, .. } = statistics;
    say!(
        shell,
        "{inferences} inferences, {failures} failures, {correct} of {labelled} labelled ones correct"
    );
    let [least, mean, most] = [least_cycles, statistics.mean_cycles(), most_cycles].map(microseconds);
    say!(shell, "time: least {least} us, mean {mean} us, most {most} us");
    #[cfg(feature = "link")]
    say!(shell, "link: {} messages dropped", super::link::dropped());
}
