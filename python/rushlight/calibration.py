"""Calibration samples: reading them from files, and holding them to the model's inputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rushlight import pretrained
from rushlight.errors import ExportError, explained
from rushlight.model import Tensors, as_tensors, describe
from rushlight.pretrained import Transform

_SAVED_BY_TORCH = (".pt", ".pth")
_IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")


def checked(name: str, value: object, example: Tensors) -> Tensors:
    sample = as_tensors(name, value)
    if describe(sample) != describe(example):
        raise ExportError(
            f"{name} is {describe(sample)}, but ModelInputs is {describe(example)}; "
            "each sample must match it, batch dimension included"
        )
    if not all(tensor.isfinite().all() for tensor in sample):
        raise ExportError(f"{name} holds NaN or infinity; leave that sample out")
    return sample


def read(paths: Sequence[Path], example: Tensors, transform: Transform | None = None) -> list[Tensors]:
    """Each path is a file or a folder. An array holds one input, so several inputs need a path each."""
    files = [_files(path, (".npy", *_SAVED_BY_TORCH, *(_IMAGES if transform else ()))) for path in paths]
    if len(example) == 1 or all(file.suffix in _SAVED_BY_TORCH for group in files for file in group):
        return [sample for group in files for file in group for sample in _samples(file, example, transform)]

    if len(paths) != len(example):
        raise ExportError(
            f"the model has {len(example)} inputs, and the calibration data has {len(paths)} path(s); "
            "give one .npy file or folder for each input, in order"
        )
    columns = [
        [tensor for file in group for (tensor,) in _samples(file, (wanted,), transform)]
        for group, wanted in zip(files, example, strict=True)
    ]
    if len({len(column) for column in columns}) > 1:
        counts = ", ".join(f"{path} has {len(column)}" for path, column in zip(paths, columns, strict=True))
        raise ExportError(f"each input needs the same number of calibration samples, but {counts}")
    return list(zip(*columns, strict=True))


def _files(path: Path, suffixes: Sequence[str]) -> list[Path]:
    if not path.exists():
        raise ExportError(f"there is no calibration data at {path}")
    candidates = sorted(path.rglob("*")) if path.is_dir() else [path]
    if files := [each for each in candidates if each.suffix.lower() in suffixes and each.is_file()]:
        return files
    raise ExportError(f"{path} holds no calibration data; give files that end in {', '.join(suffixes)}")


def _samples(file: Path, example: Tensors, transform: Transform | None) -> list[Tensors]:
    if transform and file.suffix.lower() in _IMAGES:
        return [(transform(pretrained.read_image(file))[None],)]
    if file.suffix in _SAVED_BY_TORCH:
        with explained(
            f"cannot read {file}", "save one sample in it with torch.save: a tensor, or a tuple of them"
        ):
            return [checked(str(file), torch.load(file, map_location="cpu", weights_only=True), example)]
    with explained(f"cannot read {file}", "save an array of numbers in it with numpy.save"):
        array = np.load(file)
        data = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    tensors = _split(file, _converted(file, data, example[0]), example[0])
    return [checked(f"sample {index} of {file}", tensor, example) for index, tensor in enumerate(tensors)]


def _converted(file: Path, data: Tensor, wanted: Tensor) -> Tensor:
    # NumPy makes float64 and int64 unasked. Raw pixels for a float input would need the user's scaling.
    if data.is_floating_point() != wanted.is_floating_point():
        raise ExportError(
            f"{file} is {describe((data,))}, but the model takes {describe((wanted,))}; "
            "convert and scale it as the application will"
        )
    return data.to(wanted.dtype)


def _split(file: Path, data: Tensor, wanted: Tensor) -> list[Tensor]:
    """One sample, or a stack of them, with or without a batch dimension of one."""
    shapes = [wanted.shape, *([wanted.shape[1:]] if wanted.shape[:1] == (1,) else [])]
    if data.numel() and (data.shape in shapes or data.shape[1:] in shapes):
        return list(data.reshape(-1, *wanted.shape))
    stacked = ", ".join(map(str, ["N", *shapes[-1]]))
    raise ExportError(
        f"{file} has the shape {list(data.shape)}, but the model takes {list(wanted.shape)}; "
        f"save one sample in that shape, or N of them as [{stacked}]"
    )
