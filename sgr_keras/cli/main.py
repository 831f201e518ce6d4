"""Entry point: lists the commands and turns bad input into a short message."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from sgr_keras import __version__
from sgr_keras.cli import benchmark, compare, demo, evaluate, explain, export, graph, inspect, predict, train
from sgr_keras.console import err, out
from sgr_keras.errors import InputError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    demo.demo,
    inspect.inspect,
    train.train,
    evaluate.evaluate,
    predict.predict,
    export.export,
    compare.compare,
    explain.explain,
    benchmark.benchmark,
):
    app.command()(command)
app.add_typer(graph.app, name="graph")


@app.callback(invoke_without_command=True)
def options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Train segmenters and classifiers that reason over a knowledge graph, and export them for phones."""
    if version:
        out.print(__version__)
        raise typer.Exit


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """Turns SIGTERM into an exit that unwinds, so that temporary files go and tables are written."""

    def leave(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        sys.exit(128 + number)

    usual = signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual or signal.SIG_DFL)


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow makes a million objects that live for good. Searching them for garbage, while it is imported
    # and again at exit, takes a sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show every class name.
    try:
        with _tidy_termination():
            app(prog_name="sgr")
    except (InputError, OSError) as error:
        err.print(f"Error: {error}")
        sys.exit(2)
