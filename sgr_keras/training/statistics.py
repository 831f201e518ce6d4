"""Fits BatchNorm's stored statistics to the weights as they are now.

The moving averages of training trail the weights, and are taken with dropout on, which widens every variance
behind it. A model that is validated or saved with them is not the model that was trained.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.internals import all_layers
from sgr_keras.training.strategy import SEED_STATE

# A forward pass costs about a third of a step, so a batch for every 8 steps adds about 4% to a run.
STEPS_FOR_A_BATCH, FEWEST_BATCHES, MOST_BATCHES = 8, 8, 50


def batch_count(steps_between_validations: int) -> int:
    return min(max(steps_between_validations // STEPS_FOR_A_BATCH, FEWEST_BATCHES), MOST_BATCHES)


class NormStatistics:
    """The statistics of the BatchNorm layers that are being trained. Frozen layers keep theirs."""

    def __init__(self, strategy: tf.distribute.Strategy, network: keras.Model) -> None:
        self.strategy, self.network, self.norms = strategy, network, _live_norms(network)
        self.variables = [each for norm in self.norms for each in (norm.moving_mean, norm.moving_variance)]
        self._moments = tf.function(self._everywhere, autograph=False)

    def fit(self, batches: Iterable[tuple[tf.Tensor, ...]]) -> None:
        """Stores the mean and variance over all the batches together, on all replicas. They have one size."""
        moments = np.stack([self._moments(batch[0]).numpy() for batch in batches])
        means, squares = moments.mean(axis=0)
        variances = np.maximum(squares - means**2, 0)
        start = 0
        for norm in self.norms:
            channels = slice(start, start + norm.moving_mean.shape[0])
            norm.moving_mean.assign(means[channels].astype(np.float32))
            norm.moving_variance.assign(variances[channels].astype(np.float32))
            start = channels.stop

    def _everywhere(self, inputs: tf.Tensor) -> tf.Tensor:
        with ExitStack() as while_tracing:
            for norm in self.norms:  # The moving statistics become those of the latest batch.
                while_tracing.enter_context(_replaced(norm, "momentum", 0.0))
            for layer in _random_layers(self.network):
                while_tracing.enter_context(_replaced(layer, "call", partial(_in_inference, layer.call)))
            moments = self.strategy.run(self._on_replica, (inputs,))
        return self.strategy.reduce("MEAN", moments, axis=None)

    def _on_replica(self, inputs: tf.Tensor) -> tf.Tensor:
        """The mean and the mean square of every channel of every layer."""
        with keras.StatelessScope():  # Assignments show inside it, and change no variable.
            self.network(inputs, training=True)
            means = tf.concat([norm.moving_mean.value for norm in self.norms], axis=0)
            variances = tf.concat([norm.moving_variance.value for norm in self.norms], axis=0)
        means, variances = tf.cast(means, tf.float64), tf.cast(variances, tf.float64)
        return tf.stack([means, variances + means**2])


def _live_norms(layer: keras.Layer) -> list[keras.layers.BatchNormalization]:
    norms = [found for found in all_layers(layer) if isinstance(found, keras.layers.BatchNormalization)]
    return [norm for norm in norms if norm.trainable and norm.built]


def _random_layers(network: keras.Model) -> list[keras.Layer]:
    """Dropout, and any other layer that draws random numbers."""
    layers = all_layers(network)
    seeded = [layer for layer in layers if any(each.name == SEED_STATE for each in layer.variables)]
    return [layer for layer in seeded if not _live_norms(layer)]


def _in_inference(call: Callable[..., tf.Tensor], *args: object, **kwargs: object) -> tf.Tensor:
    if "training" in kwargs:
        kwargs["training"] = False
    return call(*args, **kwargs)


@contextmanager
def _replaced(layer: keras.Layer, attribute: str, value: object) -> Iterator[None]:
    usual = getattr(layer, attribute)
    setattr(layer, attribute, value)
    try:
        yield
    finally:
        setattr(layer, attribute, usual)
