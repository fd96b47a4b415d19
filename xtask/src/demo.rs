//! The half of `cargo xtask demo` that needs no Zephyr: the digits model on the bare-metal runner.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::NpyFile;

use crate::npy;
use crate::project::{Project, heading};

const CORE: &str = "cortex-m55";
const IMAGE_SHAPE: [u64; 4] = [1, 1, 28, 28];
const FEWEST_CORRECT: usize = 95;

pub fn on_bare_metal(project: &Project) -> Result<()> {
    let (sh, rushlight) = (&project.sh, project.build_rushlight()?);
    let folder = sh.create_temp_dir()?;
    let folder = folder.path();
    let model = folder.join("digits.pte");

    heading("Exporting models/digits.py");
    sh.cmd(&rushlight).args(["export", "models/digits.py", "--target", CORE, "-o"]).arg(&model).run()?;

    let labels = sh.read_binary_file("models/digits/labels.bin")?;
    let images = sh.read_binary_file("models/digits/images.bin")?;
    heading(&format!(
        "Classifying {} digits on an emulated {CORE}, without an operating system",
        labels.len()
    ));
    let mut run = sh.cmd(&rushlight).arg("run").arg(&model).args(["--on", CORE, "-o"]).arg(folder);
    for (index, pixels) in images.chunks(IMAGE_SHAPE.iter().product::<u64>() as usize).enumerate() {
        let input = folder.join(format!("image_{index}.npy"));
        npy::write(&input, &IMAGE_SHAPE, pixels.iter().map(|&pixel| f32::from(pixel) / 255.0))?;
        run = run.arg("-i").arg(input);
    }
    // The shell should not echo a hundred file names.
    let run = run.quiet().ignore_stdout();
    run.run().ok().context("`rushlight run` failed, as it explains above")?;

    let mut correct = 0;
    for (call, &label) in labels.iter().enumerate() {
        let outputs = if call == 0 { folder.into() } else { folder.join(format!("call_{call}")) };
        let (digit, probability) = read_prediction(&outputs.join("output_0.npy"))?;
        let is_correct = digit == usize::from(label);
        let verdict = if is_correct { String::new() } else { format!(", but it is a {label}") };
        println!("image {call:2}: {digit} with probability {probability:.2}{verdict}");
        correct += usize::from(is_correct);
    }
    println!("{correct} of {} digits classified correctly", labels.len());
    ensure!(correct >= FEWEST_CORRECT, "at least {FEWEST_CORRECT} should have been");
    Ok(())
}

/// The likeliest digit and its probability.
fn read_prediction(path: &Path) -> Result<(usize, f32)> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let probabilities: Vec<f32> = NpyFile::new(file)?.into_vec()?;
    probabilities
        .into_iter()
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .context("the model gave no output")
}
