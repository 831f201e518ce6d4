"""What each family of backbones is described with."""

from collections.abc import Callable
from typing import NamedTuple

import keras

from sgr_keras.aliases import Tensor
from sgr_keras.models.pretrained import WeightFile


def load_file(file: WeightFile, layers: list[keras.Layer], path: str | None) -> None:
    """Fills `layers` from the copy of `file` at `path`, or else from the published one."""
    advice = "Give the path of its model.safetensors as the weights, or none to train afresh."
    file.fill(layers, path or file.download(advice))


class Architecture(NamedTuple):
    build: Callable[[Tensor, int], list[Tensor]]  # From the normalised photo and the output stride.
    weights: WeightFile | None = None
    load: Callable[[WeightFile, list[keras.Layer], str | None], None] = load_file


class Stride:
    """Tracks the stride of a network as it is built, and swaps striding for dilation at the limit."""

    def __init__(self, current: int, limit: int) -> None:
        self.current, self.limit, self.dilation = current, limit, 1

    def step(self, strides: int) -> tuple[int, int]:
        """The strides and dilation for a block that was designed with `strides`."""
        dilation = self.dilation
        if self.current * strides > self.limit:
            self.dilation *= strides
            return 1, dilation
        self.current *= strides
        return strides, dilation
