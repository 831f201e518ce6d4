"""Fills a backbone from one of timm's ImageNet weight files."""

from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from sgr_keras.errors import InputError
from sgr_keras.models.blocks import ConvNorm

_NORM_ENTRIES = ("weight", "bias", "running_mean", "running_var")


def load_imagenet_weights(backbone: keras.Model, repository: str, path: str | None) -> None:
    """Loads the file at `path`, or else the one in `repository` on huggingface.co."""
    path = path or _download(repository)
    if not Path(path).is_file():
        raise InputError(
            f"`weights` must be 'imagenet', none or a .safetensors file; there is no file {path}."
        )
    try:
        entries = load_file(path)
        for layer in backbone.layers:
            if layer.weights:
                layer.set_weights(_weights_for(layer, entries))
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} does not hold weights laid out as in {repository}: {error}") from error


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


def _weights_for(layer: keras.Layer, entries: dict[str, np.ndarray]) -> list[np.ndarray]:
    kernel = entries[f"{layer.name}.weight"]
    if not isinstance(layer, ConvNorm):
        return [kernel.transpose(2, 3, 1, 0), entries[f"{layer.name}.bias"]]
    norm = _norm_name(layer.name, entries)
    kernel = kernel.transpose(2, 3, 1, 0) if layer.filters else kernel.transpose(2, 3, 0, 1)
    return [kernel, *(entries[f"{norm}.{entry}"] for entry in _NORM_ENTRIES)]


def _norm_name(convolution: str, entries: dict[str, np.ndarray]) -> str:
    if convolution.endswith("downsample.0"):
        return convolution[:-1] + "1"
    block, kind = convolution.split("conv")
    if kind.isdigit():
        return f"{block}bn{kind}"
    # MobileNet numbers a block's normalisations in the order of its convolutions.
    expands = f"{block}conv_pwl.weight" in entries
    order = ("_pw", "_dw", "_pwl") if expands else ("_dw", "_pw")
    return f"{block}bn{order.index(kind) + 1 if kind in order else 1}"
