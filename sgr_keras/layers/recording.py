"""A side channel from SGR layers, however deeply nested, to the loss and to `sgr explain`.

The layers keep one tensor in and one out. Whoever wants their votes opens `recording()` around the call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from sgr_keras.aliases import Tensor
from sgr_keras.layers.base import GraphLayer

Kind = Literal["votes", "presence"]


class Record(NamedTuple):
    kind: Kind
    layer: GraphLayer
    logits: Tensor  # votes: [B, ..., classes]; presence: [B, nodes]


# A context variable is private to its thread, and tf.distribute runs each replica in a thread.
_open: ContextVar[tuple[list[Record], ...]] = ContextVar("recordings", default=())


@contextmanager
def recording() -> Iterator[list[Record]]:
    records: list[Record] = []
    token = _open.set((*_open.get(), records))
    try:
        yield records
    finally:
        _open.reset(token)


def record(kind: Kind, layer: GraphLayer, logits: Tensor) -> None:
    for records in _open.get():
        records.append(Record(kind, layer, logits))
