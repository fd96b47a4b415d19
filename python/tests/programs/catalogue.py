"""Every program by name, and its export into a folder."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import torch
from running import Folder, as_array, difference
from torch.utils._pytree import tree_leaves

from . import control_flow, dynamic_shapes, interface, layouts, state, workloads
from .program import PROGRAMS

__all__ = [
    "PROGRAMS",
    "Export",
    "control_flow",
    "dynamic_shapes",
    "interface",
    "layouts",
    "state",
    "workloads",
]

# A share of the output's largest value: some tens of float32 roundings.
TOLERANCE = 4e-6


@dataclass(frozen=True)
class Run:
    """The calls of one method, and what they must give."""

    folder: Folder
    options: list[str]
    expected: list

    def check(self, command, mode):
        """Requires PyTorch's outputs, and returns ours."""
        options = [*self.options, *mode]
        results = self.folder.run(command, options)
        for call, (outputs, wanted) in enumerate(zip(results, self.expected, strict=True)):
            for index, (actual, expected) in enumerate(zip(outputs, map(as_array, wanted), strict=True)):
                problem = difference(actual, expected, absolute=TOLERANCE * abs(expected).max(initial=0))
                assert not problem, (
                    f"call {call}, output {index}: {problem}\n{self.folder.replay(command, options)}"
                )
        return results


def data_options(files):
    return [word for file in files for word in ("--data", str(file))]


def _contents(manager):
    """The names of the operators and the kinds of instruction in a file."""
    plans = manager.executorch_program.execution_plan
    kinds = {type(each.instr_args).__name__ for plan in plans for each in plan.chains[0].instructions}
    return kinds | {operator.name for plan in plans for operator in plan.operators}


@dataclass(frozen=True)
class Export:
    pte: bytes
    data_files: list[Path]
    runs: dict[str, Run]

    @classmethod
    def of(cls, name, root):
        torch.manual_seed(zlib.crc32(name.encode()))
        return cls.write(PROGRAMS[name](), root)

    @classmethod
    def write(cls, program, root):
        manager = program.export()
        missing = set(program.uses.split()) - _contents(manager)
        assert not missing, f"the exporter wrote no {missing}"
        root.mkdir(parents=True, exist_ok=True)
        manager.write_tensor_data_to_file(root)
        data_files = sorted(root.glob("*.ptd"))

        methods = {"forward": program, **program.other_methods}
        wanted = {name: (each.calls, each.expected()) for name, each in methods.items()}
        wanted |= {name: ([()], [tree_leaves(value)]) for name, value in program.constant_methods.items()}
        runs = {}
        for name, (calls, expected) in wanted.items():
            folder = Folder.write(root if name == "forward" else root / name, manager.buffer, calls)
            folder.keep_expected(expected)
            runs[name] = Run(folder, ["--method", name, *data_options(data_files)], expected)
        return cls(manager.buffer, data_files, runs)
