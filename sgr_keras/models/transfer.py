"""Starting a model for a new label set from a trained one."""

import keras
import numpy as np
from scipy import sparse

from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.names import NameIndex
from sgr_keras.internals import child_layers, own_weights
from sgr_keras.layers import SemanticToLocalMapping
from sgr_keras.layers.base import GraphLayer
from sgr_keras.models.model import SGRModel, graph_layers

_SIMILAR_WORDS = 3
# An added class starts this far below its kin's logit, so that it takes no pixel before it has learned.
_HANDICAP = 2.0


def transfer_weights(source: keras.Model, target: SGRModel) -> str:
    """Copies into `target` every weight of `source` that fits.

    Weights that belong to a node or class are matched by name. A new node starts from the known nodes
    nearest to it in the graph, or else from those with the most similar word vectors. A model that only
    gains classes starts with nearly the answers that it had.

    Args:
        source: a trained model from `build_segmenter` or `build_classifier`.
        target: one with the same backbone, for any classes.

    Returns:
        What was reused, in words.

    Example:
        >>> trained = sgr.models.load_model("run/model.keras")
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car", "van"]})
        >>> model = sgr.models.build_segmenter(graph, backbone=trained.backbone, width=8)
        >>> sgr.models.transfer_weights(trained, model)
        "Reused the backbone and ... nodes matched by name."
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
            if path.endswith(("/logits/bias", "/vote_bias")):
                value[_newcomers(names, old_names)] -= _HANDICAP
        if value.shape == weight.shape:
            weight.assign(value)
            copied += 1
    # What the nodes add must stay as it was, whatever the two layers' strengths.
    mappings = (graph_layers(model, SemanticToLocalMapping) for model in (source, target))
    for before, after in zip(*mappings, strict=False):
        if before.kernel.shape == after.kernel.shape:
            after.kernel.assign(before.kernel * (before.strength / after.strength))
    known = sum(name in source.graph for name in target.graph.names)
    return (
        f"Reused the backbone and {copied} of the head's {len(new_weights)} weights. "
        f"{known} of {len(target.graph)} nodes matched by name."
    )


def _head_weights(layer: keras.Layer, path: str = "") -> dict[str, tuple[keras.Variable, list[str] | None]]:
    """Each weight by its path below the head, with the names of its rows if they are nodes."""
    row_names = layer.row_names if isinstance(layer, GraphLayer) else {}
    found = {f"{path}/{weight.name}": (weight, row_names.get(weight.name)) for weight in own_weights(layer)}
    for sublayer in child_layers(layer):
        found |= _head_weights(sublayer, f"{path}/{sublayer.name}")
    return found


def _blend(graph: KnowledgeGraph, names: list[str], old_names: list[str]) -> sparse.csr_array:
    """New names × old names: how much of each old row a new row starts with. Each row sums to 1."""
    known = sparse.lil_array((len(graph), len(old_names)), dtype="float32")
    for column, name in enumerate(old_names):
        if name in graph:
            known[graph.index(name), column] = 1
    known, nodes = known.tocsr(), np.array(graph.indices(names))
    shares = known[nodes].tolil()
    is_new = shares.sum(axis=1) == 0
    if is_new.any():
        shares[is_new] = _kin(graph, nodes[is_new], known)
    return sparse.diags_array(1 / shares.sum(axis=1)) @ shares.tocsr()


def _kin(graph: KnowledgeGraph, nodes: np.ndarray, known: sparse.csr_array) -> np.ndarray:
    """For each of these nodes, weights on the old rows nearest to it. `known` is nodes × old rows."""
    ancestry, links = sparse.csr_array(graph.ancestry()), sparse.csr_array(graph.adjacency)
    links = links.maximum(links.T)
    # Closest kin first: ancestors and descendants, then neighbours, then their neighbours.
    steps = ((ancestry + ancestry.T).tocsr()[nodes], links[nodes], links[nodes] @ links)
    candidates = [(step @ known).toarray() for step in steps]
    if graph.embeddings is not None and known.nnz:
        unit = graph.embeddings / (np.linalg.norm(graph.embeddings, axis=1, keepdims=True) + 1e-9)
        likeness = np.exp(unit[nodes] @ unit.T) @ known
        threshold = np.sort(likeness, axis=1)[:, -min(_SIMILAR_WORDS, known.shape[1]), None]
        candidates.append(likeness * (likeness >= threshold))
    shares = np.ones_like(candidates[0])
    for candidate in reversed(candidates):
        shares = np.where(candidate.any(axis=1, keepdims=True), candidate, shares)
    return shares


def _newcomers(names: list[str], old_names: list[str]) -> np.ndarray:
    """Which of `names` were added, if all the old ones are still there. Otherwise none."""
    old = NameIndex(old_names)
    is_new = np.array([old.find(name) is None for name in names])
    return is_new & (np.count_nonzero(~is_new) == len(old_names))
