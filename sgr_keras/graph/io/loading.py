"""Opening a graph by its built-in name or its file."""

import json
import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING

from sgr_keras.errors import InputError, did_you_mean, faults_of
from sgr_keras.files import PathLike, read_text
from sgr_keras.graph import builders
from sgr_keras.graph.draft import Draft
from sgr_keras.graph.io.builtin import BUILTIN_GRAPHS, builtin_graph
from sgr_keras.graph.io.hierarchies import parse_hierarchy
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import NameIndex
from sgr_keras.graph.storage import FORMAT
from sgr_keras.graph.tables import Layout, Table, read_table
from sgr_keras.lists import listed

if TYPE_CHECKING:
    import networkx
    import numpy as np
    from scipy.sparse import csr_array

log = logging.getLogger(__name__)

_GRAPH_TABLES: dict[str, Layout] = {
    "triples": (("subject", "predicate", "object"), "count"),
    "parents": (("parent", "child"), "id"),
    "edges": (("source", "target"), "weight"),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".edges", ".edgelist")


def load_graph(
    name_or_path: PathLike, classes: builders.Classes = None, *, directed: bool = False
) -> KnowledgeGraph:
    """Opens a built-in graph or a graph file.

    Args:
        name_or_path: One of `BUILTIN_GRAPHS`, a saved graph, a YAML or JSON hierarchy, a table, or GraphML.
        classes: Keep only these classes and their ancestors.
        directed: Whether, in a table of edges, only the source gathers from the target.

    Returns:
        The graph.

    Example:
        >>> sgr.graph.load_graph("cityscapes", classes=["car", "bus"]).parents["bus"]
        ('vehicle',)
    """
    path = Path(name_or_path)
    if name_or_path in BUILTIN_GRAPHS:
        graph = builtin_graph(str(name_or_path))
        return graph if classes is None else graph.subgraph(classes)
    if not path.exists() or path.is_dir():
        raise InputError(
            f"{name_or_path} is neither a file nor a built-in graph ({', '.join(BUILTIN_GRAPHS)})."
            + did_you_mean(str(name_or_path).lower(), BUILTIN_GRAPHS)
        )
    with faults_of(path):
        suffix = path.suffix.lower()
        if suffix == ".graphml":
            return builders.from_networkx(_read_graphml(path), classes)
        text = read_text(path)
        if text.lstrip().startswith("{") and re.search(rf'"format"\s*:\s*"{FORMAT}"', text):
            graph = _parse_saved(text)
            return graph if classes is None else graph.subgraph(classes)
        if suffix in (".yaml", ".yml", ".json"):
            return parse_hierarchy(text, classes, is_json=suffix == ".json")
        if suffix in _TABLE_SUFFIXES:
            return _from_table(read_table(path, _GRAPH_TABLES), classes, directed)
        raise InputError("A graph file ends in .json, .yaml, .csv, .tsv or .graphml.")


def load_network(name_or_path: PathLike) -> tuple[list[str], "np.ndarray | csr_array"]:
    """Names and adjacency of any graph. An edge table stays sparse, and may have any number of nodes."""
    path = Path(name_or_path)
    if path.suffix.lower() not in _TABLE_SUFFIXES or not path.is_file():
        graph = load_graph(name_or_path)
        return graph.names, graph.adjacency
    with faults_of(path):
        table = read_table(path, _GRAPH_TABLES)
        if table.kind != "edges":
            graph = _from_table(table, None, directed=False)
            return graph.names, graph.adjacency
        draft = Draft()
        for edge in table.values("source", "target", "weight"):
            draft.link(*edge)
        return draft.names, draft.sparse_adjacency()


def load_node_labels(path: PathLike, names: list[str]) -> dict[int, str]:
    """From a table of node,label: the label of each node that has one, by its position in `names`."""
    with faults_of(path):
        table = read_table(path, {"labels": (("node", "label"), None)})
        rows = [(str(node), label) for node, label in table.values("node", "label", blank="label") if label]
        if not rows:
            raise InputError("No node has a label.")
        spellings = Draft()
        labels: dict[int, str] = {}
        for node, (name, label) in zip(NameIndex(names).require(name for name, _ in rows), rows, strict=True):
            label = spellings.names[spellings.node(label)]
            if labels.setdefault(node, label) != label:
                raise InputError(f"{name!r} is labelled both {labels[node]!r} and {label!r}.")
        spellings.report()
        return labels


def _parse_saved(text: str) -> KnowledgeGraph:
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Not valid JSON: {error}") from None
    return KnowledgeGraph.from_dict(stored)


def _read_graphml(path: Path) -> "networkx.Graph":
    import networkx

    try:
        return networkx.read_graphml(path)
    except (SyntaxError, networkx.NetworkXError, ValueError, LookupError) as error:
        raise InputError(f"Not valid GraphML: {error}") from None


def _from_table(table: Table, classes: builders.Classes, directed: bool) -> KnowledgeGraph:
    if table.kind == "triples":
        return builders.from_triples(table.values("subject", "predicate", "object", "count"), classes)
    if table.kind == "edges":
        return builders.from_edges(table.values("source", "target", "weight"), classes, directed=directed)
    pairs = list(table.values("parent", "child", blank="parent"))
    if "id" in table.columns:
        name_of = {key: name for key, name in table.values("id", "child", blank="id") if key}
        if any(parent in name_of for parent, _ in pairs):
            if unknown := [str(parent) for parent, _ in pairs if parent and parent not in name_of]:
                raise InputError(f"No row has the parent id {unknown[0]!r}. Leave a root's parent blank.")
            pairs = [[name_of.get(parent, ""), child] for parent, child in pairs]
    graph = builders.from_parents(pairs, classes)
    if alone := [name for name, edges in zip(graph.names, graph.adjacency, strict=True) if not edges.any()]:
        log.warning("With neither a parent nor a child: %s.", listed(alone))
    return graph
