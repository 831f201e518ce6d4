"""The stored form of a graph: JSON with one node, edge or vector on each line."""

import json
from collections.abc import Mapping
from types import UnionType

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError, check_choice
from sgr_keras.graph.limits import check_node_count
from sgr_keras.graph.names import NameIndex

FORMAT = "sgr-graph"
VERSION = 1
_FIELDS = ("format", "version", "source", "nodes", "classes", "is_a", "edges", "one_way_edges", "vectors")


def encode(
    names: list[str],
    adjacency: np.ndarray,
    embeddings: np.ndarray | None,
    parents: Mapping[str, tuple[str, ...]],
    classes: list[str],
    source: str,
) -> dict[str, Json]:
    # Names are never dict keys: Keras gives some keys in a config a meaning of its own.
    def edges(chosen: np.ndarray) -> list[list[Json]]:
        rows, columns = np.nonzero(chosen & (adjacency > 0))
        weights = _shortest(adjacency[rows, columns])
        return [[names[i], names[j], w] for i, j, w in zip(rows, columns, weights, strict=True)]

    vectors = [] if embeddings is None else zip(names, _shortest(embeddings), strict=True)
    return {
        "format": FORMAT,
        "version": VERSION,
        "source": source,
        "nodes": names,
        "classes": classes,
        "is_a": [[child, parent] for child in names for parent in parents.get(child, ())],
        "edges": edges(np.triu(adjacency == adjacency.T)),
        "one_way_edges": edges(adjacency != adjacency.T),
        "vectors": [[name, vector] for name, vector in vectors],
    }


def decode(stored: Mapping[str, Json]) -> dict[str, Json]:
    """The arguments of `KnowledgeGraph`."""
    if not isinstance(stored, Mapping) or stored.get("format") != FORMAT:
        raise InputError(f'Not a saved graph: it lacks "format": "{FORMAT}".')
    if not isinstance(stored.get("version"), int):
        raise InputError(f'"version" must be a whole number, without quotes; got {stored.get("version")!r}.')
    if stored["version"] != VERSION:
        raise InputError(
            f"The graph has format version {stored['version']}, and this release reads version "
            f"{VERSION}. Upgrade sgr-keras."
        )
    for field in stored:
        check_choice("field", field, _FIELDS)
    names = stored.get("nodes")
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError('"nodes" must be a list of names.')
    check_node_count(len(names))
    index = NameIndex(names)
    adjacency = np.zeros((len(names), len(names)))
    for field in ("edges", "one_way_edges"):
        for source, target, weight in _rows(stored, field, "[name, name, weight]", str, str, int | float):
            i, j = index.require([source, target])
            adjacency[i, j] = weight
            if field == "edges":
                adjacency[j, i] = weight
    parents: dict[str, list[str]] = {}
    for child, parent in _rows(stored, "is_a", "[child, parent]", str, str):
        parents.setdefault(child, []).append(parent)
    rows = _rows(stored, "vectors", "[name, [numbers]]", str, list | tuple)
    vectors = dict(zip(index.require(name for name, _ in rows), (v for _, v in rows), strict=True))
    if vectors and (bare := [name for node, name in enumerate(names) if node not in vectors]):
        raise InputError(f'"vectors" has no entry for {bare[0]!r}. Give every node one, or none.')
    return {
        "names": names,
        "adjacency": adjacency,
        "embeddings": [vectors[node] for node in range(len(names))] if vectors else None,
        "parents": parents,
        "classes": stored.get("classes"),
        "source": str(stored.get("source") or ""),
    }


def to_json(stored: Mapping[str, Json]) -> str:
    def text(value: Json) -> str:
        return json.dumps(value, ensure_ascii=False)

    def block(value: Json) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"    {text(row)}" for row in value) + "\n  ]"
        return text(value)

    return "{\n" + ",\n".join(f"  {text(key)}: {block(value)}" for key, value in stored.items()) + "\n}\n"


def _rows(stored: Mapping[str, Json], field: str, shape: str, *kinds: type | UnionType) -> list[Json]:
    rows = stored.get(field, [])
    if not isinstance(rows, list | tuple):
        raise InputError(f'"{field}" must be a list of {shape}.')
    for row in rows:
        has_length = isinstance(row, list | tuple) and len(row) == len(kinds)
        if not (has_length and all(map(isinstance, row, kinds))):
            raise InputError(f'Each entry of "{field}" must be {shape}; got {row!r:.80}.')
    return list(rows)


def _shortest(values: np.ndarray) -> list[Json]:
    """The fewest digits that read back as the same float32: 0.1, not 0.10000000149."""
    return values.astype(str).astype(np.float64).tolist()
