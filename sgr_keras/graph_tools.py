"""What each `sgr graph` command does, from files to files."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sgr_keras import graph as graphs
from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.graph import KnowledgeGraph, load_graph
from sgr_keras.graph.io.loading import load_network, load_node_labels
from sgr_keras.graph.vectors.walks import WalkMethod
from sgr_keras.graph.wordnet.senses import Sense
from sgr_keras.reports.text import csv_cell

if TYPE_CHECKING:
    from sgr_keras.nodes import NodePrediction

_LONGEST_PATH_TRIED = 200  # A longer list of names is an error to the file system.


def show(
    source: PathLike, classes: str | None = None, out: PathLike | None = None, overwrite: bool = False
) -> KnowledgeGraph:
    """Opens a graph, and draws it if there is an `out`.

    Args:
        source: A graph's name or file, as for `load_graph`.
        classes: Keep only these and their ancestors: a class list, a data set, or names joined by commas.
        out: The .png, .svg or .pdf file to write.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        The graph.

    Example:
        >>> from sgr_keras import graph_tools
        >>> graph_tools.show("cityscapes", "car,bus", "graph.png").classes
        ['car', 'bus']
    """
    _check_free(out, overwrite)
    graph = load_graph(source, _class_names(classes) if classes else None)
    if out:
        from sgr_keras.reports.graph_picture import draw_graph

        draw_graph(graph, out)
    return graph


def build(
    source: PathLike, classes: str | None, directed: bool, out: PathLike, overwrite: bool = False
) -> KnowledgeGraph:
    """Saves a graph that is read from a hierarchy, a table or GraphML, or cut out of a larger one.

    Args:
        source: A graph's name or file, as for `load_graph`.
        classes: Keep only these and their ancestors: a class list, a data set, or names joined by commas.
        directed: Whether, in a table of edges, only the source gathers from the target.
        out: The graph file to write.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        The graph.

    Example:
        >>> from sgr_keras import graph_tools
        >>> graph_tools.build("cityscapes", "photos", directed=False, out="graph.json").classes
        ['sky', 'road', 'car']
    """
    _check_free(out, overwrite)
    return _saved(load_graph(source, _class_names(classes) if classes else None, directed=directed), out)


def wordnet(
    classes: str,
    senses: Mapping[str, str],
    folder: PathLike | None,
    out: PathLike | None,
    overwrite: bool = False,
) -> tuple[KnowledgeGraph, list[Sense]]:
    """Builds a hierarchy from class names alone, and saves it if there is an `out`.

    Args:
        classes: A class list, a data set, or names joined by commas.
        senses, folder: As for `from_wordnet`.
        out: The graph file to write.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        The graph, and the sense chosen for each name.

    Example:
        >>> from sgr_keras import graph_tools
        >>> graph, senses = graph_tools.wordnet("cat,mouse", {"mouse": "mouse.n.04"}, None, "graph.json")
        >>> senses[1].synset
        'mouse.n.04'
    """
    _check_free(out, overwrite)
    graph, chosen = graphs.from_wordnet(_class_names(classes), senses, folder=folder)
    return _saved(graph, out), chosen


def labels(
    data: PathLike, cooccurrence: bool, touching: bool, out: PathLike, overwrite: bool = False
) -> KnowledgeGraph:
    """Saves the graph that a data set's training masks give.

    Args:
        data: The data set's folder.
        cooccurrence, touching: As for `from_labels`.
        out: The graph file to write.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        The graph.

    Example:
        >>> from sgr_keras import graph_tools
        >>> graph_tools.labels("photos", cooccurrence=True, touching=True, out="graph.json")
        <KnowledgeGraph: 3 nodes (3 classes), 3 edges, no vectors>
    """
    from sgr_keras.data import open_dataset

    _check_free(out, overwrite)
    dataset = open_dataset(data)
    masks = (sample.label() for sample in dataset.splits.get("train", ()))
    graph = graphs.from_labels(dataset.class_names, masks, cooccurrence=cooccurrence, touching=touching)
    if not graph.adjacency.any():
        raise InputError(
            f"{data} has no training masks that link two classes. For class folders, use `sgr graph wordnet`."
        )
    return _saved(graph, out)


def merge(
    sources: Iterable[PathLike], classes: str | None, out: PathLike, overwrite: bool = False
) -> KnowledgeGraph:
    """Joins graphs by their nodes' names, and saves the result.

    Args:
        sources: The graphs' names or files, as for `load_graph`.
        classes: Keep only these and their ancestors: a class list, a data set, or names joined by commas.
        out: The graph file to write.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        The graph.

    Example:
        >>> from sgr_keras import graph_tools
        >>> graph_tools.merge(["camvid", "voc"], "road,dog", "graph.json").classes
        ['road', 'dog']
    """
    _check_free(out, overwrite)
    merged = graphs.merge(*map(load_graph, sources))
    return _saved(merged.subgraph(_class_names(classes)) if classes else merged, out)


def embed(
    source: PathLike,
    vectors: PathLike | None,
    method: WalkMethod | None,
    size: int,
    seed: int,
    out: PathLike,
    overwrite: bool = False,
) -> KnowledgeGraph:
    """Saves a graph with a vector for each node. Give either `vectors` or `method`.

    Args:
        source: A graph's name or file, as for `load_graph`.
        vectors: The `source` of `with_word_vectors`.
        method, size, seed: As for `embed_nodes`.
        out: The graph file to write.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        The graph.

    Example:
        >>> from sgr_keras import graph_tools
        >>> graph_tools.embed("camvid", None, "factorization", size=8, seed=0, out="graph.json")
        <KnowledgeGraph: ... vectors of 8>
    """
    _check_free(out, overwrite)
    graph = load_graph(source)
    if vectors and not method:
        return _saved(graphs.with_word_vectors(graph, vectors), out)
    if method and not vectors:
        return _saved(graph.replace(embeddings=graphs.embed_nodes(graph.adjacency, size, method, seed)), out)
    raise InputError("Give either --vectors FILE or --method deepwalk|factorization.")


def classify(
    source: PathLike, known: PathLike, epochs: int, seed: int, out: PathLike, overwrite: bool = False
) -> list["NodePrediction"]:
    r"""Labels every node from the labels of a few, and saves them as a table.

    Args:
        source: A graph's name or file, as for `load_graph`.
        known: A table with the columns `node` and `label`.
        epochs, seed: As for `classify_nodes`.
        out: The CSV file to write, with the columns `node`, `label`, `confidence` and `given`.
        overwrite: Whether to replace `out` if it exists.

    Returns:
        What `classify_nodes` gives.

    Example:
        >>> from sgr_keras import graph_tools
        >>> with open("known.csv", "w") as file:
        ...     print("node,label", "car,moving", "road,still", sep="\n", file=file)
        >>> nodes = graph_tools.classify("camvid", "known.csv", epochs=5, seed=0, out="nodes.csv")
        >>> sum(node.given for node in nodes)
        2
    """
    _check_free(out, overwrite)
    names, adjacency = load_network(source)
    given = load_node_labels(known, names)
    with native_logs_hidden():
        from sgr_keras.nodes import classify_nodes

        predictions = classify_nodes(adjacency, given, epochs=epochs, seed=seed)
    with atomic_path(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["node", "label", "confidence", "given"])
        for name, (label, confidence, was_given) in zip(names, predictions, strict=True):
            writer.writerow([csv_cell(name), csv_cell(str(label or "")), f"{confidence:.3f}", int(was_given)])
    return predictions


def _class_names(classes: str) -> list[str]:
    from sgr_keras.data import open_dataset
    from sgr_keras.data.class_lists import is_void, read_class_list

    path = Path(classes)
    if "," in classes and (len(classes) > _LONGEST_PATH_TRIED or not path.exists()):
        return [name.strip() for name in classes.split(",") if name.strip()]
    if path.is_dir():
        return list(open_dataset(path).class_names)
    if not path.exists():
        raise InputError(f"{classes} is not a class list file, a data set folder, or names joined by commas.")
    entries = sorted(read_class_list(path), key=lambda entry: entry.value)
    return [entry.name for entry in entries if not is_void(entry.name)]


def _check_free(out: PathLike | None, overwrite: bool) -> None:
    if out and Path(out).is_dir():
        raise InputError(f"{out} is a folder; --out takes a file's name.")
    if out and Path(out).exists() and not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it.")


def _saved(graph: KnowledgeGraph, out: PathLike | None) -> KnowledgeGraph:
    if out:
        graph.save(out)
    return graph
