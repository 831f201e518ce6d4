"""Backbone, decoder, SGR and classifier, put together."""

from collections.abc import Sequence

import keras

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError, check_choice, check_positive_int
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import CHANNELS_LAST, as_graph
from sgr_keras.models.backbones import build_backbone
from sgr_keras.models.blocks import ConvNorm, ResizeLike
from sgr_keras.models.decoders import DECODERS, DecoderName
from sgr_keras.models.heads import Context, ModelVariant
from sgr_keras.models.losses import LabelLoss
from sgr_keras.models.model import SGRModel, for_input, settled
from sgr_keras.preprocessing import Preprocessing, Size

_FEWEST_CHANNELS_TO_DROP = 256  # A narrow backbone has none to spare.


def build_segmenter(
    graph: KnowledgeGraph,
    *,
    class_names: Sequence[str] | None = None,
    coarse_labels: Sequence[str] = (),
    backbone: str | keras.Model = "mobilenetv3_large",
    weights: str | None = "imagenet",
    output_stride: int | None = None,
    decoder: DecoderName = "light",
    variant: ModelVariant = "default",
    width: int | None = None,
    node_dim: int | None = None,
    input_size: Size | None = None,
    preprocessing: Preprocessing | None = None,
    strength: float | None = None,
    local_context: bool = True,
) -> SGRModel:
    """A compiled model from photos (RGB, 0-255, any size) to logits at the same size.

    Args:
        graph: the classes, and how they relate.
        class_names: what label ids mean, matched to nodes by name. By default, `graph.classes`.
        coarse_labels: groups of the graph that labels may name too. Their ids follow the classes'.
        backbone: a name in `BACKBONES`, or a Keras model from such photos to feature maps, finest first.
        weights: for a named backbone, "imagenet", None, or the path of a timm `.safetensors` file.
        output_stride: 8, 16 or 32. By default 32 for the light decoder and 16 for the others.
        decoder: "light", "aspp", "deeplabv3plus" or "lraspp".
        variant: "default", "paper", or "none" for the baseline without SGR.
        width, node_dim: channels at the SGR layer, and features for each node. By default the decoder's.
        input_size: the (height, width) that inference and export stretch photos to.
        preprocessing: in place of `input_size`, to pad photos or cut them into tiles.
        strength: the SGR layer's. By default 0.05, or 1 for the paper's variant.
        local_context: whether a residual separable convolution comes before SGR, in the light decoder.
            The paper's variant never has one.

    Returns:
        The model, compiled with AdamW and a `LabelLoss`.

    Example:
        >>> import keras
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> tiny = keras.Sequential([keras.layers.Conv2D(8, 4, strides=4)])
        >>> model = sgr.models.build_segmenter(graph, backbone=tiny, width=16)
        >>> tuple(model(np.zeros((1, 32, 48, 3))).shape)
        (1, 32, 48, 3)
    """
    check_choice("decoder", decoder, DECODERS)
    design = DECODERS[decoder]
    preprocessing = settled(preprocessing, input_size)
    local = local_context and decoder == "light"  # The other decoders have such context of their own.
    context = Context(_for_classes(graph, class_names), variant, node_dim, strength, local)
    output_stride = design.output_stride if output_stride is None else output_stride
    levels = design.levels(len(context.graph.classes))
    encoder = _encoder(backbone, weights, output_stride, levels)
    features = [keras.Input(feature.shape[1:]) for feature in encoder.outputs]
    x = design.build(
        [*features[:-1], _regularised(features[-1])], _width(width, design.width), context, output_stride
    )
    head = keras.Model(features, context.logits(x), name="head")
    photo = keras.Input(encoder.inputs[0].shape[1:], name="photo")
    logits = ResizeLike(dtype="float32", name="upsample")([head(keras.tree.flatten(encoder(photo))), photo])
    return _compiled(photo, logits, "segmenter", context.graph, coarse_labels, preprocessing)


def build_classifier(
    graph: KnowledgeGraph,
    *,
    class_names: Sequence[str] | None = None,
    coarse_labels: Sequence[str] = (),
    backbone: str | keras.Model = "mobilenetv3_large",
    weights: str | None = "imagenet",
    variant: ModelVariant = "default",
    width: int | None = None,
    node_dim: int | None = None,
    sgr_layers: int = 1,
    input_size: Size | None = None,
    preprocessing: Preprocessing | None = None,
    strength: float | None = None,
    local_context: bool = True,
) -> SGRModel:
    """A compiled model from photos (RGB, 0-255, any size) to one logit for each class.

    The backbone's last features go through a 1 × 1 convolution, `sgr_layers` SGR layers and global pooling.

    Args:
        graph, class_names, coarse_labels: the classes and labels, as in `build_segmenter`.
        backbone, weights, variant, strength, input_size, preprocessing: as in `build_segmenter`.
        width, node_dim: channels at the SGR layers, 256 by default, and features for each node.
        sgr_layers: how many SGR layers follow each other.
        local_context: whether a residual separable convolution comes before each of them.
            The paper's variant never has one.

    Returns:
        The model, compiled with AdamW and a `LabelLoss`.

    Example:
        >>> import keras
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> tiny = keras.Sequential([keras.layers.Conv2D(8, 4, strides=4)])
        >>> model = sgr.models.build_classifier(graph, backbone=tiny, width=16)
        >>> tuple(model(np.zeros((1, 32, 48, 3))).shape)
        (1, 3)
    """
    check_positive_int("sgr_layers", sgr_layers)
    preprocessing = settled(preprocessing, input_size)
    context = Context(_for_classes(graph, class_names), variant, node_dim, strength, local_context)
    encoder = _encoder(backbone, weights, 32, (0,))
    features = [keras.Input(encoder.outputs[0].shape[1:])]
    x = ConvNorm(_width(width, 256), name="top")(_regularised(features[0]))
    for _ in range(sgr_layers):
        x = context(x)
    pooled = keras.layers.GlobalAveragePooling2D(data_format=CHANNELS_LAST)(x)
    head = keras.Model(features, context.logits(pooled), name="head")
    photo = keras.Input(encoder.inputs[0].shape[1:], name="photo")
    logits = head(keras.tree.flatten(encoder(photo)))
    return _compiled(photo, logits, "classifier", context.graph, coarse_labels, preprocessing)


def _for_classes(graph: KnowledgeGraph, class_names: Sequence[str] | None) -> KnowledgeGraph:
    graph = as_graph(graph)
    if class_names is not None and list(class_names) != graph.classes:
        graph = graph.subgraph(class_names)
    if len(graph.classes) < 2:
        raise InputError(
            f"A model needs two classes or more; got {graph.classes}. Add one for the background."
        )
    return graph


def _regularised(x: Tensor) -> Tensor:
    """Drops channels. Otherwise a head learns a few hundred photos by heart, presence most of all."""
    if x.shape[-1] < _FEWEST_CHANNELS_TO_DROP:
        return x
    return keras.layers.SpatialDropout2D(0.3, data_format=CHANNELS_LAST)(x)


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
                f"got {[feature.shape for feature in features]}. Leave out its top, the classifier."
            )
    else:
        built = build_backbone(backbone, weights, output_stride)
        photo, features = built.inputs[0], built.outputs
    chosen = sorted({max(len(features) - 1 - level, 0) for level in levels})
    return keras.Model(photo, [features[index] for index in chosen], name="backbone")


def _compiled(
    photo: Tensor,
    logits: Tensor,
    name: str,
    graph: KnowledgeGraph,
    coarse_labels: Sequence[str],
    preprocessing: Preprocessing,
) -> SGRModel:
    framing = for_input(photo, preprocessing)
    model = SGRModel(photo, logits, name, graph=graph, coarse_labels=coarse_labels, preprocessing=framing)
    model.compile(optimizer=keras.optimizers.AdamW(2e-3), loss=LabelLoss())
    return model
