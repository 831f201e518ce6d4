"""One phase's optimizer and training step, on any strategy.

The step is Keras's own `train_step`. It is driven from here, not by `fit`, because a run resumes in the
middle of an epoch and every worker has to stop at the same step.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError
from sgr_keras.internals import all_layers
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.replicas import share_overflows
from sgr_keras.training.optimizers import FusedOptimizer, WarmupAndDecay, WeightAverage
from sgr_keras.training.settings import Finetune, Phase
from sgr_keras.training.statistics import FEWEST_BATCHES, NormStatistics, batch_count
from sgr_keras.training.strategy import SEED_STATE

Batches = Callable[[tuple[int, int]], tf.data.Dataset]  # From (shard index, shard count).


@contextmanager
def partly_frozen(backbone: keras.Model, phase: Phase) -> Iterator[None]:
    """Freezes what the phase asks for, and thaws it again so that the saved model can be trained further."""
    layers = all_layers(backbone)
    before = [(layer, layer.trainable) for layer in layers]
    if isinstance(phase, Finetune):
        for layer in _weighted_layers(backbone)[: phase.freeze_layers]:
            layer.trainable = False
        for layer in layers:
            if phase.freeze_batch_norm and isinstance(layer, keras.layers.BatchNormalization):
                layer.trainable = False
            if phase.freeze_wide_kernels and _has_wide_depthwise_kernel(layer):
                layer.trainable = False
    try:
        yield
    finally:
        for layer, trainable in before:  # Parents come first, and setting one sets all its children.
            if layer.trainable != trainable:
                layer.trainable = trainable


def _has_wide_depthwise_kernel(layer: keras.Layer) -> bool:
    """On a CPU, TensorFlow takes many times longer over such a kernel's gradient than over its input's."""
    return isinstance(layer, ConvNorm) and layer.filters is None and layer.kernel_size > 3


def _weighted_layers(layer: keras.Layer) -> list[keras.Layer]:
    if isinstance(layer, keras.Model):
        return [found for sublayer in layer.layers for found in _weighted_layers(sublayer)]
    return [layer] if layer.weights else []


class Stepper:
    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        network: keras.Model,
        backbone: keras.Model,
        loss: keras.Loss,
        phase: Phase,
        steps: int,
        xla: bool = False,
    ) -> None:
        self.strategy, self.network, self.phase = strategy, network, phase
        self.schedule = WarmupAndDecay(phase, steps)
        rate = phase.backbone_rate if isinstance(phase, Finetune) else 1.0
        with strategy.scope():
            optimizer = FusedOptimizer(phase, self.schedule, {id(w): rate for w in backbone.weights})
            # Keras would go by the outermost model's precision alone.
            scaled = any(layer.compute_dtype == "float16" for layer in all_layers(network))
            outer = keras.optimizers.LossScaleOptimizer(optimizer) if scaled else optimizer
            share_overflows(outer)
            network.compile(optimizer=outer, loss=loss, jit_compile=False, auto_scale_loss=False)
            outer.build(network.trainable_weights)
        self._scaling_variables = len(outer.variables) - len(optimizer.variables)
        self.average = WeightAverage(network.weights, phase.average)
        self.statistics = NormStatistics(strategy, network)
        self._iterations = optimizer.iterations
        self._seeds = [variable.value for variable in network.variables if variable.name == SEED_STATE]
        self._state = [*(variable.value for variable in outer.variables), *self.average.variables]
        # XLA cannot compile the exchanges between replicas.
        xla = xla and strategy.num_replicas_in_sync == 1
        self._step = tf.function(self._everywhere, autograph=False, jit_compile=xla)
        self._votes = {False: tf.constant(0.0), True: tf.constant(1.0)}
        self._loss_names: list[str] = []
        self._unread: list[tf.Tensor] = []

    def distribute(self, batches: Batches) -> tf.distribute.DistributedDataset:
        def of_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            dataset = batches((context.input_pipeline_id, context.num_input_pipelines))
            if context.num_replicas_in_sync == context.num_input_pipelines:
                return dataset
            per_replica = context.get_per_replica_batch_size(self.phase.batch_size)
            return dataset.rebatch(per_replica, drop_remainder=True)

        return self.strategy.distribute_datasets_from_function(of_worker)

    def __call__(self, batch: Tensor, stop: bool = False) -> None:
        """Trains on a batch, and casts this worker's vote to stop. The outcome stays on the device."""
        self._unread.append(self._step(batch, self._votes[stop]))

    def read(self) -> tuple[list[dict[str, float]], bool]:
        """Waits for the device. Gives the losses of each unread step, and whether anyone voted to stop."""
        outcomes, self._unread = tf.stack(self._unread).numpy(), []
        losses = [dict(zip(self._loss_names, step, strict=True)) for step in outcomes[:, :-1].tolist()]
        return losses, bool(outcomes[:, -1].any())

    def _everywhere(self, batch: Tensor, stop: tf.Tensor) -> tf.Tensor:
        def on_replica(batch: Tensor, stop: tf.Tensor) -> tf.Tensor:
            self.network.reset_metrics()
            losses = self.network.train_step(batch)
            self._loss_names = ["loss", *(name for name in losses if name != "loss")]
            return tf.stack([*(tf.cast(losses[name], tf.float32) for name in self._loss_names), stop])

        outcome = self.strategy.reduce("MEAN", self.strategy.run(on_replica, (batch, stop)), axis=None)
        self.average.update(self._iterations.value)
        return outcome

    def settle(self, batches: tf.distribute.DistributedDataset, count: int = FEWEST_BATCHES) -> None:
        """Makes the model fit to use: averaged weights, and statistics from the first `count` batches."""
        self.average.swap()
        if self.statistics.norms:
            self.statistics.fit(islice(batches, count))

    @contextmanager
    def settled(self, batches: tf.distribute.DistributedDataset) -> Iterator[None]:
        """As `settle`, and afterwards training goes on as if nothing had happened."""
        moving = [variable.numpy() for variable in self.statistics.variables]
        steps = (self.phase.steps_per_epoch or 1) * (self.phase.validate_every or 1)
        self.settle(batches, batch_count(steps))
        try:
            yield
        finally:
            self.average.swap()
            for variable, value in zip(self.statistics.variables, moving, strict=True):
                variable.assign(value)

    def state(self) -> list[np.ndarray]:
        """All but the model's weights that the next step depends on."""
        return [np.asarray(variable.numpy()) for variable in (*self._state, *self._seeds)]

    def restore(self, state: Sequence[np.ndarray]) -> None:
        if len(state) + self._scaling_variables == len(self._state) + len(self._seeds):
            # Version 1 did not scale the loss.
            state = [*(variable.numpy() for variable in self._state[: self._scaling_variables]), *state]
        check_fits([*self._state, *self._seeds], state)
        for variable, value in zip(self._state, state, strict=False):
            variable.assign(value)
        for seed, value in zip(self._seeds, state[len(self._state) :], strict=True):
            # Only the count of draws: each replica has a seed of its own.
            seed.assign_add(tf.constant([0, value[1] - seed.numpy()[1]], seed.dtype))


def check_fits(variables: Sequence[keras.Variable | tf.Variable], values: Sequence[np.ndarray]) -> None:
    if [tuple(variable.shape) for variable in variables] != [value.shape for value in values]:
        raise InputError(
            "The run's checkpoint.npz is of another model, perhaps from another version of sgr-keras. "
            "Delete it to start again."
        )
