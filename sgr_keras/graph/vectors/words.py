"""Gives a graph's nodes vectors from a word-vector file, whatever way their names are written."""

import logging
from collections.abc import Iterator, Mapping

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.names import split_words, synonyms, two_word_splits
from sgr_keras.graph.vectors.files import read_vectors
from sgr_keras.lists import listed

log = logging.getLogger(__name__)


def with_word_vectors(graph: KnowledgeGraph, source: PathLike) -> KnowledgeGraph:
    r"""Gives each node the vector of its name.

    A name that the source lacks gets the mean of its neighbours' vectors, or else of all the graph's.
    A warning lists every such substitute.

    Args:
        graph: Its names may be phrases, such as `traffic light` or `SignSymbol`.
        source: A fastText, word2vec or GloVe file, or a name in gensim's downloader.

    Returns:
        A copy of the graph, with the vectors.

    Example:
        >>> with open("words.txt", "w") as file:
        ...     print("car 1 0", "road 0 1", sep="\n", file=file)
        >>> graph = sgr.graph.from_edges([("car", "road")])
        >>> sgr.graph.with_word_vectors(graph, "words.txt").embeddings.tolist()
        [[1.0, 0.0], [0.0, 1.0]]
    """
    vectors, guessed = read_vectors(source, {word for name in graph.names for word in _wanted(name)})
    known = {word: vector for word, vector in vectors.items() if word not in guessed and vector.any()}
    found: dict[int, np.ndarray] = {}
    notes: dict[str, list[str]] = {}
    for node, name in enumerate(graph.names):
        vector = look_up(name, known)
        if vector is None:
            words = split_words(synonyms(name)[0])
            pieces = [piece for word in words for piece in _pieces(word, vectors, known)]
            if not pieces:
                continue
            vector = np.mean([vectors[piece] for piece in pieces], axis=0)
            how = "subwords" if guessed.intersection(pieces) else " + ".join(pieces)
            notes.setdefault("Made from parts", []).append(f"{name} ({how})")
        found[node] = vector
    if not found:
        raise InputError(f"{source} has a vector for none of the names, such as {listed(graph.names, 3)}.")
    have, table = list(found), np.array(list(found.values()))
    for node, name in enumerate(graph.names):
        if node not in found:
            weights = graph.adjacency[node, have]
            found[node] = np.average(table, axis=0, weights=weights if weights.any() else None)
            among = "its neighbours" if weights.any() else "all the others"
            notes.setdefault(f"No vector, so given the mean of {among}", []).append(name)
    for note, names in notes.items():
        log.warning("%s: %s.", note, listed(names, len(names)))
    return graph.replace(embeddings=[found[node] for node in range(len(graph))])


def look_up(name: str, vectors: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """The vector of the first synonym that is known as a whole, or else in all of its words."""
    for synonym in synonyms(name):
        for spelling in _spellings(synonym):
            if spelling in vectors:
                return vectors[spelling]
        words = split_words(synonym)
        if words and all(word in vectors for word in words):
            return np.mean([vectors[word] for word in words], axis=0)
    return None


def _spellings(phrase: str) -> list[str]:
    return [phrase.lower().replace(" ", "_"), *(joint.join(split_words(phrase)) for joint in ("_", "-", ""))]


def _pieces(word: str, vectors: Mapping[str, np.ndarray], known: Mapping[str, np.ndarray]) -> list[str]:
    """The word, or its singular, or the two words that it joins, as in `diningtable`."""
    if word in vectors and vectors[word].any():
        return [word]
    options = [(word.removesuffix("s"),), *two_word_splits(word)]
    return next((list(option) for option in options if all(piece in known for piece in option)), [])


def _wanted(name: str) -> Iterator[str]:
    for synonym in synonyms(name):
        yield from filter(None, _spellings(synonym))
        for word in split_words(synonym):
            yield from filter(None, (word, word.removesuffix("s")))
            yield from (piece for split in two_word_splits(word) for piece in split)
