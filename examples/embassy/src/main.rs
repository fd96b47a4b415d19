//! One task supplies handwritten digits, and another classifies them.
#![no_std]
#![no_main]

// For its critical section.
use cortex_m as _;
use embassy_executor::Spawner;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use rushlight::{Arena, Input, Model, Output};
use semihosting::println;
use static_cell::ConstStaticCell;

mod digits {
    include!(concat!(env!("OUT_DIR"), "/digits/model.rs"));
}

const PIXELS: usize = digits::INPUT_ELEMENTS[0];
static IMAGES: &[u8] = include_bytes!("../../../models/digits/images.bin");
static LABELS: &[u8] = include_bytes!("../../../models/digits/labels.bin");

static CAPTURED: Channel<CriticalSectionRawMutex, [f32; PIXELS], 1> = Channel::new();

#[embassy_executor::task]
async fn camera() {
    for image in IMAGES.as_chunks::<PIXELS>().0 {
        CAPTURED.send(image.map(|pixel| f32::from(pixel) / 255.0)).await;
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    static ARENA: ConstStaticCell<Arena<{ digits::ARENA_BYTES }>> = ConstStaticCell::new(Arena::new());
    let mut model = Model::new(&digits::PLAN, ARENA.take()).unwrap();
    spawner.spawn(camera().unwrap());

    let mut correct = 0;
    for &label in LABELS {
        let (image, mut scores) = (CAPTURED.receive().await, [0f32; digits::OUTPUT_ELEMENTS[0]]);
        // This blocks. Tasks that must go on meanwhile belong in an interrupt executor.
        model.run(&[Input::new(&image)], &mut [Output::new(&mut scores)]).unwrap();
        let class = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        correct += usize::from(class == Some(label.into()));
    }
    println!("{correct} of {} digits classified correctly", LABELS.len());
    semihosting::process::exit(0)
}
