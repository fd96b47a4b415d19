"""Writes the small programs that the Rust and C tests of state, dynamic shapes and extensions run."""

import struct
from pathlib import Path

import torch
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.backend.backend_api import to_backend
from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram, export

HERE = Path(__file__).parent


class Tally(nn.Module):
    """Its methods share one total, which starts at [10, 20]."""

    total: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.tensor([10.0, 20.0]))


class Add(Tally):
    def forward(self, amounts: Tensor) -> Tensor:
        self.total.add_(amounts)
        return self.total * 1


class Scale(Tally):
    def forward(self, factors: Tensor) -> Tensor:
        self.total.mul_(factors)
        return self.total * 1


def write_tally() -> None:
    methods = {"forward": export(Add(), (torch.ones(2),)), "scale": export(Scale(), (torch.ones(2),))}
    config = ExecutorchBackendConfig(
        passes=[InitializedMutableBufferPass(["total"])],
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True),
        emit_mutable_buffer_names=True,
    )
    program = to_edge(methods).to_executorch(config)
    (HERE / "tally.pte").write_bytes(program.buffer)

    def case(given: list[float], total: list[float]) -> MethodTestCase:
        return MethodTestCase([torch.tensor(given)], [torch.tensor(total)])

    adding = [case([1.0, 2.0], [11.0, 22.0]), case([100.0, 0.5], [111.0, 22.5])]
    suites = [
        MethodTestSuite("forward", adding),
        MethodTestSuite("scale", [case([3.0, -1.0], [30.0, -20.0])]),
    ]
    bundle = serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, suites))
    (HERE / "tally.bpte").write_bytes(bundle)


def write_batch() -> None:
    """Up to four rows of [a, b] become [a + 2b + 0.5], with the weights in a data file."""
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([0.5])})
    exported = export(layer, (torch.ones(3, 2),), dynamic_shapes=({0: Dim("rows", max=4)},))
    program = to_edge(exported).to_executorch(ExecutorchBackendConfig(external_constants=True))
    (HERE / "batch.pte").write_bytes(program.buffer)
    program.write_tensor_data_to_file(str(HERE))
    (HERE / "_default_external_constant.ptd").replace(HERE / "batch.ptd")


class Offset(BackendDetails):  # type: ignore[misc]
    """A delegate that adds the float in its payload, as many times as its compile spec says."""

    @staticmethod
    def preprocess(edge_program: ExportedProgram, compile_specs: list[CompileSpec]) -> PreprocessResult:
        return PreprocessResult(struct.pack("<f", 0.25))


class AddHalf(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return values + 0.5


class Extended(nn.Module):
    """Gives relu(3 * values) + 0.5."""

    def __init__(self) -> None:
        super().__init__()
        part = to_edge(export(AddHalf(), (torch.ones(4),))).exported_program()
        self.offset = to_backend("Offset", part, [CompileSpec("times", bytes([2]))])

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = self.offset(torch.ops.demo.scale(values, 3.0).relu())
        return result


def write_extended() -> None:
    library = torch.library.Library("demo", "DEF")  # type: ignore[no-untyped-call]
    library.define("scale(Tensor values, float factor) -> Tensor")  # type: ignore[no-untyped-call]
    library.define("scale.out(Tensor values, float factor, *, Tensor(a!) out) -> Tensor(a!)")  # type: ignore[no-untyped-call]
    library.impl("scale", torch.mul, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call]
    program = to_edge(export(Extended(), (torch.ones(4),))).to_executorch()
    (HERE / "extended.pte").write_bytes(program.buffer)


if __name__ == "__main__":
    write_tally()
    write_batch()
    write_extended()
