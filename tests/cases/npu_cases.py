"""Cases for the Ethos-U delegate: the ways that its tensors meet those of the CPU."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from unittest import mock

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.ethosu.compile_spec import VelaExternalBlockPlacements
from torch import Tensor, nn

from case import Case, Graph, case
from rushlight import delegates

U55 = ["ethos-u55"]
PRODUCTS = [*U55, "ethos-u65", "ethos-u85"]
IMAGE = (1, 3, 8, 8)


def conv(inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, groups=groups)


def classifier() -> nn.Module:
    features = conv(3, 8), nn.ReLU(), conv(8, 8, 2, groups=8), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(32, 5))


def several_tensors(layer: nn.Module, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    hidden = layer(x)
    return hidden + y, hidden * y


def partitions(first: nn.Module, last: nn.Module, x: Tensor, late: Tensor) -> tuple[Tensor, Tensor]:
    """The NPU cannot sort. One tensor goes around it, and one input waits for the second job."""
    hidden = first(x)
    return last(hidden.topk(8).values + late) + hidden, hidden


def branch(first: nn.Module, last: nn.Module, x: Tensor, choice: Tensor) -> object:
    return last(torch.cond(choice.sum() > 0, lambda y: y.cumsum(2), lambda y: y.cumsum(3), (first(x),)))


class Accumulator(nn.Module):
    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = conv(3, 4), conv(4, 2)
        self.register_buffer("total", torch.zeros(1, 4, 8, 8))

    def forward(self, x: Tensor) -> object:
        self.total.copy_(self.total * 0.5 + self.first(x))
        return self.last(self.total)


def blocks_in_data_files() -> AbstractContextManager[object]:
    placements = VelaExternalBlockPlacements(cmd_data="commands", weight_data="weights")
    spec = partial(EthosUCompileSpec, external_block_placements=placements)
    return mock.patch.object(delegates, "EthosUCompileSpec", spec)


NPU_CASES: dict[str, Case] = {
    "npu_classifier": case(PRODUCTS, classifier(), IMAGE),
    "npu_data_files": replace(case(U55, classifier(), IMAGE), exporter_patch=blocks_in_data_files),
    "npu_tensors": case(["ethos-u85"], Graph(several_tensors, conv(3, 4)), IMAGE, (1, 4, 8, 8)),
    "npu_partitions": case(PRODUCTS, Graph(partitions, conv(3, 4), conv(4, 4)), IMAGE, (1, 4, 8, 8)),
    "npu_branch": case(U55, Graph(branch, conv(3, 4), conv(4, 2)), IMAGE, (1,)),
    "npu_buffer": case(U55, Accumulator().requires_grad_(False), IMAGE),
}

# Its output becomes its second input, through the NPU's own state: see npu_state.py.
FEEDBACK = case(
    ["ethos-u55-int8"], Graph(lambda layer, x, last: layer(x) + last, conv(3, 4)), IMAGE, (1, 4, 8, 8)
)
