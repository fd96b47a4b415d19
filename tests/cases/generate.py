"""Rewrites the conformance cases in this folder; docs/contributing.md describes them."""

import argparse
import copy
import json
import logging
import shutil
import warnings
import zlib
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

import torch
import yaml
from torch import Tensor
from torch.fx import Node

from case import FLOWS, Case, Signature
from float_cases import FLOAT_CASES
from npu_cases import FEEDBACK, NPU_CASES
from npu_state import with_feedback
from quantised_cases import QUANTISED_CASES
from rushlight.difference import differences
from rushlight.executor import call_folder, save_tensors
from rushlight.lowering import Method, Program, call_lowered, computes_in_float, lower
from rushlight.model import Model, Tensors, call_each
from rushlight.running import on_reference_model
from rushlight.targets import CortexM, EthosU, Target

HERE = Path(__file__).parent
CASES = QUANTISED_CASES | FLOAT_CASES | NPU_CASES | {"npu_state": FEEDBACK}
CALIBRATION_SAMPLES = 8
# The second call is louder than the calibration data, so that results saturate.
GAINS = (1.0, 1.5)
# More error than this against PyTorch is a miscompiled case, not quantisation.
MOST_LOSS = 0.1
# The Python versions of these compute in float, so integer kernels may differ by a step.
APPROXIMATE = ("cortex_m::softmax", "cortex_m::quantized_avg_pool2d")


def draw(signature: Signature, gain: float = 1.0) -> Tensors:
    def tensor(index: int, shape: Sequence[int]) -> Tensor:
        # Each input has its own range, and so its own scale and zero point.
        values = torch.rand(shape) * 2 + 0.5 if signature.positive else torch.randn(shape) + 0.3 - index / 2
        values *= gain * (1 + index / 3)
        return values.to(memory_format=torch.channels_last) if signature.channels_last else values

    return tuple(tensor(index, shape) for index, shape in enumerate(signature.shapes))


@torch.no_grad()
def instantiate(signature: Signature) -> Model:
    module = copy.deepcopy(signature.module).eval()
    for name, values in module.state_dict().items():
        if name.endswith("running_var"):
            values.uniform_(0.5, 2)
        elif values.is_floating_point():
            values.normal_(std=values[0].numel() ** -0.5 if values.dim() > 1 else 0.5)
    if signature.channels_last:
        module.to(memory_format=torch.channels_last)
    samples = [draw(signature) for _ in range(CALIBRATION_SAMPLES)]
    return Model(module, samples[0], samples)


def step(output: Node) -> float | None:
    """The scale that the output was dequantised with, if it was."""
    if "dequantize_per_tensor" not in str(output.target):
        return None
    scale = output.args[1]
    assert isinstance(scale, float)
    return scale


def write_calls(folder: Path, calls: Sequence[Tensors], expected: Sequence[Tensors]) -> None:
    for call, (inputs, outputs) in enumerate(zip(calls, expected, strict=True)):
        save_tensors(call_folder(folder, call), "input", inputs)
        save_tensors(call_folder(folder, call), "expected", outputs)


def write_feedback(folder: Path, signature: Signature, program: Program) -> bytes:
    """Gives the file, in which each call's output is the next call's second input."""
    boundary = program.methods["forward"].boundary
    assert boundary
    drawn = [boundary.encode(draw(signature)) for _ in range(3)]
    calls, states = [inputs[:1] for inputs in drawn], [drawn[0][1:]]
    for inputs in calls:
        states += on_reference_model(program, [inputs + states[-1]])
    write_calls(folder, calls, states[1:])
    return with_feedback(program, states[0][0])


def write_method(
    folder: Path, signature: Signature, model: Model, program: Program, method: Method, target: Target
) -> None:
    calls = [draw(signature, gain) for gain in GAINS]
    if isinstance(target, EthosU):
        expected = on_reference_model(program, calls)
    elif isinstance(target, CortexM):
        expected = call_lowered(method, calls, target)
        loss = differences(
            call_lowered(method, model.samples, target), call_each(model.module, model.samples)
        )
        if any(each.relative > MOST_LOSS for each in loss):
            raise SystemExit(f"{folder}: the export differs from PyTorch by {', '.join(map(str, loss))}")
    else:
        expected = call_each(model.module, calls)
    write_calls(folder, calls, expected)


def write_case(name: str, case: Case, flow: str) -> None:
    torch.manual_seed(zlib.crc32(name.encode()))
    target = FLOWS[flow]
    models = {method: instantiate(signature) for method, signature in case.methods.items()}
    with case.exporter_patch():
        program = lower(models, target)

    for method_name, method in program.methods.items():
        folder = HERE / (name if method_name == "forward" else f"{name}_{method_name}") / flow
        if name in QUANTISED_CASES and (in_float := computes_in_float(method)):
            raise SystemExit(f"{folder}: the exporter did not quantise {', '.join(in_float)}")
        shutil.rmtree(folder, ignore_errors=True)
        signature, pte = case.methods[method_name], program.pte
        if case is FEEDBACK:
            pte = write_feedback(folder, signature, program)
        else:
            write_method(folder, signature, models[method_name], program, method, target)
        meta = {
            "operators": method.operators,
            "max_steps": int(any(operator.startswith(APPROXIMATE) for operator in method.operators)),
            "step": [step(output) for output in method.lowered.graph.output_node().args[0]],
        }
        if len(models) > 1:
            meta["method"] = method_name
        (folder / "meta.json").write_text(json.dumps(meta, indent=1) + "\n")
        (folder / "model.pte").write_bytes(pte)
        program.serialised.write_tensor_data_to_file(str(folder))


def operators_used(flows: Iterable[str]) -> set[str]:
    files = [path for flow in flows for path in HERE.glob(f"*/{flow}/meta.json")]
    return {operator for path in files for operator in json.loads(path.read_text())["operators"]}


def require_every_operator() -> None:
    listing = resources.files("executorch.backends.cortex_m.ops").joinpath("operators.yaml").read_text()
    operators = {entry["func"].partition("(")[0] for entry in yaml.safe_load(listing)}
    for core in ("cortex-m55", "cortex-m4"):
        flows = [
            flow for flow, target in FLOWS.items() if isinstance(target, CortexM) and target.name == core
        ]
        if unused := operators - operators_used(flows):
            raise SystemExit(f"no case for {core} uses {', '.join(sorted(unused))}")
    print(f"the cases use all {len(operators)} cortex_m operators on both cores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help="rewrite only these")
    names = parser.parse_args().names
    if unknown := set(names) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    if not names:
        for stale in {path.parents[1] for path in HERE.glob("*/*/model.pte")}:
            shutil.rmtree(stale)
    for name in names or CASES:
        for flow in CASES[name].flows:
            print(f"{name}/{flow}", flush=True)
            write_case(name, CASES[name], flow)
    require_every_operator()


if __name__ == "__main__":
    main()
