//! The inference thread.

use heapless::Vec;
use rushlight_zephyr::live::link::{self, Message, Summary};
use rushlight_zephyr::live::{self, Inference, LiveModel};
use rushlight_zephyr::model::{INPUT_ELEMENTS, OUTPUT_ELEMENTS, PLAN, STACK_BYTES};
use rushlight_zephyr::{Input, Output, TensorInfo};
use static_cell::ConstStaticCell;
use zephyr::printkln;

use crate::kernel::Parker;
use crate::source::{self, Sample};
use crate::tensor::{Inputs, Outputs};

#[zephyr::thread(stack_size = STACK_BYTES + 2048)]
pub fn thread(model: LiveModel) {
    static PARKER: Parker = Parker::new();
    static OUTPUTS: ConstStaticCell<Outputs> = ConstStaticCell::new(Outputs::new());

    let (mut model, outputs) = (model, OUTPUTS.take());
    let mut summary = Summary::default();
    for index in 0..source::INPUT_COUNT {
        let Sample { inputs, label } = PARKER.block_on(source::FILLED.receive());
        let Inference { class, cycles, .. } = run(&mut model, inputs, outputs, label);
        PARKER.block_on(source::EMPTIED.send(inputs));

        report(index, class, label, cycles);
        summary.inferences += 1;
        summary.labelled += u32::from(label.is_some());
        summary.correct += u32::from(label == Some(class));
    }

    defmt::info!("finished {=u32} inferences", summary.inferences);
    summary.dropped = link::dropped();
    if summary.labelled > 0 {
        printkln!("{} of {} digits classified correctly", summary.correct, summary.labelled);
    }
    printkln!("Done: {} inferences, {} stream messages dropped", summary.inferences, summary.dropped);
    link::send(&Message::Summary(summary));
}

/// The module streams the result.
fn run(model: &mut LiveModel, inputs: &mut Inputs, outputs: &mut Outputs, label: Option<u32>) -> Inference {
    let inputs: Vec<_, { INPUT_ELEMENTS.len() }> = TensorInfo::share_out(PLAN.inputs, inputs)
        .map(|(info, bytes)| Input::from_bytes(info.dtype, bytes))
        .collect();
    let mut outputs: Vec<_, { OUTPUT_ELEMENTS.len() }> = TensorInfo::share_out(PLAN.outputs, outputs)
        .map(|(info, bytes)| Output::from_bytes(info.dtype, bytes))
        .collect();
    model.classify(&inputs, &mut outputs, label).unwrap_or_else(|error| panic!("inference failed: {error}"))
}

fn report(index: u32, class: u32, label: Option<u32>, cycles: u32) {
    let microseconds = u64::from(cycles) * 1_000_000 / u64::from(live::cycles_per_second());
    match label {
        Some(label) if label != class => {
            defmt::warn!("input {=u32} is a {=u32}, not a {=u32}", index, label, class);
            printkln!("input {:3}: class {} in {} us, but it is {}", index, class, microseconds, label);
        }
        _ => printkln!("input {:3}: class {} in {} us", index, class, microseconds),
    }
}
