"""Builds the docs' C and Rust examples, and gives their commands a board."""

import re
import shutil
import signal
import subprocess
from pathlib import Path
from string import Template

import harness
import manual
import numpy as np
from application import SRAM, App, slow, with_npu
from live_board import powered

C_PROGRAM = """
#define main first_example
$baked_c
#undef main

$npu_file_c

static uint8_t memory[8192];

/* The highest, as a percentage. */
static int take_score(void)
{
	float highest = 0;

	ARRAY_FOR_EACH(scores, index) {
		highest = MAX(highest, scores[index]);
		scores[index] = 0;
	}
	return 100 * highest;
}

int main(void)
{
	const struct rushlight_input input = {RUSHLIGHT_INPUT_0_DTYPE, image, sizeof(image)};
	const struct rushlight_output output = {RUSHLIGHT_OUTPUT_0_DTYPE, scores, sizeof(scores)};
	struct rushlight_error error = {0};
	const struct rushlight_plan *plan;
	struct rushlight_model model;
	size_t needed;

	first_example();
	printk("baked: %d percent\\n", take_score());
	$load_c
	$counters_c
	printk("loaded: %d percent, %u jobs\\n", take_score(), (unsigned int)totals.jobs);
	{
		const uint8_t *file = (const uint8_t *)$sram;
		size_t file_bytes = *(const uint32_t *)(file + 12);

		$update_c
	}
	printk("version %u, error '%s'\\nReady\\n", rushlight_update_version(), error.message);
	return 0;
}
"""

RUST_PROGRAM = """#![no_std]

$extension_rust

fn examples() -> Result<(), rushlight_zephyr::Error> {
    let image = [0f32; 784];
    $baked_rust
    zephyr::printkln!("baked: {}", scores.iter().sum::<f32>() > 0.9);

    let (mut model, rows) = (rushlight_zephyr::models::batch::take().unwrap(), [1f32; 8]);
    let mut scores = [0f32; 4];
    $shaped_rust
    zephyr::printkln!("shaped: {:?} {:?}", output.shape(), scores);

    let mut model = rushlight_zephyr::models::extended::take().unwrap();
    model.run(&[Input::new(&[1f32; 4])], &mut [Output::new(&mut scores)])?;
    zephyr::printkln!("extended: {:?}", scores);
    Ok(())
}

rushlight_zephyr::extension!(rushlight_extension_Offset, |call| {
    let ([values], [out]) = call.tensors([0], [1])?;
    out.copy_from_slice(values);
    Ok(())
});

#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    zephyr::printkln!("Done: {:?}", examples());
}
"""


def filled(template: str) -> str:
    return Template(template).substitute({name: manual.example(name) for name in manual.RUN}, sram=SRAM)


def run(command: list[str], folder: Path, port: str = "") -> str:
    words = [port if word.startswith("/dev/tty") else word for word in command]
    words[0] = harness.COMMAND if words[0] == "rushlight" else words[0]
    if "monitor" not in words or "--port" not in words:
        return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
    # It goes on until Ctrl-C.
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as monitor:
        assert monitor.stdout
        greeting: str = monitor.stdout.readline()
        monitor.send_signal(signal.SIGINT)
        assert monitor.wait(harness.TIMEOUT_SECONDS) == 0
        return greeting


def test_the_c_examples_and_the_commands_for_a_board(tmp_path: Path) -> None:
    app, model = App(tmp_path, "update"), tmp_path / "model.pte"
    making_keys, (upload, sign, upload_signed) = (
        [command for command in manual.commands("updates") if command[0] == program]
        for program in ("openssl", "rushlight")
    )
    for command in making_keys:
        run(command, tmp_path)
    shutil.copy(tmp_path / "public.pem", app.source)
    harness.rushlight("export", harness.ROOT / "models/digits.py", "--target=ethos-u55-128", "-o", model)
    contents = ", ".join(map(str, model.read_bytes()))
    (app.source / "main.c").write_text(filled(C_PROGRAM).replace("/* ... */", contents))
    settings = (f'LOAD_MODELS="{model}"', "LOAD=y", "LINK_PROFILE=y")
    app.configure(
        harness.ROOT / "models/digits.py",
        *with_npu("U55_128"),
        *(f"CONFIG_EXECUTORCH_{setting}" for setting in settings),
    )
    app.make()
    run([word.replace("2", "1") for word in sign], tmp_path)
    harness.save_digits(tmp_path, 2)
    for name in ("digit.npy", "x.npy"):
        np.save(tmp_path / name, harness.first_digit())

    loader = ("-device", f"loader,file={tmp_path / 'model.slot'},addr={SRAM},force-raw=on")
    with powered(app.build, *loader) as board:
        console = board.console_until("Ready")
        assert re.search(r"baked: ([1-9]\d*) percent\s+loaded: \1 percent, [1-9] jobs", console), console
        assert "version 1, error ''" in console
        for command in manual.commands("live") + manual.commands("profile"):
            assert not manual.needs_a_board(command) or run(command, tmp_path, board.port)
        assert "version 2 in place of 1" in run(upload, tmp_path, board.port)
        run([word.replace("2", "3") for word in sign], tmp_path)
        assert "version 3 in place of 2" in run(upload_signed, tmp_path, board.port)


def test_the_rust_examples(tmp_path: Path, digits: Path) -> None:
    app, programs = App(tmp_path, "rust_app"), harness.ROOT / "tests/programs"
    (app.source / "src/lib.rs").write_text(filled(RUST_PROGRAM))
    manifest = (app.source / "Cargo.toml").read_text()
    (app.source / "Cargo.toml").write_text(
        manifest.replace("[dependencies]", '[dependencies]\nbytemuck = "1"')
    )
    settings = (
        "INT8_IO=n",
        "LOAD=n",
        f'MODELS="batch={programs}/batch.pte extended={programs}/extended.pte"',
        f'DATA_FILES="{programs}/batch.ptd"',
        'EXTENSIONS="demo::scale.out Offset"',
    )
    app.configure(
        digits, "CONFIG_MAIN_STACK_SIZE=16384", *(f"CONFIG_EXECUTORCH_{setting}" for setting in settings)
    )
    app.make()
    with harness.booted(app.build, "mps3-an547") as console:
        for line in ("baked: true", "[3, 1] [3.5, 3.5, 3.5, 0.0]", "[3.0, 3.0, 3.0, 3.0]", "Done: Ok"):
            assert line in console


@slow
def test_the_commands_that_build_and_run_the_sample(tmp_path: Path) -> None:
    for command in manual.commands("getting-started") + manual.commands("npu-drivers"):
        if command[0] == "west":
            # The run would never end, so QEMU is started apart.
            words = [word for word in command[2:] if word not in ("-t", "run")]
            run(["west", "build", "-p", "-d", "build", "-s", str(harness.ROOT), *words], tmp_path)
            with harness.booted(tmp_path / "build", "mps3-an547", last_line="Done") as console:
                assert int(re.findall(r"(\d+) of 100", console)[-1]) >= 95
        elif manual.needs_a_board(command):
            assert "of 100" in run(command, tmp_path)
