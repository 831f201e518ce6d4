"""SGR as a TensorFlow Model Garden decoder.

Importing this module registers the decoder type "sgr", and makes the Garden's segmentation task supervise
that decoder's votes and presence. Experiments with any other decoder run as they did.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import cast

try:
    import tensorflow as tf
    import tf_keras
    from official.modeling import hyperparams
    from official.vision.configs.decoders import Decoder
    from official.vision.configs.semantic_segmentation import Losses, SemanticSegmentationModel
    from official.vision.modeling.decoders import factory
    from official.vision.tasks.semantic_segmentation import SemanticSegmentationTask
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"sgr_keras.garden needs the extra `garden` installed: {error}") from error

from sgr_keras.aliases import Json, Tensor
from sgr_keras.errors import InputError, check_choice
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers import SymbolicGraphReasoning
from sgr_keras.layers.base import Variant
from sgr_keras.layers.recording import recording
from sgr_keras.models.losses import LabelLoss
from sgr_keras.models.supervision import Supervision
from sgr_keras.replicas import replica_count

# One feature map's shape, or one for each level.
type Shapes = tf.TensorShape | dict[str, tf.TensorShape]
type Regularizer = tf_keras.regularizers.Regularizer | None
_TURN_OFF = "or set `decoder.sgr.supervise` to false."


@dataclasses.dataclass
class SGRConfig(hyperparams.Config):
    """`task.model.decoder.sgr` in an experiment.

    Attributes:
        graph: a built-in graph's name, or a graph file. Label `i` means its class `i`.
        after: the experiment's own decoder type. That decoder keeps its settings, and runs first.
        node_dim: how many features each node has.
        variant: "default", or "paper" for the equations as published, which have nothing to supervise.
        supervise: whether training adds the losses on votes and presence.

    Example:
        >>> from official.vision.configs.decoders import Decoder
        >>> Decoder({"type": "sgr", "sgr": {"graph": "voc", "after": "aspp"}}).sgr.node_dim
        256
    """

    graph: str = ""
    after: str = ""
    node_dim: int = 256
    variant: str = "default"
    supervise: bool = True


class SGRDecoder(tf_keras.layers.Layer):
    """Runs the experiment's own decoder, then SGR on the level that the head reads.

    Args:
        first: the decoder that runs first, or None for none.
        level: the level that SGR works on, where the features come as a dict of levels.
        config: the graph and the layer's settings.
        regularizer: the weight decay for the layer's kernels.

    Example:
        >>> import tensorflow as tf
        >>> from sgr_keras.garden import SGRConfig, SGRDecoder
        >>> decoder = SGRDecoder(None, "4", SGRConfig(graph="voc", node_dim=8))
        >>> decoder({"4": tf.zeros((1, 6, 6, 16))})["4"].shape.as_list()
        [1, 6, 6, 16]
    """

    def __init__(
        self,
        first: tf_keras.layers.Layer | None,
        level: str,
        config: SGRConfig,
        regularizer: Regularizer = None,
    ) -> None:
        super().__init__(name="sgr_decoder")
        self.first, self.level, self.regularizer = first, level, regularizer
        graph = KnowledgeGraph.load(config.graph)
        variant = cast(Variant, config.variant)  # The layer checks it.
        layer = SymbolicGraphReasoning(graph, config.node_dim, variant, dtype=self.dtype_policy.name)
        # The Garden is Keras 2, which finds no variables in a Keras 3 layer. So the layer is kept out of its
        # sight, and `build` shows it the TensorFlow variables underneath.
        object.__setattr__(self, "sgr", layer)
        self.supervision = None
        if config.supervise and config.variant == "default":
            scores_shape = (None, None, None, len(graph.classes))
            self.supervision = Supervision(graph.classes, LabelLoss(), scores_shape, ("votes", "presence"))

    def build(self, input_shape: Shapes) -> None:
        shape = self._decoded_shape(input_shape)
        if isinstance(shape, dict):
            check_choice("head.level", self.level, shape)
            shape = shape[self.level]
        self.sgr.build(tuple(shape))
        self.sgr_variables = [weight.value for weight in self.sgr.weights]
        for weight in self.sgr.trainable_weights:
            if self.regularizer and weight.name.endswith("kernel"):
                self.add_loss(lambda variable=weight.value: self.regularizer(variable))

    def _decoded_shape(self, input_shape: Shapes) -> Shapes:
        if self.first is None:
            return input_shape
        features = tf.nest.map_structure(lambda shape: tf_keras.Input(shape[1:]), input_shape)
        return tf.nest.map_structure(lambda feature: feature.shape, self.first(features))

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        features = inputs if self.first is None else self.first(inputs, training=training)
        if isinstance(features, dict):
            return {**features, self.level: self.sgr(features[self.level])}
        return self.sgr(features)


@factory.register_decoder_builder("sgr")
def build_sgr_decoder(
    input_specs: Shapes, model_config: SemanticSegmentationModel, l2_regularizer: Regularizer = None
) -> SGRDecoder:
    """What the Garden calls to build a decoder of the type "sgr".

    Args:
        input_specs: the shapes of the backbone's feature maps, by level.
        model_config: the experiment's `task.model`.
        l2_regularizer: the experiment's weight decay.

    Returns:
        The decoder, with the experiment's own inside it.

    Example:
        >>> from official.core import exp_factory
        >>> from sgr_keras.garden import build_sgr_decoder
        >>> model = exp_factory.get_exp_config("seg_deeplabv3_pascal").task.model
        >>> model.decoder.override({"type": "sgr", "sgr": {"graph": "voc", "after": "identity"}})
        >>> len(build_sgr_decoder({}, model).sgr.graph.classes)
        21
    """
    config = model_config.decoder.sgr
    if not config.graph:
        raise InputError("Set `decoder.sgr.graph` to a built-in graph's name or a graph file.")
    check_choice("decoder.sgr.after", config.after, ("aspp", "fpn", "nasfpn", "identity"))
    own_config = model_config.replace(decoder={"type": config.after})
    first = factory.build_decoder(input_specs, own_config, l2_regularizer)
    return SGRDecoder(first, str(model_config.head.level), config, l2_regularizer)


class _SupervisedModel:
    """Stands in for the Garden's model during one training step. Its `losses` include SGR's."""

    def __init__(self, model: tf_keras.Model, class_ids: Tensor) -> None:
        self._model, self._class_ids = model, class_ids
        self.losses: list[Tensor] = []

    @tf.autograph.experimental.do_not_convert
    def __call__(self, photos: Tensor, training: bool) -> Tensor:
        with recording() as records:
            outputs = self._model(photos, training=training)
        by_kind = self._model.decoder.supervision.losses(records, self._class_ids, None)
        # Those are this replica's share, and the Garden divides by the number of replicas once more.
        self.losses = [*self._model.losses, sum(by_kind.values()) * replica_count()]
        return outputs

    def __getattr__(self, name: str) -> object:
        return getattr(self._model, name)


def _check_labels(graph: KnowledgeGraph, class_count: int, losses: Losses, masks: Tensor) -> None:
    if losses.gt_is_matting_map or masks.shape[-1] != 1:
        raise InputError(
            f"SGR's votes need masks with one class id for each pixel. Use such masks, {_TURN_OFF}"
        )
    if len(graph.classes) != class_count:
        raise InputError(
            f"The model has {class_count} classes, but `decoder.sgr.graph` has {len(graph.classes)}. "
            f"Give a graph that lists the data's classes in the order of their ids, {_TURN_OFF}"
        )


# The Garden's decoder config is a closed list that refuses other keys, and an experiment's config fixes its
# task. So both are extended in place.
_stock_post_init, _stock_as_dict = Decoder.__post_init__, Decoder.as_dict
_stock_train_step = SemanticSegmentationTask.train_step


def _post_init(decoder: Decoder, *args: object) -> None:
    decoder.sgr = SGRConfig()
    _stock_post_init(decoder, *args)


def _as_dict(decoder: Decoder) -> dict[str, Json]:
    """Only the chosen type's settings are saved with a run, and "sgr" needs those of `after` too."""
    saved = _stock_as_dict(decoder)
    if decoder.type == "sgr" and (own := decoder.__dict__.get(decoder.sgr.after)):
        saved[decoder.sgr.after] = own.as_dict()
    return saved


def _train_step(
    task: SemanticSegmentationTask,
    inputs: tuple[Tensor, Mapping[str, Tensor]],
    model: tf_keras.Model,
    optimizer: tf_keras.optimizers.Optimizer,
    metrics: Sequence[tf_keras.metrics.Metric] | None = None,
) -> dict[str, Tensor]:
    decoder = getattr(model, "decoder", None)
    if isinstance(decoder, SGRDecoder) and decoder.supervision:
        _, labels = inputs
        config = task.task_config
        _check_labels(decoder.sgr.graph, config.model.num_classes, config.losses, labels["masks"])
        class_ids = tf.cast(labels["masks"][..., 0], tf.int32)
        model = _SupervisedModel(model, tf.where(class_ids == config.losses.ignore_label, -1, class_ids))
    return _stock_train_step(task, inputs, model, optimizer, metrics)


Decoder.__post_init__, Decoder.as_dict = _post_init, _as_dict
SemanticSegmentationTask.train_step = _train_step
