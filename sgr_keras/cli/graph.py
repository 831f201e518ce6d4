"""`sgr graph`: builds, merges, shows and embeds graphs, and classifies nodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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
    from sgr_keras import graph_tools
    from sgr_keras.reports.graph_tree import tree_text
    from sgr_keras.reports.text import printable

    graph = graph_tools.show(source, classes, out, overwrite)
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
    from sgr_keras import graph_tools

    _print_written(graph_tools.build(source, classes, directed, out, overwrite), out)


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
    from sgr_keras import graph_tools
    from sgr_keras.reports.graph_tree import senses_text

    if malformed := [choice for choice in sense or [] if "=" not in choice]:
        raise InputError(f"--sense takes NAME=SENSE, such as mouse=mouse.n.04; got {malformed[0]!r}.")
    pairs = [choice.rsplit("=", 1) for choice in sense or []]
    overrides = {name.strip(): chosen.strip() for name, chosen in pairs}
    graph, senses = graph_tools.wordnet(classes, overrides, folder, out, overwrite)
    console.out.print(senses_text(senses))
    console.err.print("To change a choice, add --sense NAME=SENSE.")
    if out:
        _print_written(graph, out)


@app.command()
def labels(
    data: Annotated[Path, Argument(metavar="DATA", help="A segmentation data set.")],
    out: Out,
    cooccurrence: Annotated[bool, Option(help="Link classes that share images.")] = True,
    touching: Annotated[bool, Option(help="Link classes that touch in masks.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Build a graph from a data set's training labels. Merge it with a hierarchy to have both."""
    from sgr_keras import graph_tools

    _print_written(graph_tools.labels(data, cooccurrence, touching, out, overwrite), out)


@app.command()
def merge(
    sources: Annotated[list[str], Argument(metavar="GRAPH...", help=_GRAPH_HELP)],
    out: Out,
    classes: Classes = None,
    overwrite: Overwrite = False,
) -> None:
    """Join graphs by their nodes' names."""
    from sgr_keras import graph_tools

    _print_written(graph_tools.merge(sources, classes, out, overwrite), out)


@app.command()
def embed(
    source: Graph,
    out: Out,
    vectors: Annotated[
        str | None,
        Option(help="A fastText, word2vec or GloVe file, or a gensim name such as glove-wiki-gigaword-50."),
    ] = None,
    method: Annotated[
        Literal["deepwalk", "factorization"] | None, Option(help="From the structure alone.")
    ] = None,
    size: Annotated[int, Option(min=1, max=1024, help="Numbers in a vector, with --method.")] = 64,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Give each node a vector, from its name or from the graph's structure."""
    from sgr_keras import graph_tools

    _print_written(graph_tools.embed(source, vectors, method, size, seed, out, overwrite), out)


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
    from sgr_keras import graph_tools

    predictions = graph_tools.classify(source, known, epochs, seed, out, overwrite)
    given = sum(prediction.given for prediction in predictions)
    cut_off = sum(prediction.label is None for prediction in predictions)
    console.out.print(f"Wrote {out}: {given} labels given, {len(predictions) - given - cut_off} predicted.")
    if cut_off:
        console.out.print(f"{cut_off} nodes are left blank, because no path joins them to a labelled node.")


def _print_written(graph: "KnowledgeGraph", out: Path) -> None:
    console.out.print(f"Wrote {out}: {graph.summary()}.")
