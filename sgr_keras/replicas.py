"""What layers and losses need from tf.distribute. Other backends see one global batch."""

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
