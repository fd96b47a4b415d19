"""Models that Kconfig has exported through TOSA, under Zephyr."""

import json
from pathlib import Path

import harness
import numpy as np
import pytest
from application import App, slow

CONVERSIONS = {"cortex_m::quantize_per_tensor.out", "cortex_m::dequantize_per_tensor.out"}


@pytest.mark.parametrize(
    "name", ["digits", *(pytest.param(f"workloads/{name}", marks=slow) for name in ("lstm", "transformer"))]
)
def test_a_model_runs_in_integers_between_its_boundaries(app: App, name: str, tmp_path: Path) -> None:
    app.configure(harness.ROOT / f"models/{name}.py", 'CONFIG_EXECUTORCH_EXPORT_TARGET="TOSA-1.0+INT"')
    app.make()
    [program] = (app.build / "modules/rushlight").rglob("*.pte")
    [method] = json.loads(harness.rushlight("inspect", "--json", program))["methods"]
    assert method["operators"] == dict.fromkeys(CONVERSIONS, 1)
    assert [graph["types"] for graph in method["tosa_graphs"]] == [["INT32", "INT8"]]

    data = np.random.default_rng(0).standard_normal(method["inputs"][0]["shape"], np.float32)
    np.save(tmp_path / "input.npy", data)
    harness.rushlight("run", program, "-i", tmp_path / "input.npy", "-o", tmp_path)
    output, cycles = app.run(data)
    np.testing.assert_array_equal(output, np.load(tmp_path / "output_0.npy").ravel())
    harness.assert_as_fast_as_bare_metal(cycles, program, data, tmp_path)
