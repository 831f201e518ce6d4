"""What a model needs from tf.distribute. Other backends see one global batch."""

from typing import Any

import keras


def replica_count() -> int:
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return tf.distribute.get_strategy().num_replicas_in_sync


def replica_mean(value: Any) -> Any:
    """The mean of a tensor over the replicas that are running this step."""
    if replica_count() == 1:
        return value
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context.all_reduce("MEAN", value) if context else value


def share_overflows(optimizer: keras.Optimizer | None) -> None:
    """Makes loss scaling skip a step on all replicas if the gradients overflow on any one.

    Keras checks them before they are summed, and goes by the first replica or lets each go its own way.
    The optimizer keeps its class, so it is saved and loaded as before.
    """
    if not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return

    def finite_everywhere(gradients: Any) -> Any:
        overflowed = keras.ops.logical_not(type(optimizer).check_finite(optimizer, gradients))
        return keras.ops.equal(replica_mean(keras.ops.cast(overflowed, "float32")), 0)

    optimizer.check_finite = finite_everywhere
