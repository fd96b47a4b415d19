"""Takes one subtest through upstream's export stages, and saves what is needed to judge a run of it.

This module's code is part of the cache key. Whatever shapes a saved case belongs here, and nothing else does.
"""

import copy
import json
import random
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from rushlight import tosa


@dataclass(frozen=True)
class Subtest:
    """The arguments of one of a test's calls to `lower_and_run_model`."""

    model: nn.Module
    inputs: Any
    random_inputs: bool
    dynamic_shapes: Any


def seed(name: str) -> None:
    """Gives a test the same weights and inputs in every flow, process and order."""
    random.seed(name)
    torch.manual_seed(zlib.crc32(name.encode()))


def export(subtest: Subtest, flow: Any, folder: Path) -> None:
    """Fills the folder, also if a stage fails. `flow` is one of upstream's `TestFlow`s."""
    saved = _Saved(folder)
    # The test's later subtests must draw the same numbers whether or not this one was cached.
    with torch.random.fork_rng(devices=[]):
        try:
            _run_stages(subtest, flow, saved)
        except Exception as error:
            saved.facts["failure"] = {"stage": saved.stage, "message": _describe(error)}
    (folder / "case.json").write_text(json.dumps(saved.facts, indent=1))


class _Saved:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stage = ""
        self.facts: dict[str, Any] = {"seconds": {}, "dtypes": {}, "unavailable": {}}

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        self.stage = stage
        start = time.perf_counter()
        try:
            yield
        finally:
            self.facts["seconds"][stage] = time.perf_counter() - start

    def values(self, role: str, tree: Any) -> None:
        leaves = [leaf for leaf in pytree.tree_leaves(tree) if leaf is not None]
        for index, leaf in enumerate(leaves):
            np.save(self.folder / f"{role}_{index}.npy", _array(leaf))
        self.facts["dtypes"][role] = [_dtype(leaf) for leaf in leaves]

    def if_possible(self, role: str, compute: Callable[[], Any]) -> None:
        try:
            self.values(role, compute())
        except Exception as error:
            self.facts["unavailable"][role] = _describe(error)


def _run_stages(subtest: Subtest, flow: Any, saved: _Saved) -> None:
    from executorch.backends.test.harness.stages import StageType

    with saved.timed("eager"):
        _call(subtest.model.eval(), subtest.inputs)
    with saved.timed("prepare"):
        tester = flow.tester_factory(subtest.model, _cloned(subtest.inputs))
        # The tester's inputs are in the flow's memory layout.
        inputs = _cloned(
            next(tester.generate_random_inputs()) if subtest.random_inputs else tester.example_inputs
        )
        saved.values("input", inputs)
    if flow.quantize:
        with saved.timed("quantize"):
            tester.quantize(flow.quantize_stage_factory() if flow.quantize_stage_factory else None)
    with saved.timed("export"):
        tester.export(tester._get_default_stage(StageType.EXPORT, dynamic_shapes=subtest.dynamic_shapes))
    with saved.timed("reference"):
        reference = tester.get_artifact().module() if flow.quantize else subtest.model
        saved.values("reference", _call(reference, inputs))
        if not flow.quantize:
            saved.if_possible("float64", lambda: _call_in_double(subtest.model, inputs))
    with saved.timed("lower"), _recorded_graphs(flow) as compiled:
        tester.to_edge_transform_and_lower()
    with saved.timed("describe"):
        # Serialising rewrites the graph in place, into a form that PyTorch cannot run.
        lowered, graphs = tester.get_artifact().exported_program(), dict(compiled)
        saved.if_possible("lowered", lambda: _call_lowered(lowered, graphs, inputs))
        for index, graph in enumerate(graphs.values()):
            (saved.folder / f"partition_{index}.tosa").write_bytes(graph)
        saved.facts |= _count_operators(lowered)
        (saved.folder / "graph.json").write_text(json.dumps(list(map(_node, lowered.graph.nodes)), indent=1))
    with saved.timed("serialize"):
        program = tester.to_executorch().get_artifact()
        (saved.folder / "model.pte").write_bytes(program.buffer)
        [plan] = program.executorch_program.execution_plan
        saved.facts["output_count"] = len(plan.outputs)
        saved.facts["kernels"] = sorted(f"{each.name}.{each.overload}".rstrip(".") for each in plan.operators)


def _cloned(tree: Any) -> Any:
    return pytree.tree_map_only(Tensor, Tensor.clone, tree)


def _call(module: nn.Module, inputs: Any) -> Any:
    with torch.no_grad():
        return module(*_cloned(inputs))


def _call_in_double(model: nn.Module, inputs: Any) -> Any:
    inputs = pytree.tree_map_only(Tensor, lambda x: x.double() if x.is_floating_point() else x, inputs)
    return _call(copy.deepcopy(model).double(), inputs)


def _recorded_graphs(flow: Any) -> AbstractContextManager[list[tuple[bytes, bytes]]]:
    return tosa.recorded() if flow.backend == "arm" else nullcontext([])


def _call_lowered(program: ExportedProgram, graphs: tosa.Graphs, inputs: Any) -> Any:
    module = (
        tosa.with_reference_model(program.module(check_guards=False), graphs) if graphs else program.module()
    )
    with _exact_integer_convolutions():
        return _call(module, inputs)


@contextmanager
def _exact_integer_convolutions() -> Iterator[None]:
    """PyTorch lacks some int32 convolutions that the Python operators ask for. A double holds any int32."""

    def in_double(convolve: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def call(image: Tensor, *arguments: Any, **options: Any) -> Tensor:
            if image.dtype != torch.int32:
                return convolve(image, *arguments, **options)
            arguments, options = pytree.tree_map_only(Tensor, Tensor.double, (arguments, options))
            return convolve(image.double(), *arguments, **options).to(image.dtype)

        return call

    names = ("conv2d", "conv_transpose2d")
    with mock.patch.multiple(nn.functional, **{name: in_double(getattr(torch, name)) for name in names}):  # type: ignore[call-overload]
        yield


def _count_operators(program: ExportedProgram) -> dict[str, Counter[str]]:
    from executorch.backends.test.suite.reporting import count_ops
    from executorch.exir.lowered_backend_module import get_lowered_backend_modules

    delegates = get_lowered_backend_modules(program.graph_module)
    return {
        "operators": count_ops(program),
        "delegated": sum((count_ops(delegate.original_module) for delegate in delegates), Counter()),
    }


def _node(node: torch.fx.Node) -> dict[str, Any]:
    target: Any = node.target
    operator = target.name() if hasattr(target, "name") else getattr(target, "__name__", node.op)
    results = [leaf for leaf in pytree.tree_leaves(node.meta.get("val")) if isinstance(leaf, Tensor)]
    return {
        "name": node.name,
        "operator": operator,
        "inputs": [each.name for each in node.all_input_nodes],
        "arguments": [str(each) for each in (*node.args, *node.kwargs.items())],
        "dtypes": [_dtype(result) for result in results],
        "shapes": [str(list(result.shape)) for result in results],
        "strides": [str(list(result.stride())) for result in results],
    }


def _array(value: Any) -> np.ndarray[Any, Any]:
    if isinstance(value, Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    return np.array(value, order="C")


def _dtype(value: Any) -> str:
    return str(value.dtype if isinstance(value, Tensor) else np.array(value).dtype).removeprefix("torch.")


def _describe(error: BaseException) -> str:
    """Raises the error again if it tells of this machine rather than of the case, so that it is not saved."""
    # The exporter wraps a pass's exception in one that only lists the passes.
    while type(error) is Exception and error.__cause__:
        error = error.__cause__
    if isinstance(error, OSError | MemoryError | ImportError) or "can't allocate memory" in str(error):
        raise error
    return f"{type(error).__name__}: {str(error).strip()}"[:2000]
