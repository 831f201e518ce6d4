"""What each family of backbones is described with."""

from collections.abc import Callable
from typing import NamedTuple

from sgr_keras.models.blocks import Tensor
from sgr_keras.models.pretrained import WeightFile


class Architecture(NamedTuple):
    build: Callable[[Tensor, int], list[Tensor]]  # From the normalised photo and the output stride.
    weights: WeightFile | None = None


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
