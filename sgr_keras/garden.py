"""SGR as a TensorFlow Model Garden decoder. Importing this module registers the decoder type "sgr".

task:
  model:
    decoder:
      type: sgr
      sgr: {graph: voc, after: aspp}
"""

import dataclasses
from typing import Any

try:
    import tensorflow as tf
    import tf_keras
    from official.modeling import hyperparams
    from official.vision.configs.decoders import Decoder
    from official.vision.modeling.decoders import factory
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"sgr_keras.garden needs the extra `garden` installed: {error}") from error

from sgr_keras.errors import InputError, check_choice
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers import SymbolicGraphReasoning


@dataclasses.dataclass
class SGRConfig(hyperparams.Config):
    """`task.model.decoder.sgr` in an experiment."""

    graph: str = ""  # A built-in graph's name, or a graph file.
    after: str = ""  # The experiment's own decoder type. It keeps its settings, and runs first.
    node_dim: int = 256
    variant: str = "default"


class SGRDecoder(tf_keras.layers.Layer):
    """Runs the experiment's own decoder, then SGR on the level that the head reads."""

    def __init__(self, first: Any, level: str, config: SGRConfig, regularizer: Any = None) -> None:
        super().__init__(name="sgr_decoder")
        self.first, self.level, self.regularizer = first, level, regularizer
        layer = SymbolicGraphReasoning(
            KnowledgeGraph.load(config.graph), config.node_dim, config.variant, dtype=self.dtype_policy.name
        )
        # The Garden is Keras 2, which finds no variables in a Keras 3 layer. So the layer is kept out of its
        # sight, and `build` shows it the TensorFlow variables underneath.
        object.__setattr__(self, "sgr", layer)

    def build(self, input_shape: Any) -> None:
        shape = self._decoded_shape(input_shape)
        if isinstance(shape, dict):
            check_choice("head.level", self.level, shape)
            shape = shape[self.level]
        self.sgr.build(tuple(shape))
        self.sgr_variables = [weight.value for weight in self.sgr.weights]
        for weight in self.sgr.trainable_weights:
            if self.regularizer and weight.name.endswith("kernel"):
                self.add_loss(lambda variable=weight.value: self.regularizer(variable))

    def _decoded_shape(self, input_shape: Any) -> Any:
        if self.first is None:
            return input_shape
        features = tf.nest.map_structure(lambda shape: tf_keras.Input(shape[1:]), input_shape)
        return tf.nest.map_structure(lambda feature: feature.shape, self.first(features))

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Any, training: bool | None = None) -> Any:
        features = inputs if self.first is None else self.first(inputs, training=training)
        if isinstance(features, dict):
            return {**features, self.level: self.sgr(features[self.level])}
        return self.sgr(features)


@factory.register_decoder_builder("sgr")
def build_sgr_decoder(input_specs: Any, model_config: Any, l2_regularizer: Any = None) -> SGRDecoder:
    config = model_config.decoder.sgr
    if not config.graph:
        raise InputError("Set `decoder.sgr.graph` to a built-in graph's name or a graph file.")
    check_choice("decoder.sgr.after", config.after, ("aspp", "fpn", "nasfpn", "identity"))
    own_config = model_config.replace(decoder={"type": config.after})
    first = factory.build_decoder(input_specs, own_config, l2_regularizer)
    return SGRDecoder(first, str(model_config.head.level), config, l2_regularizer)


# The Garden's decoder config is a closed list that refuses other keys, so it is extended in place.
_stock_post_init, _stock_as_dict = Decoder.__post_init__, Decoder.as_dict


def _post_init(decoder: Decoder, *args: Any) -> None:
    decoder.sgr = SGRConfig()
    _stock_post_init(decoder, *args)


def _as_dict(decoder: Decoder) -> dict[str, Any]:
    """Only the chosen type's settings are saved with a run, and "sgr" needs those of `after` too."""
    saved = _stock_as_dict(decoder)
    if decoder.type == "sgr" and (own := decoder.__dict__.get(decoder.sgr.after)):
        saved[decoder.sgr.after] = own.as_dict()
    return saved


Decoder.__post_init__, Decoder.as_dict = _post_init, _as_dict
