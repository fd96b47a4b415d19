"""Exports a seed's network for a seed's NPU and memory mode."""

import random
from dataclasses import dataclass, replace

import torch
from executorch.exir import to_edge
from torch.overrides import TorchFunctionMode

from rushlight import lowering, running, vela
from rushlight.executor import Executor
from rushlight.model import Model
from rushlight.targets import TARGETS, EthosU, Quantization

from .networks import Layer, network

NPUS = [target for target in TARGETS.values() if isinstance(target, EthosU)]
# With little memory Vela works in stripes, through rolling buffers.
TIGHT_MODES = """
[Memory_Mode.Shared_Sram_8KB]
inherit=Memory_Mode.Shared_Sram
arena_cache_size=8192

[Memory_Mode.Dedicated_Sram_8KB]
inherit=Memory_Mode.Dedicated_Sram
arena_cache_size=8192
"""
MODES = ("Sram_Only", "Shared_Sram", "Shared_Sram_8KB", "Dedicated_Sram_384KB", "Dedicated_Sram_8KB")


class ResizingAsTheExecutor(TorchFunctionMode):
    """A U55 or U65 leaves bilinear resizing to the CPU, in float. Its results often lie half-way between
    two steps, where their last bit decides. So the oracle takes the executor's, if close to PyTorch's."""

    def __init__(self, executor):
        super().__init__()
        self.executor = executor

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        if "upsample_bilinear2d" not in str(function):
            return result
        image, *settings = arguments
        layer = Layer(lambda x: torch.ops.aten.upsample_bilinear2d.vec(x, *settings))
        program = to_edge(torch.export.export(layer, (image,))).to_executorch().buffer
        [[ours]] = self.executor.call_each(program, [(image,)])
        torch.testing.assert_close(ours, result)
        return ours


@dataclass(frozen=True)
class Trial:
    description: str
    program: lowering.Program
    inputs: list
    expected: list

    @classmethod
    def of(cls, seed, folder, executable):
        draw, target, config = random.Random(seed), NPUS[seed % len(NPUS)], folder / "vela.ini"
        torch.manual_seed(seed)
        config.write_text(vela.config_path(vela.BUILT_IN_CONFIG).read_text() + TIGHT_MODES)
        target = replace(
            target,
            config=str(config),
            memory_mode=draw.choice(MODES[:3] if "u55" in target.npu else MODES),
            quantization=Quantization(per_channel=draw.random() < 0.7, int16=draw.random() < 0.25),
        )
        module, shape = network(draw)
        samples = [(torch.randn(shape),) for _ in range(2)]
        program = lowering.lower({"forward": Model(module, samples[0], samples)}, target)
        # The second call goes past the calibrated range.
        inputs = [samples[0], (2 * torch.randn(shape),)]
        with ResizingAsTheExecutor(Executor(executable)):
            expected = running.on_reference_model(program, inputs)
        return cls(f"{target}\n{module}", program, inputs, expected)
