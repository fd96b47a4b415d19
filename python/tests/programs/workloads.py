"""The model files in models/workloads, exported in float."""

import runpy
from functools import partial
from pathlib import Path

import torch

from .program import PROGRAMS, Program

FILES = sorted((Path(__file__).parents[3] / "models/workloads").glob("[!_]*.py"))


def _resized(example, dims, bound):
    shape = [getattr(dims[dim], bound) if dim in dims else size for dim, size in enumerate(example.shape)]
    return torch.randn(shape)


def _load(path):
    names = runpy.run_path(str(path))
    example, dynamic_shapes = names["ModelInputs"], names.get("DynamicShapes")
    inputs = list(zip(example, dynamic_shapes or [{}] * len(example), strict=True))
    calls = [example, *(tuple(_resized(*each, bound) for each in inputs) for bound in ("max", "min"))]
    return Program(names["ModelUnderTest"], calls, dynamic_shapes=dynamic_shapes)


WORKLOADS = {f"workload_{path.stem}": partial(_load, path) for path in FILES}
PROGRAMS.update(WORKLOADS)
