"""The two ends of a head that know about the graph: the context block and the class logits."""

from dataclasses import dataclass
from typing import Literal

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.errors import check_choice
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import CHANNELS_LAST, VARIANTS, GraphLayer, Shape, Variant
from sgr_keras.layers.sgr import SymbolicGraphReasoning
from sgr_keras.matrices import ConstantMatrix, one_hot_rows
from sgr_keras.models.blocks import ConvNorm

ModelVariant = Variant | Literal["none"]

# Presence is surer of the training photos than of new ones, so it counts for less than the pixels' evidence.
_PRESENCE_WEIGHT = 0.5
# At full strength, what the nodes say of the whole photo soon outweighs each pixel's own features.
_STRENGTH = 0.05


@keras.saving.register_keras_serializable(package="sgr_keras")
class ClassLogits(GraphLayer):
    """Float32 logits of the graph's classes. With `presence`, [B, M], absent classes are marked down."""

    def build(self, x_shape: Shape) -> None:
        self.kernel = self.add_rows("kernel", self.graph.classes, x_shape[-1], "glorot_uniform")
        self.bias = self.add_rows("bias", self.graph.classes, 1, "zeros")
        self._pick_classes = ConstantMatrix(
            one_hot_rows(self.graph.indices(self.graph.classes), len(self.graph)).T
        )

    def call(self, x: Tensor, presence: Tensor = None) -> Tensor:
        logits = ops.add(ops.matmul(ops.cast(x, "float32"), ops.transpose(self.kernel)), self.bias[:, 0])
        if presence is None:
            return logits
        # A product and a plain log, because mobile GPUs have neither gather nor log-sigmoid.
        prior = _PRESENCE_WEIGHT * ops.log(ops.sigmoid(self._pick_classes.mix_columns(presence)) + 1e-4)
        return logits + ops.reshape(prior, (-1, *[1] * (len(x.shape) - 2), logits.shape[-1]))

    def compute_output_spec(self, x: Tensor, presence: Tensor = None) -> Tensor:
        return keras.KerasTensor((*x.shape[:-1], len(self.graph.classes)), "float32")


@dataclass
class Context:
    """Adds a context block each time that it is called, and then makes the logits.

    The block is a graph-free one if `local`, followed by an SGR layer unless `variant` is "none".
    The paper's variant stays as published, with the SGR layer alone.
    """

    graph: KnowledgeGraph
    variant: ModelVariant
    node_dim: int | None
    strength: float | None
    local: bool

    def __post_init__(self) -> None:
        check_choice("variant", self.variant, (*VARIANTS, "none"))
        self.presence: Tensor = None
        self.count = 0

    def __call__(self, x: Tensor) -> Tensor:
        self.count += 1
        if self.local and self.variant != "paper":
            x = _local_context(x, f"context_{self.count}")
        if self.variant == "none":
            return x
        is_default = self.variant == "default"
        usual_strength = _STRENGTH if is_default else 1.0
        y = SymbolicGraphReasoning(
            self.graph,
            x.shape[-1] if self.node_dim is None else self.node_dim,
            self.variant,
            return_presence=is_default,
            strength=usual_strength if self.strength is None else self.strength,
            name=f"sgr_{self.count}",
        )(x)
        y, self.presence = y if is_default else (y, None)
        return y

    def logits(self, x: Tensor) -> Tensor:
        return ClassLogits(self.graph, name="logits")(x, presence=self.presence)


def _local_context(x: Tensor, name: str) -> Tensor:
    """A residual separable convolution. A block that saw the image's mean overfitted, and scored lower."""
    hidden = ConvNorm(None, 3, name=f"{name}_depthwise")(x)
    update = keras.layers.Conv2D(
        x.shape[-1], 1, data_format=CHANNELS_LAST, kernel_initializer="zeros", name=f"{name}_out"
    )(hidden)
    return keras.layers.Add(name=name)([x, update])
