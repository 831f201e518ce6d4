"""`sgr graph`: builds, merges, shows and embeds graphs, and classifies nodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sgr_keras import console
from sgr_keras.errors import InputError

if TYPE_CHECKING:
    from sgr_keras.graph import KnowledgeGraph

app = typer.Typer(
    help="Build, merge, show and embed knowledge graphs, and classify nodes.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_GRAPH_HELP = (
    "A built-in graph (see `sgr graph list`), a saved graph, a YAML or JSON hierarchy, GraphML, or a CSV or "
    "TSV table of source,target,weight or parent,child or subject,predicate,object,count."
)
_CLASSES_HELP = "a class list file, a data set folder, or names joined by commas"
Graph = Annotated[str, Argument(metavar="GRAPH", help=_GRAPH_HELP)]
Out = Annotated[Path, Option("--out", help="The file to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]
Classes = Annotated[str | None, Option(help=f"Keep only these classes and their ancestors: {_CLASSES_HELP}.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1)]


@app.command("list")
def list_builtin() -> None:
    """List the built-in graphs."""
    from sgr_keras.graph import BUILTIN_GRAPHS, load_graph

    for name in BUILTIN_GRAPHS:
        console.out.print(f"{name:15} {load_graph(name).summary()}")


@app.command()
def show(
    source: Graph,
    classes: Classes = None,
    out: Annotated[Path | None, Option(help="Also draw it, as .png, .svg or .pdf.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print a graph as a tree, with each node's strongest other edges after a ~."""
    from sgr_keras.graph import load_graph
    from sgr_keras.reports.graph_tree import tree_text
    from sgr_keras.reports.text import printable

    graph = load_graph(source, _class_names(classes) if classes else None)
    if out:
        from sgr_keras.reports.graph_picture import draw_graph

        _check_free(out, overwrite)
        draw_graph(graph, out)
    console.out.print(f"{tree_text(graph)}\n\n{graph.summary()}. {printable(graph.source)}".rstrip())


@app.command()
def build(
    source: Graph,
    out: Out,
    classes: Classes = None,
    directed: Annotated[
        bool, Option("--directed", help="In an edge table, only the source gathers from the target.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Build a graph from a hierarchy, an edge list, triples or GraphML, or cut one down to a label set."""
    from sgr_keras.graph import load_graph

    _check_free(out, overwrite)
    _save(load_graph(source, _class_names(classes) if classes else None, directed=directed), out)


@app.command()
def wordnet(
    classes: Annotated[str, Argument(metavar="CLASSES", help=f"The names: {_CLASSES_HELP}.")],
    out: Annotated[
        Path | None, Option(help="The file to write. Without it, only the senses are shown.")
    ] = None,
    sense: Annotated[
        list[str] | None, Option(help="Choose a sense yourself: mouse=mouse.n.04, or mouse=none. Repeatable.")
    ] = None,
    folder: Annotated[Path | None, Option(help="WordNet's folder, if it is in no usual place.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Build a hierarchy from class names alone, and show the sense chosen for each."""
    from sgr_keras.graph import from_wordnet
    from sgr_keras.reports.graph_tree import senses_text

    if out:
        _check_free(out, overwrite)
    if malformed := [choice for choice in sense or [] if "=" not in choice]:
        raise InputError(f"--sense takes NAME=SENSE, such as mouse=mouse.n.04; got {malformed[0]!r}.")
    overrides = {name.strip(): chosen.strip() for name, _, chosen in (c.rpartition("=") for c in sense or [])}
    graph, senses = from_wordnet(_class_names(classes), overrides, folder=folder)
    console.out.print(senses_text(senses))
    console.err.print("To change a choice, add --sense NAME=SENSE.")
    if out:
        _save(graph, out)


@app.command()
def labels(
    data: Annotated[Path, Argument(metavar="DATA", help="A segmentation data set.")],
    out: Out,
    cooccurrence: Annotated[bool, Option(help="Link classes that share images.")] = True,
    touching: Annotated[bool, Option(help="Link classes that touch in masks.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Build a graph from a data set's training labels. Merge it with a hierarchy to have both."""
    from sgr_keras.data import open_dataset
    from sgr_keras.graph import from_labels

    _check_free(out, overwrite)
    dataset = open_dataset(data)
    if dataset.task != "segmentation" or not dataset.splits.get("train"):
        raise InputError(f"{data} has no training masks. For class folders, use `sgr graph wordnet`.")
    masks = (sample.label() for sample in dataset.splits["train"])
    _save(from_labels(dataset.class_names, masks, cooccurrence=cooccurrence, touching=touching), out)


@app.command()
def merge(
    sources: Annotated[list[str], Argument(metavar="GRAPH...", help=_GRAPH_HELP)],
    out: Out,
    classes: Classes = None,
    overwrite: Overwrite = False,
) -> None:
    """Join graphs by their nodes' names."""
    from sgr_keras import graph

    _check_free(out, overwrite)
    merged = graph.merge(*map(graph.load_graph, sources))
    _save(merged.subgraph(_class_names(classes)) if classes else merged, out)


@app.command()
def embed(
    source: Graph,
    out: Out,
    vectors: Annotated[
        str | None,
        Option(help="A fastText, word2vec or GloVe file, or a gensim name such as glove-wiki-gigaword-50."),
    ] = None,
    method: Annotated[str | None, Option(help="From structure alone: deepwalk or factorization.")] = None,
    size: Annotated[int, Option(min=1, max=1024, help="Numbers in a vector, with --method.")] = 64,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Give each node a vector, from its name or from the graph's structure."""
    from sgr_keras.graph import embed_nodes, load_graph, with_word_vectors

    _check_free(out, overwrite)
    graph = load_graph(source)
    if vectors and not method:
        _save(with_word_vectors(graph, vectors), out)
    elif method and not vectors:
        _save(graph.replace(embeddings=embed_nodes(graph.adjacency, size, method, seed)), out)
    else:
        raise InputError("Give either --vectors FILE or --method deepwalk|factorization.")


@app.command()
def classify(
    source: Graph,
    known: Annotated[Path, Argument(metavar="LABELS", help="A table of node,label for some of the nodes.")],
    out: Annotated[Path, Option("--out", help="The CSV file to write: node,label,confidence,given.")],
    epochs: Annotated[int, Option(min=1)] = 200,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Label every node from the labels of a few, with a graph convolutional network."""
    import csv

    from sgr_keras.files import atomic_path
    from sgr_keras.graph.io.loading import load_network, load_node_labels
    from sgr_keras.reports.text import csv_cell

    _check_free(out, overwrite)
    names, adjacency = load_network(source)
    given = load_node_labels(known, names)
    with console.native_logs_hidden():
        from sgr_keras.nodes import classify_nodes

        predictions = classify_nodes(adjacency, given, epochs=epochs, seed=seed)
    with atomic_path(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["node", "label", "confidence", "given"])
        for name, (label, confidence, was_given) in zip(names, predictions, strict=True):
            writer.writerow([csv_cell(name), csv_cell(str(label or "")), f"{confidence:.3f}", int(was_given)])
    cut_off = sum(prediction.label is None for prediction in predictions)
    console.out.print(
        f"Wrote {out}: {len(given)} labels given, {len(names) - len(given) - cut_off} predicted."
    )
    if cut_off:
        console.out.print(f"{cut_off} nodes are left blank, because no path joins them to a labelled node.")


def _class_names(classes: str) -> list[str]:
    from sgr_keras.data import open_dataset
    from sgr_keras.data.class_lists import is_void, read_class_list

    path = Path(classes)
    if "," in classes and (len(classes) > 200 or not path.exists()):
        return [name.strip() for name in classes.split(",") if name.strip()]
    if path.is_dir():
        return list(open_dataset(path).class_names)
    if not path.exists():
        raise InputError(f"{classes} is not {_CLASSES_HELP}.")
    entries = sorted(read_class_list(path), key=lambda entry: entry.value)
    return [entry.name for entry in entries if not is_void(entry.name)]


def _check_free(out: Path, overwrite: bool) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out takes a file's name.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Add --overwrite to replace it.")


def _save(graph: "KnowledgeGraph", out: Path) -> None:
    graph.save(out)
    console.out.print(f"Wrote {out}: {graph.summary()}.")
