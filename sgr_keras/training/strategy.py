"""Which devices train, and how worker processes talk to each other."""

import json
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

import numpy as np
import tensorflow as tf

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError

SEED_STATE = "seed_generator_state"
_REPLICA_SEED_STEP = 7_368_787


class _OwnRandomStreams:
    """Gives each replica its own dropout masks. Keras mirrors the seed, so they would all draw the same."""

    @contextmanager
    def scope(self: tf.distribute.Strategy) -> Iterator[tf.distribute.Strategy]:
        def create(next_creator: Callable[..., tf.Variable], **kwargs: object) -> tf.Variable:
            variable = next_creator(**kwargs)
            if str(kwargs.get("name")).startswith(SEED_STATE):
                copies = self.experimental_local_results(variable)
                for replica, copy in enumerate(copies, start=Team(self).index * len(copies)):
                    copy.assign_add(tf.constant([replica * _REPLICA_SEED_STEP, 0], copy.dtype))
            return variable

        with super().scope(), tf.variable_creator_scope(create):  # type: ignore[misc]
            yield self


class MirroredStrategy(_OwnRandomStreams, tf.distribute.MirroredStrategy):
    """Several devices of one machine."""


class MultiWorkerStrategy(_OwnRandomStreams, tf.distribute.MultiWorkerMirroredStrategy):
    """Several machines. Unlike the stock class, it works with Keras 3's `fit`."""

    def reduce(
        self, reduce_op: tf.distribute.ReduceOp | str, value: Tensor, axis: int | None = None
    ) -> Tensor:
        def local(part: Tensor) -> Tensor:
            return self.experimental_local_results(part)[0]

        if tf.nest.is_nested(value):  # `fit` "reduces" a whole batch only to learn its shapes.
            return tf.nest.map_structure(local, value)
        is_scalar = tf.convert_to_tensor(local(value)).shape.rank == 0  # `fit` asks for axis 0 of its logs.
        return super().reduce(reduce_op, value, None if is_scalar else axis)


@cache
def default_strategy() -> tf.distribute.Strategy:
    """Every machine in `TF_CONFIG`, or else every local GPU, or else the one device.

    Call it before any other TensorFlow work, and build and compile the model in its `scope()`.

    Returns:
        The strategy, which is the same at every call.

    Example:
        >>> with sgr.training.default_strategy().scope():
        ...     model = sgr.models.load_model("run/model.keras")
        ...     model.compile()
    """
    if _cluster_size() > 1:
        try:
            strategy = MultiWorkerStrategy()
        except (RuntimeError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"Cannot join the cluster in TF_CONFIG: {str(error).splitlines()[0]}") from None
        if threading.current_thread() is threading.main_thread():
            # TensorFlow has just taken SIGTERM for itself, and would ignore it.
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        return strategy
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


def _cluster_size() -> int:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not config:
            return 1
        cluster, task = config["cluster"], config["task"]
        if (
            set(cluster) <= {"chief", "worker"}
            and all(isinstance(addresses, list) for addresses in cluster.values())
            and 0 <= int(task["index"]) < len(cluster[task["type"]])
        ):
            return sum(map(len, cluster.values()))
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(
        'TF_CONFIG must look like {"cluster": {"worker": ["HOST:PORT", "HOST:PORT"]}, '
        f'"task": {{"type": "worker", "index": 0}}}}; got {os.environ["TF_CONFIG"]}'
    )


def has_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def default_precision() -> Literal["mixed_bfloat16", "float32"]:
    """bfloat16 where every GPU has units for it, since it needs no loss scaling. Otherwise float32."""
    gpus = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    oldest = min((gpu.get("compute_capability", (0, 0)) for gpu in gpus), default=(0, 0))
    return "mixed_bfloat16" if oldest >= (8, 0) else "float32"


class Team:
    """The worker processes of a strategy. All must make the same calls in the same order."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.index, self.count = 0, 1
        resolver = strategy.cluster_resolver
        if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy) and resolver.task_type:
            cluster = resolver.cluster_spec().as_dict()
            chiefs = len(cluster.get("chief", ()))
            self.count = chiefs + len(cluster.get("worker", ()))
            self.index = int(resolver.task_id) + (chiefs if resolver.task_type == "worker" else 0)

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def add_up(self, counts: np.ndarray) -> np.ndarray:
        """The exact sum of an integer array over the workers."""
        if self.count == 1:
            return counts
        mine = tf.constant(counts, tf.int64)
        replicas_here = self.strategy.num_replicas_in_sync // self.count
        once_each = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.zeros_like(mine) if replica.replica_id_in_sync_group % replicas_here else mine
        )
        return self.strategy.reduce("SUM", once_each, axis=None).numpy()

    def any(self, condition: bool) -> bool:
        """Whether it holds on at least one worker."""
        return bool(self.add_up(np.array([condition], np.int64))[0])

    def from_chief(self, job: Callable[[], bytes | None]) -> bytes:
        """Runs `job` on the chief alone, and gives every worker its bytes or its refusal.

        This is why the workers need no shared disk.
        """
        if self.count == 1:
            return job() or b""
        message, failed = b"", False
        if self.is_chief:
            try:
                message = job() or b""
            except (InputError, OSError) as error:
                message, failed = str(error).encode(errors="replace"), True
        length, failed = self.add_up(np.array([len(message), failed], np.int64))
        words = np.frombuffer(message.ljust(8 * (length // 8 + 1), b"\0"), np.int64)
        message = self.add_up(words).tobytes()[:length]
        if failed:
            raise InputError(message.decode())
        return message

    @contextmanager
    def lost_workers_explained(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError):
            if self.count == 1:
                raise
            raise InputError(
                "Another worker has stopped or cannot be reached. "
                "Run the same command on every worker to resume from the last checkpoint."
            ) from None
