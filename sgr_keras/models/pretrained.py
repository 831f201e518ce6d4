"""Fills a backbone's layers from a published weight file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from sgr_keras.errors import InputError
from sgr_keras.models.blocks import ConvNorm

Entries = dict[str, np.ndarray]
_FILE_NAME = "model.safetensors"
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class DownloadError(InputError):
    """Weights could not be fetched. `problem` says why, for callers that have advice of their own."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.problem = problem


class WeightFile(NamedTuple):
    """The model.safetensors of a repository on huggingface.co."""

    repository: str
    revision: str  # A commit, so that a later upload cannot change anyone's results.
    values: Callable[[keras.Layer, Entries], list[np.ndarray]]  # A layer's weights, from the file's entries.

    def download(self, advice: str = "") -> str:
        """The file's path in the cache. If it cannot be fetched, the error's message ends with `advice`."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # The cache comes first, so that a second run needs no network and does not wait for one.
        cached = try_to_load_from_cache(self.repository, _FILE_NAME, revision=self.revision)
        if isinstance(cached, str):
            return cached
        try:
            return hf_hub_download(self.repository, _FILE_NAME, revision=self.revision)
        except Exception as error:  # The client lets through those of whichever HTTP library it uses.
            raise DownloadError(f"Cannot download {self.repository}: {_cause(error)}.", advice) from error

    def fill(self, layers: Iterable[keras.Layer], path: str) -> None:
        """Sets the weights of `layers` from the copy of this file at `path`."""
        if not Path(path).is_file():
            raise InputError(
                f"`weights` must be 'imagenet', none or a .safetensors file; there is no file {path}."
            )
        try:
            entries = load_file(path)
            for layer in layers:
                layer.set_weights(self.values(layer, entries))
        except (SafetensorError, KeyError, ValueError) as error:
            raise InputError(
                f"{path} does not hold weights laid out as in {self.repository}: {error}"
            ) from error


def _cause(error: Exception) -> str:
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    for reason in (error, error.__cause__):
        if isinstance(reason, HfHubHTTPError):
            return f"huggingface.co answered with status {reason.response.status_code}"
    if isinstance(error, LocalEntryNotFoundError):
        return "there is no network connection to huggingface.co"
    return f"{type(error).__name__}: {error}"


def conv_norm_values(layer: ConvNorm, entries: Entries, norm: str) -> list[np.ndarray]:
    """From PyTorch's convolution of the layer's name, and its batch normalisation named `norm`."""
    kernel = entries[f"{layer.name}.weight"].transpose((2, 3, 1, 0) if layer.filters else (2, 3, 0, 1))
    return [kernel, *(entries[f"{norm}.{part}"] for part in _NORM_PARTS)]
