"""What each `sgr graph` command does, from files to files.

Everywhere, `classes` is a class list file, a data set's folder, or names joined by commas, and `out` is
replaced only with `overwrite`.
"""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sgr_keras import graph as graphs
from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path
from sgr_keras.graph import KnowledgeGraph, load_graph
from sgr_keras.graph.io.loading import load_network, load_node_labels
from sgr_keras.graph.vectors.walks import WalkMethod
from sgr_keras.graph.wordnet.senses import Sense
from sgr_keras.reports.text import csv_cell

if TYPE_CHECKING:
    from sgr_keras.nodes import NodePrediction

_LONGEST_PATH_TRIED = 200  # A longer list of names is an error to the file system.


def show(source: str, classes: str | None, out: Path | None, overwrite: bool) -> KnowledgeGraph:
    """Opens a graph, and draws it if there is an `out`."""
    _check_free(out, overwrite)
    graph = load_graph(source, _class_names(classes) if classes else None)
    if out:
        from sgr_keras.reports.graph_picture import draw_graph

        draw_graph(graph, out)
    return graph


def build(source: str, classes: str | None, directed: bool, out: Path, overwrite: bool) -> KnowledgeGraph:
    _check_free(out, overwrite)
    return _saved(load_graph(source, _class_names(classes) if classes else None, directed=directed), out)


def wordnet(
    classes: str, senses: Mapping[str, str], folder: Path | None, out: Path | None, overwrite: bool
) -> tuple[KnowledgeGraph, list[Sense]]:
    _check_free(out, overwrite)
    graph, chosen = graphs.from_wordnet(_class_names(classes), senses, folder=folder)
    return _saved(graph, out), chosen


def labels(data: Path, cooccurrence: bool, touching: bool, out: Path, overwrite: bool) -> KnowledgeGraph:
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


def merge(sources: Iterable[str], classes: str | None, out: Path, overwrite: bool) -> KnowledgeGraph:
    _check_free(out, overwrite)
    merged = graphs.merge(*map(load_graph, sources))
    return _saved(merged.subgraph(_class_names(classes)) if classes else merged, out)


def embed(
    source: str,
    vectors: str | None,
    method: WalkMethod | None,
    size: int,
    seed: int,
    out: Path,
    overwrite: bool,
) -> KnowledgeGraph:
    _check_free(out, overwrite)
    graph = load_graph(source)
    if vectors and not method:
        return _saved(graphs.with_word_vectors(graph, vectors), out)
    if method and not vectors:
        return _saved(graph.replace(embeddings=graphs.embed_nodes(graph.adjacency, size, method, seed)), out)
    raise InputError("Give either --vectors FILE or --method deepwalk|factorization.")


def classify(
    source: str, known: Path, epochs: int, seed: int, out: Path, overwrite: bool
) -> list["NodePrediction"]:
    """Writes a table of node,label,confidence,given."""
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


def _check_free(out: Path | None, overwrite: bool) -> None:
    if out and out.is_dir():
        raise InputError(f"{out} is a folder; --out takes a file's name.")
    if out and out.exists() and not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it.")


def _saved(graph: KnowledgeGraph, out: Path | None) -> KnowledgeGraph:
    if out:
        graph.save(out)
    return graph
