"""Whole models on the simulated NPU, against the TOSA reference model."""

from collections import Counter

import pytest

from examples import conv, model_of, places_of
from random_graphs.trial import ResizingAsTheExecutor
from running import FULL
from rushlight import running, sources
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.export import export
from rushlight.placement import Place
from rushlight.targets import TARGETS

MODELS = [
    "workloads/conv1d",
    "workloads/lstm",
    "workloads/transformer",
    "workloads/unet",
    "bench/squeeze_excite",
]
EVERY = [(model, npu) for model in MODELS for npu in ("ethos-u55-128", "ethos-u85-256")]
QUICK = [
    ("workloads/conv1d", "ethos-u55-128"),
    ("workloads/unet", "ethos-u85-256"),
    ("workloads/unet", "ethos-u55-128"),
]


@pytest.mark.parametrize(("name", "npu"), EVERY if FULL else QUICK)
def test_a_model_gives_the_results_of_the_reference_model(checkout, executor, name, npu):
    result = export(sources.load_model(checkout / f"models/{name}.py"), TARGETS[npu], executor)
    run = result.fidelity.run
    resizes = places_of(result, "bilinear")
    weighted = Counter(places_of(result, "conv") + places_of(result, "linear")) - Counter(resizes)
    assert run.on_executor and set(weighted) == {Place.NPU}
    with ResizingAsTheExecutor(executor):
        expected = running.on_reference_model(result.program, run.inputs)
    for call, (outputs, wanted) in enumerate(zip(run.outputs, expected, strict=True)):
        assert all(got.equal(want) for got, want in zip(outputs, wanted, strict=True)), f"call {call}"
    if Place.FLOAT not in resizes:
        assert "output 0 equals the TOSA reference model's on the first call" in result.summary


def test_an_export_fails_if_the_npu_disagrees_with_its_graph(rushlight):
    class Mirroring(Executor):
        def call_each(self, pte, calls):
            return [tuple(each.flip(-1) for each in outputs) for outputs in super().call_each(pte, calls)]

    with pytest.raises(ExportError, match="the fault is in Vela or the simulator"):
        export(model_of(conv()), TARGETS["ethos-u55-128"], Mirroring(rushlight))
