"""What layers and losses need from tf.distribute. Other backends see one global batch."""

import keras

from sgr_keras.aliases import Tensor


def replica_count() -> int:
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.distribute.get_strategy().num_replicas_in_sync


def replica_mean(value: Tensor) -> Tensor:
    """The mean of a tensor over the replicas that are running this step."""
    if replica_count() == 1:
        return value
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context.all_reduce("MEAN", value) if context else value


def with_borrowed_rows(batch: Tensor) -> Tensor:
    """The batch, or the first replica's if this replica got no rows. None where no replica needs that.

    On CPUs, oneDNN's convolutions give an empty batch the wrong shape. A copy of another replica's rows
    keeps them running, and on two replicas it leaves BatchNorm's statistics as they were.
    """
    if replica_count() == 1:
        return None
    import tensorflow as tf

    devices = tf.distribute.get_strategy().extended.worker_devices
    context = tf.distribute.get_replica_context()
    may_be_empty = tf.executing_eagerly() or keras.tree.flatten(batch)[0].shape[0] is None
    if not (context and may_be_empty and len(devices) > 1 and all("CPU" in device for device in devices)):
        return None
    first = context.merge_call(lambda strategy, x: strategy.experimental_local_results(x)[0], (batch,))
    return keras.tree.map_structure(
        lambda own, other: tf.cond(tf.shape(own)[0] > 0, lambda: own, lambda: other), batch, first
    )


def share_overflows(optimizer: keras.Optimizer | None) -> None:
    """Makes loss scaling skip a step on all replicas if the gradients overflow on any one.

    Keras checks them before they are summed, and goes by the first replica or lets each go its own way.
    The optimizer keeps its class, so it is saved and loaded as before.
    """
    if not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return

    def finite_everywhere(gradients: Tensor) -> Tensor:
        overflowed = keras.ops.logical_not(type(optimizer).check_finite(optimizer, gradients))
        return keras.ops.equal(replica_mean(keras.ops.cast(overflowed, "float32")), 0)

    optimizer.check_finite = finite_everywhere
