import pytest

from running import BAKED, FULL, LOADED, Folder, RunError, as_array, difference, executable, loaded_on
from rushlight.errors import ExportError

from .trial import NPUS, Trial

__all__ = ["executable"]

# What Vela 5.2 gets wrong; docs/npu.md has the evidence. These must go on being caught.
MISCOMPILED = {
    **dict.fromkeys([2, 17, 39, 46, 78, 81, 116, 127, 137, 161, 180, 205, 206], "a concatenation or a pad"),
    **dict.fromkeys([67, 110, 133, 176, 210], "a table outside a small U55's memory"),
    **dict.fromkeys([118, 228], "a dilation that is split up and transposed"),
    **dict.fromkeys([49, 213, 235, 236], "a rescale into a pad"),
}
# Vela takes these from the partitioner, and then cannot compile them.
REFUSED = {23, 34, 47, 77, 92, 124, 143, 168, 169, 179, 198, 199, 209}

# Neighbouring seeds have different NPUs.
SEEDS = range(240) if FULL else [3, 5, 6, 7, 9, 11]
SOUND = [seed for seed in SEEDS if seed not in MISCOMPILED and seed not in REFUSED]


def problems(trial, folder, executable, options):
    outputs = Folder.write(folder, trial.program.pte, trial.inputs).run(executable, options)
    pairs = zip(outputs, trial.expected, strict=True)
    return [problem for [got], [wanted] in pairs if (problem := difference(got, as_array(wanted)))]


@pytest.mark.parametrize("seed", SOUND)
def test_a_random_network_equals_the_reference_model(seed, tmp_path, executable):
    trial = Trial.of(seed, tmp_path, executable)
    assert trial.program.partitions, trial.description
    # Once on the emulated core for each NPU.
    for options in [BAKED, LOADED] + [loaded_on("cortex-m55")] * (FULL and seed < len(NPUS)):
        assert not problems(trial, tmp_path, executable, options), trial.description


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed in MISCOMPILED])
def test_what_vela_miscompiles_shows_on_the_simulator(seed, tmp_path, executable):
    try:
        assert problems(Trial.of(seed, tmp_path, executable), tmp_path, executable, BAKED), MISCOMPILED[seed]
    except RunError as refusal:
        assert refusal.status == 1 and "command stream" in refusal.message


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed in REFUSED])
def test_what_vela_cannot_compile_is_reported(seed, tmp_path, executable):
    with pytest.raises((ExportError, RuntimeError), match="could not run on NPU"):
        Trial.of(seed, tmp_path, executable)
