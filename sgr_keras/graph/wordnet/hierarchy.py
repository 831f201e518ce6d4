"""A hierarchy from class names alone, through WordNet's hypernyms."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from sgr_keras.files import PathLike
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import name_key
from sgr_keras.graph.wordnet.database import Synset, WordNet
from sgr_keras.graph.wordnet.senses import Sense, choose_senses

_SOURCE = "Hierarchy from WordNet (Princeton University)."
_TOO_ABSTRACT = {"entity", "physical_entity", "abstraction", "object", "whole"}


def from_wordnet(
    class_names: Iterable[str], senses: Mapping[str, str] | None = None, *, folder: PathLike | None = None
) -> tuple[KnowledgeGraph, list[Sense]]:
    """The graph, and the sense chosen for each name. It has a group wherever two branches meet.

    Args:
        senses: choices of your own, such as `{"mouse": "mouse.n.04"}`. "none" leaves a class unattached.
        folder: holds `index.noun` and `data.noun`. By default: WNSEARCHDIR, Debian's folder, NLTK's data.
    """
    classes = KnowledgeGraph.unconnected(class_names).names
    wordnet = WordNet(folder)
    chosen = choose_senses(classes, wordnet, senses or {})
    chains = {}
    for sense in chosen:
        if sense.synset and (synset := wordnet.named(sense.synset)):
            chains[sense.name] = [synset, *wordnet.ancestors(synset)]
    covered = Counter(synset for chain in chains.values() for synset in chain)
    taken = set(map(name_key, classes))
    groups: dict[Synset, str] = {}
    parents = {}
    for child, chain in chains.items():
        below = 1
        for synset in chain:
            if covered[synset] > below and synset.words[0] not in _TOO_ABSTRACT:
                if synset not in groups:
                    # Classes stay leaves: beside "armchair", the class "chair" goes in "chair (group)".
                    word = synset.words[0].replace("_", " ")
                    options = (word, f"{word} (group)", f"{word} ({wordnet.name(synset)})")
                    groups[synset] = next(name for name in options if name_key(name) not in taken)
                    taken.add(name_key(groups[synset]))
                parents[child] = [groups[synset]]
                child = groups[synset]
            below = covered[synset]
    graph = KnowledgeGraph.unconnected([*classes, *groups.values()])
    adjacency = np.array(graph.adjacency)
    members, owners = graph.indices(parents), graph.indices(parent for (parent,) in parents.values())
    adjacency[members, owners] = adjacency[owners, members] = 1
    return graph.replace(adjacency=adjacency, parents=parents, classes=classes, source=_SOURCE), chosen
