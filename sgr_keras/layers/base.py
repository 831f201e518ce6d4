"""What the SGR layers share: a graph in their config, checks on shapes, and per-node weights."""

from collections.abc import Mapping
from typing import Literal, get_args

import keras
import numpy as np
from keras import ops

from sgr_keras.aliases import Json, Tensor
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph

Shape = tuple[int | None, ...]
Variant = Literal["default", "paper"]
VARIANTS = get_args(Variant)
type Initializer = str | keras.Initializer
CHANNELS_LAST = "channels_last"  # Given outright to stock layers, whose default comes from keras.json.


def as_graph(graph: KnowledgeGraph | Mapping[str, Json]) -> KnowledgeGraph:
    if isinstance(graph, KnowledgeGraph):
        return graph
    if isinstance(graph, Mapping):
        return KnowledgeGraph.from_dict(graph)
    raise InputError(
        f"`graph` must be a KnowledgeGraph; got {type(graph).__name__}. "
        "Make one with KnowledgeGraph(names, adjacency) or KnowledgeGraph.load(name_or_path)."
    )


def membership(graph: KnowledgeGraph) -> np.ndarray:
    """Classes × nodes: 1 where the node is the class or one of its ancestors."""
    return graph.ancestry()[graph.indices(graph.classes)].astype("float32")


def flatten_pixels(x: Tensor) -> Tensor:
    """[B, ..., D] to [B, N, D]."""
    return ops.reshape(x, (ops.shape(x)[0], -1, x.shape[-1]))


class GraphLayer(keras.layers.Layer):
    """A layer built around a knowledge graph.

    Under mixed precision only the work on pixels is done in 16 bits. Nodes are few, and sums over pixels
    overflow float16, so these layers keep inputs and weights as they come and cast for themselves.
    """

    arguments: tuple[str, ...] = ()

    def __init__(self, graph: KnowledgeGraph, **kwargs: object) -> None:
        kwargs.setdefault("autocast", False)
        super().__init__(**kwargs)
        self.graph = as_graph(graph)
        # For each weight with a row for each node or class: the rows' names. Transfer matches by these.
        self.row_names: dict[str, list[str]] = {}

    def add_matrix(
        self, name: str, shape: Shape, initializer: Initializer = "glorot_uniform"
    ) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer=initializer, autocast=False)

    def add_rows(
        self, name: str, names: list[str], width: int | None, initializer: Initializer
    ) -> keras.Variable:
        self.row_names[name] = names
        return self.add_matrix(name, (len(names), width), initializer)

    def check_pixels(self, shape: Shape) -> int:
        """The number of channels of a feature map."""
        if not _is_one_shape(shape) or len(shape) < 3 or shape[-1] is None:
            raise InputError(
                f"{type(self).__name__} needs one feature map, [batch, height, width, channels], "
                f"with a known number of channels; got shape {shape}."
            )
        return shape[-1]

    def check_nodes(self, shape: Shape) -> int:
        """The number of features of each node."""
        if not _is_one_shape(shape) or len(shape) != 3 or shape[1] != len(self.graph) or shape[2] is None:
            raise InputError(
                f"{type(self).__name__} needs node features of shape [batch, {len(self.graph)}, features], "
                f"a row for each node of its graph; got shape {shape}."
            )
        return shape[2]

    def get_config(self) -> dict[str, Json]:
        own = {name: getattr(self, name) for name in self.arguments}
        return super().get_config() | {"graph": self.graph.to_dict()} | own


def _is_one_shape(shape: object) -> bool:
    return isinstance(shape, tuple | list) and all(side is None or isinstance(side, int) for side in shape)
