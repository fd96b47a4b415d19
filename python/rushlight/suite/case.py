"""Reads the folder that `export` wrote for one subtest."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Node:
    """One node of the lowered graph. The lists after `arguments` have an entry for each result."""

    name: str
    operator: str
    inputs: list[str]
    arguments: list[str]
    dtypes: list[str]
    shapes: list[str]
    strides: list[str]

    @property
    def quantises(self) -> bool:
        return self.operator.endswith("::quantize_per_tensor")

    @property
    def dequantises(self) -> bool:
        return self.operator.endswith("::dequantize_per_tensor")

    @property
    def scale(self) -> float:
        """Of a node that quantises or dequantises."""
        return float(self.arguments[1])


class Case:
    """Its values go by role: `input`, `reference`, `float64` and `lowered`. docs/suite.md describes them."""

    def __init__(self, folder: Path) -> None:
        facts = json.loads((folder / "case.json").read_text())
        self.folder = folder
        self.program = folder / "model.pte"
        self.seconds: dict[str, float] = facts["seconds"]
        # The `stage` at which the export stopped, and its `message`.
        self.failure: dict[str, str] | None = facts.get("failure")
        self.dtypes: dict[str, list[str]] = facts["dtypes"]
        # Why a role has no values.
        self.unavailable: dict[str, str] = facts["unavailable"]
        self.operators: dict[str, int] = facts.get("operators", {})
        self.delegated: dict[str, int] = facts.get("delegated", {})
        # The operators by their names in the file.
        self.kernels: list[str] = facts.get("kernels", [])
        # The inputs that the model changes come first among the file's outputs.
        self.output_count: int = facts.get("output_count", 0)

    def paths(self, role: str) -> list[Path]:
        return [self.folder / f"{role}_{index}.npy" for index in range(len(self.dtypes[role]))]

    def values(self, role: str) -> list[Array]:
        return [np.load(path) for path in self.paths(role)]

    @cached_property
    def graph(self) -> dict[str, Node]:
        return {node["name"]: Node(**node) for node in json.loads((self.folder / "graph.json").read_text())}

    def output_nodes(self) -> list[Node]:
        """The node behind each of the model's results."""
        [output] = (node for node in self.graph.values() if node.operator == "output")
        names = [name for name in re.findall(r"\w+", output.arguments[0]) if name in self.graph]
        return [self.graph[name] for name in names[-len(self.dtypes["reference"]) :]]

    def ancestors(self, node: Node) -> Iterator[Node]:
        """The node and all that it is computed from, latest first."""
        wanted = {node.name}
        for each in reversed(self.graph.values()):
            if each.name in wanted:
                wanted.update(each.inputs)
                yield each
