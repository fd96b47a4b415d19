"""Builds ../run_model for one simulated NPU after another, in one build folder."""

import re
from pathlib import Path

import harness
import numpy as np
import pytest
from application import App, slow, with_npu

DIGITS = harness.ROOT / "models/digits.py"


@pytest.fixture(scope="module")
def for_u65(app: App) -> Path:
    program = app.models / "for the U65.pte"
    harness.rushlight("export", DIGITS, "--target", "ethos-u65-256", "-o", program)
    return program


def assert_runs_as_on_the_host(app: App, npu: str, memory_mode: str, folder: Path) -> None:
    assert f"SIMULATED {npu} with {memory_mode}" in app.make()
    program, image = app.build / "modules/rushlight/model.pte", harness.first_digit()
    assert re.search(f"{npu} with \\w+ and {memory_mode}", harness.rushlight("inspect", program))
    np.save(folder / "image.npy", image)
    harness.rushlight("run", program, "-i", folder / "image.npy", "-o", folder)
    output, _ = app.run(image)
    np.testing.assert_array_equal(output, np.load(folder / "output_0.npy").ravel())
    assert output.argmax() == (harness.ROOT / "models/digits/labels.bin").read_bytes()[0]


def test_another_npu_gives_a_new_image_without_a_pristine_build(app: App, tmp_path: Path) -> None:
    app.configure(DIGITS, *with_npu("U55_128"))
    assert_runs_as_on_the_host(app, "ethos-u55-128", "Shared_Sram", tmp_path)
    app.configure(DIGITS, *with_npu("U85_256"))
    assert_runs_as_on_the_host(app, "ethos-u85-256", "Sram_Only", tmp_path)


@slow
@pytest.mark.parametrize(
    ("choice", "memory_mode"),
    [
        ("U55_64", "Sram_Only"),
        ("U55_256", "Shared_Sram"),
        ("U65_512", "Shared_Sram"),
        ("U85_128", "Shared_Sram"),
        ("U85_512", "Dedicated_Sram_256KB"),
        ("U85_1024", "Dedicated_Sram"),
        ("U85_2048", "Dedicated_Sram_512KB"),
    ],
)
def test_every_other_npu_and_memory_mode(app: App, choice: str, memory_mode: str, tmp_path: Path) -> None:
    app.configure(DIGITS, *with_npu(choice), f"CONFIG_EXECUTORCH_ETHOS_U_{memory_mode.upper()}=y")
    assert_runs_as_on_the_host(app, f"ethos-{choice.lower().replace('_', '-')}", memory_mode, tmp_path)


@slow
def test_the_system_configuration_reaches_vela(app: App) -> None:
    name = "Ethos_U55_Deep_Embedded"
    app.configure(DIGITS, *with_npu("U55_128"), f'CONFIG_EXECUTORCH_ETHOS_U_SYSTEM_CONFIG="{name}"')
    app.make()
    assert name in harness.rushlight("inspect", app.build / "modules/rushlight/model.pte")


@slow
def test_the_devicetree_can_give_the_fast_scratch(tmp_path: Path) -> None:
    app, overlay = App(tmp_path), "&ethosu0 {{ fast-memory-region = <&{}>; }};\n"
    app.configure(DIGITS, *with_npu("U65_256"))
    (app.source / "app.overlay").write_text(overlay.format("dtcm"))
    assert "ethos-u65-256 cannot reach its fast-memory-region" in app.make(succeeds=False)
    (app.source / "app.overlay").write_text(overlay.format("isram"))
    assert_runs_as_on_the_host(app, "ethos-u65-256", "Dedicated_Sram_384KB", tmp_path)


@pytest.mark.parametrize(
    ("settings", "sides"),
    [
        (with_npu("U85_256"), ("ethos-u65-256", "ethos-u85-256")),
        (with_npu("U65_512"), ("ethos-u65-256", "ethos-u65-512")),
        (
            (*with_npu("U65_256"), "CONFIG_EXECUTORCH_ETHOS_U_SHARED_SRAM=y"),
            ("Dedicated_Sram_384KB", "Shared_Sram"),
        ),
        ((), ("ethos-u65-256", "no NPU")),
    ],
)
def test_a_pte_for_another_npu_fails_the_build_naming_both_sides(
    app: App, for_u65: Path, settings: tuple[str, ...], sides: tuple[str, str]
) -> None:
    app.configure(for_u65, *settings)
    refusal = re.search(r"error: (.*?)(FAILED|ninja)", app.make(succeeds=False, pytorch=False))
    assert refusal and all(side in refusal[1] for side in sides), refusal


@pytest.mark.parametrize(
    ("option", "part", "region"),
    [
        ("CONFIG_EXECUTORCH_ARENA_REGION", "arena", "DTCM"),
        ("CONFIG_EXECUTORCH_WEIGHTS_REGION", "weights", "ITCM"),
        ("CONFIG_EXECUTORCH_ETHOS_U_FAST_SCRATCH_REGION", "fast scratch", "DTCM"),
    ],
)
def test_memory_that_the_npu_cannot_reach_fails_the_build(
    app: App, for_u65: Path, option: str, part: str, region: str
) -> None:
    app.configure(for_u65, *with_npu("U65_256"), f'{option}=""')
    log = app.make(succeeds=False, pytorch=False)
    assert f"The {part} would be in {region}, which the ethos-u65-256 cannot reach" in log
    assert f'Set {option} to "SRAM" or "ISRAM" or "DDR4"' in log


@slow
def test_without_the_simulator_none_is_linked_and_qemu_has_no_npu(app: App, for_u65: Path) -> None:
    app.configure(for_u65, "CONFIG_ETHOS_U=y", "CONFIG_ETHOS_U65_256=y")
    assert "SIMULATED" not in app.make(pytorch=False)
    assert not re.search(rb"ethosu_sim|rushlight_simulator", (app.build / "zephyr/zephyr.elf").read_bytes())
    with harness.booted(app.build, "mps3-an547") as console:
        assert "Done: Zephyr's driver found no ethos-u65-256" in console
