"""Pretrained image models by name, and real photographs to calibrate them on."""

import difflib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from rushlight.errors import ExportError, explained
from rushlight.model import Tensors

# From a PIL image to the [C, H, W] tensor that a model was trained on.
Transform = Callable[[Any], Tensor]

# Those inside scikit-image's package. It downloads its others.
PHOTOGRAPHS = (
    "chelsea.png",
    "coffee.png",
    "astronaut.png",
    "motorcycle_left.png",
    "rocket.jpg",
    "camera.png",
    "clock_motion.png",
    "coins.png",
    "brick.png",
    "grass.png",
    "gravel.png",
    "hubble_deep_field.jpg",
)


def is_name(source: str) -> bool:
    return source.partition("/")[0] in _LIBRARIES and Path(source).suffix not in (".py", ".pt2")


def load(name: str) -> tuple[nn.Module, Transform]:
    """Takes `timm/MODEL[.TAG]` or `torchvision/MODEL[.WEIGHTS]`. The library downloads the weights once."""
    library, _, model = name.partition("/")
    _package(library, library)
    with explained(f"cannot get {name}", "check the name and the network, or load it in a model file"):
        module, transform = _LIBRARIES[library](model)
    return module.eval(), transform


def _from_timm(name: str) -> tuple[nn.Module, Transform]:
    import timm

    trained = timm.list_pretrained()
    _require_known("timm", name, trained + [each.partition(".")[0] for each in trained])
    module = timm.create_model(name, pretrained=True, exportable=True)
    return module, timm.data.create_transform(**timm.data.resolve_model_data_config(module))


def _from_torchvision(name: str) -> tuple[nn.Module, Transform]:
    from torchvision import models

    architecture, _, tag = name.partition(".")
    _require_known("torchvision", architecture, models.list_models(models))
    choices = models.get_model_weights(architecture)
    _require_known(
        "torchvision", name, [architecture, *(f"{architecture}.{each}" for each in choices.__members__)]
    )
    weights = choices[tag or "DEFAULT"]
    return models.get_model(architecture, weights=weights), weights.transforms()


_LIBRARIES = {"timm": _from_timm, "torchvision": _from_torchvision}


def _require_known(library: str, name: str, known: list[str]) -> None:
    if name not in known:
        nearest = difflib.get_close_matches(name, set(known), cutoff=0)
        raise ExportError(f"{library} has no pretrained model '{name}'; the nearest are {', '.join(nearest)}")


def _package(module: str, distribution: str) -> Path:
    found = importlib.util.find_spec(module)
    if found is None or found.origin is None:
        raise ExportError(f"a pretrained model needs {distribution}; install python/requirements.txt")
    return Path(found.origin).parent


def read_image(path: Path) -> Any:
    from PIL import Image, ImageOps

    with explained(f"{path} cannot be read as an image"), Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def photographs(transform: Transform) -> list[Tensors]:
    """Each of PHOTOGRAPHS as a batch of one, and after those the mirrored middle of each."""
    folder = _package("skimage", "scikit-image") / "data"
    images = [read_image(folder / name) for name in PHOTOGRAPHS]
    middles = [each.crop([side * edge // 6 for edge in (1, 5) for side in each.size]) for each in images]
    wholes = [transform(each) for each in images]
    return [(tensor[None],) for tensor in wholes + [transform(each).flip(-1) for each in middles]]
