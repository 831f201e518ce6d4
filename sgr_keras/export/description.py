"""What an exported file says about its model, and about how photos must reach it."""

from collections.abc import Sequence
from dataclasses import replace

import keras

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError
from sgr_keras.inference.description import Description
from sgr_keras.inference.runners import FORMAT_VERSION
from sgr_keras.models.description import describe
from sgr_keras.preprocessing import PADDING, Size
from sgr_keras.preprocessing.tiles import OVERLAP

MAX_PIXELS = 4096 * 4096
_FLOAT_OUTPUT_VERSION = 2  # Version 3 only added int8 outputs, so other files stay readable by sgr-keras 0.2.
Stored = dict[str, Json]  # The content of sgr.json.


def exported_description(model: keras.Model, size: Size | None, quantize: str, output: str) -> Stored:
    """`describe(model)`, at `size` if one is given, with the facts that a program needs to pad and tile."""
    version = FORMAT_VERSION if quantize == "integer" else _FLOAT_OUTPUT_VERSION
    export = {"version": version, "quantize": quantize, "output": output}
    stored = describe(model) | {"export": export | {"padding": list(PADDING), "overlap": OVERLAP}}
    if size is None:
        return stored
    stored = with_size(stored, size)
    (height, width), shape = stored["input_size"], model.inputs[0].shape[1:]
    if shape[0] not in (None, height) or shape[1] not in (None, width):
        raise InputError(f"The model takes only photos of shape {shape}; got {size}.")
    if height * width > MAX_PIXELS:
        raise InputError(f"`size` is limited to {MAX_PIXELS:,} pixels; got {height}x{width}.")
    return stored


def with_size(stored: Stored, size: Size) -> Stored:
    """Tiles keep their scale, so the window grows with the input."""
    own = Description.from_dict(stored).preprocessing
    resized = replace(own, size=size)
    if own.window and size != own.size:
        (rows, columns), (height, width) = own.window, own.seen_size(own.window)
        window = max(1, round(rows * size[0] / height)), max(1, round(columns * size[1] / width))
        resized = replace(resized, window=window)
    fields = resized.to_dict()
    return stored | {"input_size": fields["size"], "preprocessing": fields}


def with_class_names(stored: Stored, class_names: Sequence[str] | None) -> Stored:
    """The graph and the mirror pairs name the old classes, so they go with them."""
    if class_names is None or list(class_names) == list(stored["class_names"]):
        return stored
    if len(class_names) != (count := len(stored["class_names"])):
        raise InputError(f"The model scores {count} classes, but `class_names` has {len(class_names)}.")
    return stored | {"class_names": list(class_names), "graph": None, "mirror_pairs": None}


def required_size(stored: Stored) -> Size:
    if stored["input_size"] is None:
        raise InputError(
            "A TFLite file has one photo size, and this model names none. Give one: --size 360x480."
        )
    height, width = stored["input_size"]
    return height, width


def preparation(described: Description) -> list[str]:
    """What a program must do to a photo, beyond stretching it in RGB."""
    preprocessing, steps = described.preprocessing, []
    if preprocessing.white:
        steps.append(f"In photos of more than 8 bits, scale {preprocessing.white:g} to 255.")
    if preprocessing.window:
        height, width = preprocessing.window
        steps.append(
            f"Cut photos into tiles of {height}x{width} pixels that overlap by at least {OVERLAP:.0%}, "
            "resize each to the input, and take each pixel's class from the tile with the nearest centre."
        )
    if preprocessing.fit == "pad":
        steps.append(f"Keep the aspect ratio, and fill the input below and to the right with RGB {PADDING}.")
    if described.channels != 3:
        steps.append(f"The input has {described.channels} channel(s), not RGB's three.")
    return steps
