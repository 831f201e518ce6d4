"""What an export returns, and what the two formats settle before they start."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras

from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.export.check import Comparison
from sgr_keras.export.convert import Size
from sgr_keras.inference.runners import FORMAT_VERSION
from sgr_keras.models.description import describe

MAX_PIXELS = 4096 * 4096


@dataclass(frozen=True)
class ExportReport:
    path: Path
    size_bytes: int
    input_size: Size
    check: Comparison
    gpu_problems: list[str] = field(default_factory=list)  # Of a TFLite file.


def settle_size(model: keras.Model, size: Size | None) -> Size | None:
    """`size` if the model can take it, and by default the size that the model was trained at."""
    if size is None:
        known = describe(model)["input_size"]
        return known and (known[0], known[1])
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise InputError(f"`size` must be (height, width); got {size!r}.")
    for side, fixed in zip(size, model.inputs[0].shape[1:3], strict=True):
        check_positive_int("size", side)
        if fixed not in (None, side):
            raise InputError(f"The model takes only photos of shape {model.inputs[0].shape[1:]}; got {size}.")
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"`size` is limited to {MAX_PIXELS:,} pixels; got {size[0]}x{size[1]}.")
    return int(size[0]), int(size[1])


def required_size(model: keras.Model, size: Size | None) -> Size:
    if settled := settle_size(model, size):
        return settled
    raise InputError("A TFLite file has one photo size, and this model names none. Give one: --size 360x480.")


def exported_description(
    model: keras.Model, size: Size | None, class_names: Sequence[str] | None, quantize: str, output: str
) -> dict[str, Any]:
    description = describe(model)
    if class_names is not None and list(class_names) != list(description["class_names"]):
        if len(class_names) != (count := len(description["class_names"])):
            raise InputError(f"The model scores {count} classes, but `class_names` has {len(class_names)}.")
        description |= {"class_names": list(class_names), "graph": None}
    export = {"version": FORMAT_VERSION, "quantize": quantize, "output": output}
    return description | {"input_size": size and list(size), "export": export}
