"""Fills a backbone from a published weight file."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from sgr_keras.errors import InputError
from sgr_keras.models.blocks import ConvNorm

Entries = dict[str, np.ndarray]


class WeightFile(NamedTuple):
    repository: str
    values: Callable[[keras.Layer, Entries], list[np.ndarray]]  # A layer's weights, from the file's entries.


def load_weights(backbone: keras.Model, file: WeightFile, path: str | None) -> None:
    """Loads the file at `path`, or else the one published on huggingface.co."""
    path = path or _download(file.repository)
    if not Path(path).is_file():
        raise InputError(
            f"`weights` must be 'imagenet', none or a .safetensors file; there is no file {path}."
        )
    try:
        entries = load_file(path)
        for layer in backbone.layers:
            if layer.weights:
                layer.set_weights(file.values(layer, entries))
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} does not hold weights laid out as in {file.repository}: {error}") from error


def _download(repository: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache comes first, so that a second run needs no network and does not wait for one.
    cached = try_to_load_from_cache(repository, "model.safetensors")
    try:
        return cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors")
    except Exception as error:
        raise InputError(
            f"Cannot download {repository} from huggingface.co ({type(error).__name__}). "
            "Give the path of its model.safetensors as the weights, or none to train afresh."
        ) from error


def conv_norm_values(layer: ConvNorm, entries: Entries, norm: str) -> list[np.ndarray]:
    """From PyTorch's convolution of the layer's name, and its batch normalisation named `norm`."""
    kernel = entries[f"{layer.name}.weight"].transpose((2, 3, 1, 0) if layer.filters else (2, 3, 0, 1))
    return [
        kernel,
        *(entries[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")),
    ]
