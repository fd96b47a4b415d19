//! The inference thread.

use heapless::Vec;
use rushlight_wire::{Inference, Message, Summary};
use rushlight_zephyr::model::{INPUT_ELEMENTS, OUTPUT_ELEMENTS, PLAN, STACK_BYTES};
use rushlight_zephyr::{Input, Model, Output};
use static_cell::ConstStaticCell;
use zephyr::printkln;

use crate::kernel::{self, Parker};
use crate::source::{self, Sample};
use crate::stream;
use crate::tensor::{self, Inputs, Outputs};

#[zephyr::thread(stack_size = STACK_BYTES + 2048)]
pub fn thread(model: Model<'static>) {
    static PARKER: Parker = Parker::new();
    static OUTPUTS: ConstStaticCell<Outputs> = ConstStaticCell::new(Outputs::new());

    let (mut model, outputs) = (model, OUTPUTS.take());
    let mut summary = Summary::default();
    for index in 0..source::INPUT_COUNT {
        let Sample { inputs, label } = PARKER.block_on(source::FILLED.receive());
        let cycles = run(&mut model, inputs, outputs);
        PARKER.block_on(source::EMPTIED.send(inputs));

        let (info, scores) = outputs.split(PLAN.outputs).next().expect("the model has an output");
        let (class, score) = tensor::largest(info, scores);
        report(Inference { index, class, score, label, cycles });
        summary.inferences += 1;
        summary.labelled += u32::from(label.is_some());
        summary.correct += u32::from(label == Some(class));
    }

    defmt::info!("finished {=u32} inferences", summary.inferences);
    summary.dropped = stream::dropped();
    if summary.labelled > 0 {
        printkln!("{} of {} digits classified correctly", summary.correct, summary.labelled);
    }
    printkln!("Done: {} inferences, {} stream messages dropped", summary.inferences, summary.dropped);
    PARKER.block_on(stream::finish(summary));
}

/// Returns the cycles that the inference took.
fn run(model: &mut Model, inputs: &mut Inputs, outputs: &mut Outputs) -> u32 {
    let inputs: Vec<_, { INPUT_ELEMENTS.len() }> =
        inputs.split(PLAN.inputs).map(|(info, bytes)| Input::from_bytes(info.dtype, bytes)).collect();
    let mut outputs: Vec<_, { OUTPUT_ELEMENTS.len() }> =
        outputs.split(PLAN.outputs).map(|(info, bytes)| Output::from_bytes(info.dtype, bytes)).collect();

    let start = kernel::cycles();
    let result = model.run(&inputs, &mut outputs);
    let cycles = kernel::cycles().wrapping_sub(start);
    if let Err(error) = result {
        panic!("inference failed: {error}");
    }
    cycles
}

fn report(inference: Inference) {
    stream::offer(Message::Inference(inference));

    let Inference { index, class, label, cycles, .. } = inference;
    let microseconds = u64::from(cycles) * 1_000_000 / u64::from(kernel::CYCLES_PER_SECOND);
    match label {
        Some(label) if label != class => {
            defmt::warn!("input {=u32} is a {=u32}, not a {=u32}", index, label, class);
            printkln!("input {:3}: class {} in {} us, but it is {}", index, class, microseconds, label);
        }
        _ => printkln!("input {:3}: class {} in {} us", index, class, microseconds),
    }
}
