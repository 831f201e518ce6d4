"""A hierarchy from class names alone, through WordNet's hypernyms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sgr_keras.files import PathLike
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import name_key
from sgr_keras.graph.wordnet.database import Synset, WordNet
from sgr_keras.graph.wordnet.senses import Sense, choose_senses

_SOURCE = "Hierarchy from WordNet (Princeton University)."
_TOO_ABSTRACT = {"entity", "physical_entity", "abstraction", "object", "whole"}


def from_wordnet(
    class_names: Iterable[str],
    senses: Mapping[str, str] | None = None,
    *,
    folder: PathLike | None = None,
    label_sets: Sequence[Sequence[str]] = (),
) -> tuple[KnowledgeGraph, list[Sense]]:
    """A hierarchy for these names, with a group wherever two branches of WordNet meet.

    Args:
        class_names: The names.
        senses: Choices of your own, such as `{"mouse": "mouse.n.04"}`. "none" leaves a class unattached.
        folder: Holds `index.noun` and `data.noun`. By default: WNSEARCHDIR, Debian's folder, NLTK's data.
        label_sets: The names that each of several data sets uses. A name becomes a group, and no class, if
            kinds of it are named, but only by sets that do not use it.

    Returns:
        The graph, and the sense chosen for each name.

    Example:
        >>> graph, senses = sgr.graph.from_wordnet(["cat", "dog", "bus"])
        >>> graph.parents["cat"], senses[0].synset
        (('carnivore',), 'cat.n.01')
    """
    names = KnowledgeGraph.unconnected(class_names).names
    wordnet = WordNet(folder)
    chosen = choose_senses(names, wordnet, senses or {})
    chains = {sense.name: wordnet.lineage(sense.synset) for sense in chosen if sense.synset}
    groups = _named_groups(chains, label_sets) if label_sets else {}
    named_groups = set(groups.values())
    classes = [name for name in names if name not in named_groups]
    covered = Counter(synset for chain in chains.values() for synset in chain)
    taken = set(map(name_key, names))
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
                if child != groups[synset]:
                    parents[child] = [groups[synset]]
                child = groups[synset]
            below = covered[synset]
    graph = KnowledgeGraph.unconnected([*classes, *groups.values()])
    adjacency = np.array(graph.adjacency)
    members, owners = graph.indices(parents), graph.indices(parent for (parent,) in parents.values())
    adjacency[members, owners] = adjacency[owners, members] = 1
    return graph.replace(adjacency=adjacency, parents=parents, classes=classes, source=_SOURCE), chosen


def _named_groups(
    chains: Mapping[str, list[Synset]], label_sets: Sequence[Sequence[str]]
) -> dict[Synset, str]:
    sets_of: dict[str, set[int]] = defaultdict(set)
    for number, labels in enumerate(label_sets):
        for label in labels:
            sets_of[name_key(label)].add(number)
    sets_with_kinds: dict[Synset, set[int]] = defaultdict(set)
    for name, chain in chains.items():
        for ancestor in chain[1:]:
            sets_with_kinds[ancestor] |= sets_of[name_key(name)]
    groups: dict[Synset, str] = {}
    for name, (synset, *_) in chains.items():
        others = sets_with_kinds[synset]
        if others and others.isdisjoint(sets_of[name_key(name)]) and synset.words[0] not in _TOO_ABSTRACT:
            groups.setdefault(synset, name)
    return groups
