"""Starting a model for a new label set from a trained one."""

import keras
import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import GraphLayer
from sgr_keras.models.model import SGRModel

_SIMILAR_WORDS = 3


def transfer_weights(source: keras.Model, target: SGRModel) -> str:
    """Copies into `target` every weight of `source` that fits, and returns a sentence on what it did.

    Weights that belong to a node or class are matched by name. A new node starts from the known nodes
    nearest to it in the graph, or else from those with the most similar word vectors.
    """
    if not isinstance(source, SGRModel) or "backbone" not in [layer.name for layer in source.layers]:
        raise InputError(
            "Weights can be reused only from a model made by build_segmenter or build_classifier."
        )
    if [w.shape for w in source.backbone.weights] != [w.shape for w in target.backbone.weights]:
        raise InputError("The model to start from has another backbone. Use the same one for both.")
    target.backbone.set_weights(source.backbone.get_weights())
    old_weights = _head_weights(source.head)
    copied = 0
    new_weights = _head_weights(target.head)
    for path, (weight, names) in new_weights.items():
        if path not in old_weights:
            continue
        old, old_names = old_weights[path]
        value = old.numpy()
        if names and old_names:
            value = _blend(target.graph, names, old_names) @ value
        if value.shape == weight.shape:
            weight.assign(value)
            copied += 1
    known = sum(name in source.graph for name in target.graph.names)
    return (
        f"Reused the backbone and {copied} of the head's {len(new_weights)} weights. "
        f"{known} of {len(target.graph)} nodes matched by name."
    )


def _head_weights(layer: keras.Layer, path: str = "") -> dict[str, tuple[keras.Variable, list[str] | None]]:
    """Each weight by its path below the head, with the names of its rows if they are nodes."""
    row_names = layer.row_names if isinstance(layer, GraphLayer) else {}
    own = [*layer._trainable_variables, *layer._non_trainable_variables]
    found = {f"{path}/{weight.name}": (weight, row_names.get(weight.name)) for weight in own}
    for sublayer in layer._flatten_layers(include_self=False, recursive=False):
        found |= _head_weights(sublayer, f"{path}/{sublayer.name}")
    return found


def _blend(graph: KnowledgeGraph, names: list[str], old_names: list[str]) -> np.ndarray:
    """New names × old names: how much of each old row a new row starts with. Each row sums to 1."""
    known = np.zeros((len(graph), len(old_names)))
    for column, name in enumerate(old_names):
        if name in graph:
            known[graph.index(name), column] = 1
    shares = known.copy()
    ancestry = graph.ancestry().astype(float)
    # Closest kin first: ancestors and descendants, then neighbours, then their neighbours.
    links = np.maximum(graph.adjacency, graph.adjacency.T)
    candidates = [(ancestry + ancestry.T) @ known, links @ known, links @ (links @ known)]
    if graph.embeddings is not None and known.any():
        unit = graph.embeddings / (np.linalg.norm(graph.embeddings, axis=1, keepdims=True) + 1e-9)
        likeness = np.exp(unit @ unit.T) @ known
        threshold = np.sort(likeness, axis=1)[:, -min(_SIMILAR_WORDS, len(old_names)), None]
        candidates.append(likeness * (likeness >= threshold))
    for candidate in [*candidates, np.ones_like(known)]:
        unfilled = ~shares.any(axis=1)
        shares[unfilled] = candidate[unfilled]
    return (shares / shares.sum(axis=1, keepdims=True))[graph.indices(names)]
