"""What twister's run of ../named_models leaves out: arenas of their own, and refusals."""

import re
from pathlib import Path

import harness
from application import App, slow

COUNTER = """
import torch

class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1, 4))

    def forward(self, x):
        return self.total.add_(x) * 2

ModelUnderTest, ModelInputs = Counter(), (torch.ones(1, 4),)
"""

RUST_MAIN = """
#![no_std]

use rushlight_zephyr::{Input, Output, models};

#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    let (mut pair, mut digits) = (models::pair::take().unwrap(), models::r#type::take().unwrap());
    static BLANK: [f32; models::r#type::INPUT_ELEMENTS[0]] = [0.0; 28 * 28];
    let (mut results, mut chances) = ([0.0f32; 6], [0.0f32; 10]);
    digits.run(&[Input::new(&BLANK[..])], &mut [Output::new(&mut chances[..])]).unwrap();
    pair.run(&[Input::new(&[0.5f32; 6][..])], &mut [Output::new(&mut results[..])]).unwrap();
    let tenths = |value: f32| (value * 10.0 + 0.5) as i32;
    let (total, again) = (tenths(chances.iter().sum()), models::pair::take().is_some());
    zephyr::printkln!("Done: {:?} {} {}", results.map(tenths), total, again);
}
"""


def arena_bytes(app: App) -> tuple[int, list[int]]:
    """What the image sets aside, and what each model needs."""
    sections = re.findall(
        r"\.noinit\.rushlight_arena\s+\w+\s+(\w+)", (app.build / "zephyr/zephyr.map").read_text()
    )
    headers = "".join(path.read_text() for path in app.build.glob("modules/rushlight/baked/**/model.h"))
    return sum(int(size, 16) for size in sections), list(map(int, re.findall(r"_ARENA_BYTES (\d+)", headers)))


def test_a_model_with_state_may_not_share_its_arena(app: App, digits: Path) -> None:
    (app.models / "counter.py").write_text(COUNTER)
    models = f"CONFIG_EXECUTORCH_MODELS=\"digits='{digits}' counter='{app.models}/counter.py' --no-quantize\""
    app.configure("", models, "CONFIG_EXECUTORCH_SHARED_ARENA=y")
    log = app.make(succeeds=False)
    assert (
        "The model counter keeps 16 bytes of state" in log
        and "Turn CONFIG_EXECUTORCH_SHARED_ARENA off" in log
    )


@slow
def test_arenas_take_the_largest_size_if_shared_and_the_sum_if_not(tmp_path: Path, digits: Path) -> None:
    app = App(tmp_path, "named_models")
    app.make()
    reserved, needed = arena_bytes(app)
    assert len(needed) == 2 and 0 <= reserved - max(needed) < 16

    app.configure(digits, "CONFIG_EXECUTORCH_SHARED_ARENA=n")
    app.make()
    reserved, needed = arena_bytes(app)
    assert len(needed) == 3 and 0 <= reserved - sum(needed) < 32
    with harness.booted(app.build, "mps3-an547", last_line="PROJECT EXECUTION") as console:
        assert "PROJECT EXECUTION SUCCESSFUL" in console


@slow
def test_a_faulty_list_of_models_is_refused(app: App, digits: Path) -> None:
    for models, message in (
        (f"'{digits}'", "Write each model as name=model"),
        (f"a='{digits}' a='{digits}'", "uses the name a twice"),
        (f"a='{digits}' --per-tensor", "which is exported already. Remove its options: --per-tensor"),
    ):
        app.configure("", f'CONFIG_EXECUTORCH_MODELS="{models}"')
        assert message in app.make(succeeds=False)


@slow
def test_rust_takes_named_models_that_share_an_arena(tmp_path: Path, digits: Path) -> None:
    app = App(tmp_path, "rust_app")
    (app.source / "src/lib.rs").write_text(RUST_MAIN)
    app.defaults = "CONFIG_RUST=y\nCONFIG_EXECUTORCH_ARM=y\nCONFIG_EXECUTORCH_SHARED_ARENA=y"
    app.configure("", f"CONFIG_EXECUTORCH_MODELS=\"pair=model.py type='{digits}'\"")
    app.make()
    with harness.booted(app.build, "mps3-an547") as console:
        assert "Done: [10, 0, 10, 0, 10, 0] 10 false" in console
