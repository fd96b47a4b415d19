//! The standalone runner. Over semihosting it takes the arguments, the files and the server mode of
//! ExecuTorch's `arm_executor_runner`, and prints that one's lines.
#![no_std]
#![no_main]

/// Says why, and stops.
macro_rules! refuse {
    ($($text:tt)*) => {{
        semihosting::eprintln!("error: {}", format_args!($($text)*));
        semihosting::process::exit(1)
    }};
}

mod arguments;
mod files;
#[cfg_attr(feature = "load", path = "loaded.rs")]
#[cfg_attr(not(feature = "load"), path = "baked.rs")]
mod model;
mod tensors;

use core::fmt;

use rushlight::{Model, Plan};
use rushlight_runner::Bulk;
use semihosting::io::Read;
use semihosting::{print, println};

use crate::arguments::Arguments;
use crate::tensors::Tensors;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    refuse!("the firmware {info}")
}

fn instance<'a>(bulk: &Bulk, plan: &'a Plan) -> Model<'a> {
    Model::new(plan, bulk.arena(plan.arena_bytes)).unwrap_or_else(|error| refuse!("{error}"))
}

/// Checks one method's test cases in turn, on one instance.
#[cfg(any(feature = "load", feature = "self-test"))]
fn checker<'a>(
    bulk: &Bulk,
    plan: &'a Plan,
    failures: &'a mut usize,
) -> impl FnMut(rushlight::self_test::Case) + 'a {
    let (mut model, room) = (instance(bulk, plan), bulk.bytes(rushlight::self_test::room_bytes(plan)));
    move |case| *failures += usize::from(case.check(&mut model, room, &mut Console) != Ok(true))
}

#[cfg_attr(not(any(feature = "load", feature = "self-test")), allow(dead_code))]
struct Console;

impl fmt::Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        print!("{text}");
        Ok(())
    }
}

/// Gives `false` at the end of the input.
fn wait_for_line() -> bool {
    let mut input =
        semihosting::io::stdin().unwrap_or_else(|error| refuse!("there is no standard input: {error}"));
    let (mut byte, mut has_begun) = ([0], false);
    while input.read(&mut byte).is_ok_and(|length| length > 0) {
        if byte == *b"\n" {
            return true;
        }
        has_begun = true;
    }
    has_begun
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let bulk = Bulk::start_beside(model::reserved());
    #[cfg(feature = "ethos-u")]
    rushlight_runner::npu::install(&bulk);
    let line = semihosting::experimental::env::args::<4096>();
    let line =
        line.unwrap_or_else(|error| refuse!("cannot read the command line, of 4,095 bytes at most: {error}"));
    let arguments = Arguments::parse(
        (&line).skip(1).map(|word| word.unwrap_or_else(|_| refuse!("an argument is not UTF-8"))),
    );
    let source = model::Source::find(&bulk, &arguments);

    let has_files = !arguments.inputs.is_empty() || arguments.output.is_some() || arguments.is_server;
    match if has_files { None } else { source.self_test(&bulk) } {
        Some(0) => {}
        Some(failures) => refuse!("{failures} of the bundle's test cases failed"),
        None => {
            let plan = source.plan(&bulk, arguments.method);
            let (mut model, mut tensors) = (instance(&bulk, plan), Tensors::new(&bulk, plan));
            if arguments.is_server {
                for count in (0u32..).take_while(|_| wait_for_line()) {
                    tensors.call(&mut model, &arguments);
                    println!("SERVER_INFERENCE_DONE {count}");
                }
            } else {
                tensors.call(&mut model, &arguments);
            }
        }
    }
    println!("Program complete, exiting.");
    semihosting::process::exit(0)
}
