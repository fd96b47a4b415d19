//! The source thread, which stands where a sensor's would.
//!
//! A model that takes one 28×28 image gets handwritten digits. Any other gets a test pattern.

use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use rushlight_zephyr::TensorInfo;
use rushlight_zephyr::model::PLAN;
use static_cell::ConstStaticCell;
use zephyr::kconfig::{CONFIG_SAMPLE_INPUTS, CONFIG_SAMPLE_PAUSE_MS};
use zephyr::printkln;
use zephyr::time::{Duration, Tick, sleep};

use crate::kernel::Parker;
use crate::tensor::{self, Inputs};

const SIDE: u32 = 28;
const PIXELS: usize = (SIDE * SIDE) as usize;
static IMAGES: &[u8] = include_bytes!("../../models/digits/images.bin");
static LABELS: &[u8] = include_bytes!("../../models/digits/labels.bin");

pub const INPUT_COUNT: u32 = CONFIG_SAMPLE_INPUTS as u32;

pub struct Sample {
    pub inputs: &'static mut Inputs,
    pub label: Option<u32>,
}

/// One buffer goes round these two channels, so that a large input is neither copied nor held twice.
pub static FILLED: Channel<CriticalSectionRawMutex, Sample, 1> = Channel::new();
pub static EMPTIED: Channel<CriticalSectionRawMutex, &mut Inputs, 1> = Channel::new();

#[zephyr::thread(stack_size = 2048)]
pub fn thread() {
    static PARKER: Parker = Parker::new();
    static BUFFER: ConstStaticCell<Inputs> = ConstStaticCell::new(Inputs::new());

    let takes_digits = matches!(PLAN.inputs, [image] if image.shape() == [1, 1, SIDE, SIDE]);
    let kind = if takes_digits { "handwritten digits" } else { "test patterns" };
    printkln!("Running {} {}", INPUT_COUNT, kind);
    defmt::info!("the source has {=u32} {=str}", INPUT_COUNT, kind);

    let mut inputs = BUFFER.take();
    for index in 0..INPUT_COUNT as usize {
        sleep(Duration::millis_at_least(CONFIG_SAMPLE_PAUSE_MS as Tick));
        let label = if takes_digits {
            let digit = index % LABELS.len();
            fill(inputs, |pixel| IMAGES[digit * PIXELS + pixel]);
            Some(LABELS[digit].into())
        } else {
            fill(inputs, |element| (element ^ index) as u8);
            None
        };
        inputs = PARKER.block_on(async {
            FILLED.send(Sample { inputs, label }).await;
            EMPTIED.receive().await
        });
    }
}

/// Sets every element to a value from 0 to 1, given its brightness from 0 to 255.
fn fill(inputs: &mut Inputs, brightness: impl Fn(usize) -> u8) {
    for (info, bytes) in TensorInfo::share_out(PLAN.inputs, inputs) {
        tensor::write(info, bytes, |element| f32::from(brightness(element)) / 255.0);
    }
}
