"""A graph as text: its indented tree, and the WordNet senses behind it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.wordnet.senses import Sense
from sgr_keras.lists import listed
from sgr_keras.reports.text import printable

_LINKS_SHOWN = 4
_SENSES_SHOWN = 2


class Row(NamedTuple):
    name: str
    depth: int
    parent: str | None
    last: bool  # among its siblings


def tree_rows(graph: KnowledgeGraph, order: list[str] | None = None) -> list[Row]:
    """Every node once, under its first parent, with siblings in `order`."""
    parents = graph.parents
    children: dict[str | None, list[str]] = defaultdict(list)
    for name in order or graph.names:
        children[parents[name][0] if name in parents else None].append(name)

    def below(parent: str | None, depth: int) -> Iterator[Row]:
        for name in children[parent]:
            yield Row(name, depth, parent, name == children[parent][-1])
            yield from below(name, depth + 1)

    return list(below(None, 0))


def links_outside_tree(graph: KnowledgeGraph) -> np.ndarray:
    """The adjacency, less the edges between each node and its first parent."""
    links = np.array(graph.adjacency)
    children, parents = graph.indices(graph.parents), graph.indices(p[0] for p in graph.parents.values())
    links[children, parents] = links[parents, children] = 0
    return links


def tree_text(graph: KnowledgeGraph) -> str:
    """Each node with its other parents, and its strongest other edges."""
    names, parents, links = graph.names, graph.parents, links_outside_tree(graph)
    lines: list[str] = []
    rails: list[str] = []
    for name, depth, _, last in tree_rows(graph):
        rails[depth:] = ["   " if last else "│  "]
        fork = "└─ " if last else "├─ "
        line = "".join([*rails[1:depth], fork, name]) if depth else name
        if others := parents.get(name, ())[1:]:
            line += f"  (also under {', '.join(others)})"
        weights = links[graph.index(name)]
        weights[graph.indices(others)] = 0
        linked = sorted(np.flatnonzero(weights), key=lambda node: (-weights[node], names[node]))
        if linked:
            edges = [f"{names[node]} {weights[node]:.3g}" for node in linked]
            line += f"  ~ {listed(edges, _LINKS_SHOWN, quoted=False)}"
        lines.append(printable(line))
    return "\n".join(lines)


def senses_text(senses: list[Sense]) -> str:
    """Each name's WordNet sense, then the likeliest others."""
    width = min(max(len(sense.name) for sense in senses), 24)
    lines = []
    for sense in senses:
        defined = f"{sense.synset}: {printable(sense.definition, 70)}"
        meaning = defined if sense.synset else "no sense; left unattached"
        lines.append(f"{printable(sense.name):{width}}  {meaning}")
        lines += [
            f"{'':{width}}    or {other}: {printable(definition, 60)}"
            for other, definition in sense.alternatives[:_SENSES_SHOWN]
        ]
    return "\n".join(lines)
