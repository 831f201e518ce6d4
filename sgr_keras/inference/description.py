"""What a model says about itself, in whatever format it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.preprocessing import Preprocessing


@dataclass(frozen=True)
class Description:
    task: tasks.Task
    class_names: tuple[str, ...]
    graph: KnowledgeGraph | None
    preprocessing: Preprocessing
    channels: int  # of the model's input
    mirror_pairs: list[tuple[str, str]] | None  # None to find them from the names
    trained_on: str  # as `KnownPhotos.to_text` gives it; empty if unknown
    shown: tuple[int, ...] | None  # for each class, the training photos whose masks show it

    @classmethod
    def from_dict(cls, stored: Mapping[str, Json]) -> Self:
        """Reads what `models.description.describe` gave. Version 1 had a bare input size, and stretched."""
        pairs = stored.get("mirror_pairs")
        return cls(
            tasks.named(stored["task"]),
            tuple(stored["class_names"]),
            KnowledgeGraph.from_dict(stored["graph"]) if stored["graph"] else None,
            Preprocessing.of(stored.get("preprocessing") or stored["input_size"]),
            stored.get("channels", 3),
            None if pairs is None else [(left, right) for left, right in pairs],
            stored.get("trained_on", ""),
            tuple(stored["shown"]) if stored.get("shown") else None,
        )
