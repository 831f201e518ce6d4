"""Backbone, decoder, SGR and classifier, put together."""

from collections.abc import Sequence

import keras
from keras import ops

from sgr_keras.errors import InputError, check_choice, check_positive_int
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import VARIANTS, as_graph
from sgr_keras.layers.sgr import SymbolicGraphReasoning
from sgr_keras.models.backbones import build_backbone
from sgr_keras.models.blocks import ConvNorm, ResizeLike, Tensor
from sgr_keras.models.decoders import DECODERS
from sgr_keras.models.losses import LabelLoss
from sgr_keras.models.model import SGRModel

Size = tuple[int, int]


def build_segmenter(
    graph: KnowledgeGraph,
    *,
    class_names: Sequence[str] | None = None,
    backbone: str | keras.Model = "mobilenetv3_large",
    weights: str | None = "imagenet",
    output_stride: int = 16,
    decoder: str = "light",
    variant: str = "default",
    width: int | None = None,
    node_dim: int | None = None,
    input_size: Size | None = None,
) -> SGRModel:
    """A compiled model from photos (RGB, 0-255, any size) to logits at the same size."""
    check_choice("decoder", decoder, DECODERS)
    design = DECODERS[decoder]
    context = _Context(graph, class_names, variant, node_dim, stand_in=not design.has_context)
    encoder = _encoder(backbone, weights, output_stride, design.levels)
    features = [keras.Input(feature.shape[1:]) for feature in encoder.outputs]
    x = design.build(features, _width(width, design.width), context, output_stride)
    head = keras.Model(features, context.logits(x), name="head")
    photo = keras.Input(encoder.inputs[0].shape[1:], name="photo")
    logits = ResizeLike(dtype="float32", name="upsample")([head(keras.tree.flatten(encoder(photo))), photo])
    return _compiled(photo, logits, "segmenter", context.graph, input_size)


def build_classifier(
    graph: KnowledgeGraph,
    *,
    class_names: Sequence[str] | None = None,
    backbone: str | keras.Model = "mobilenetv3_large",
    weights: str | None = "imagenet",
    variant: str = "default",
    width: int | None = None,
    node_dim: int | None = None,
    sgr_layers: int = 1,
    input_size: Size | None = None,
) -> SGRModel:
    """A compiled model from photos (RGB, 0-255, any size) to one logit for each class."""
    check_positive_int("sgr_layers", sgr_layers)
    context = _Context(graph, class_names, variant, node_dim, stand_in=True)
    encoder = _encoder(backbone, weights, 32, (0,))
    features = [keras.Input(encoder.outputs[0].shape[1:])]
    x = ConvNorm(_width(width, 256), name="top")(features[0])
    for _ in range(sgr_layers):
        x = context(x)
    head = keras.Model(features, context.logits(keras.layers.GlobalAveragePooling2D()(x)), name="head")
    photo = keras.Input(encoder.inputs[0].shape[1:], name="photo")
    return _compiled(photo, head(keras.tree.flatten(encoder(photo))), "classifier", context.graph, input_size)


class _Context:
    def __init__(
        self,
        graph: KnowledgeGraph,
        class_names: Sequence[str] | None,
        variant: str,
        node_dim: int | None,
        stand_in: bool,
    ) -> None:
        check_choice("variant", variant, (*VARIANTS, "none"))
        self.graph = as_graph(graph) if class_names is None else as_graph(graph).subgraph(class_names)
        self.variant, self.node_dim, self.stand_in = variant, node_dim, stand_in
        self.presence: Tensor = None
        self.count = 0

    def __call__(self, x: Tensor) -> Tensor:
        self.count += 1
        if self.variant == "none":
            return x
        with_presence = self.variant == "default"
        y = SymbolicGraphReasoning(
            self.graph,
            self.node_dim or x.shape[-1],
            self.variant,
            return_presence=with_presence,
            name=f"sgr_{self.count}",
        )(x)
        y, self.presence = y if with_presence else (y, None)
        return y

    def logits(self, x: Tensor) -> Tensor:
        logits = keras.layers.Dense(len(self.graph.classes), dtype="float32", name="logits")(x)
        if self.presence is None:
            return logits
        prior = ops.log(ops.sigmoid(self.presence[:, : len(self.graph.classes)]) + 1e-4)
        return logits + ops.reshape(prior, (-1, *[1] * (len(x.shape) - 2), logits.shape[-1]))


def _width(width: int | None, default: int) -> int:
    check_positive_int("width", default if width is None else width)
    return width or default


def _encoder(
    backbone: str | keras.Model, weights: str | None, output_stride: int, levels: Sequence[int]
) -> keras.Model:
    """The backbone, giving just the feature maps at `levels`, or the nearest that it has."""
    if isinstance(backbone, keras.Model):
        shape = backbone.inputs[0].shape[1:] if getattr(backbone, "inputs", None) else (None, None, 3)
        photo = keras.Input(shape, name="photo")
        features = keras.tree.flatten(backbone(photo))
        if any(len(feature.shape) != 4 for feature in features):
            raise InputError(
                "`backbone` must give feature maps, [batch, height, width, channels], finest first; "
                f"got {[feature.shape for feature in features]}. Leave its classifier off (include_top=False)."
            )
    else:
        built = build_backbone(backbone, weights, output_stride)
        photo, features = built.inputs[0], built.outputs
    chosen = sorted({max(len(features) - 1 - level, 0) for level in levels})
    return keras.Model(photo, [features[index] for index in chosen], name="backbone")


def _compiled(photo: Tensor, logits: Tensor, name: str, graph: KnowledgeGraph, size: Size | None) -> SGRModel:
    if size is None and all(photo.shape[1:3]):
        size = photo.shape[1:3]
    model = SGRModel(photo, logits, name, graph=graph, input_size=size)
    model.compile(optimizer=keras.optimizers.AdamW(1e-3), loss=LabelLoss())
    return model
