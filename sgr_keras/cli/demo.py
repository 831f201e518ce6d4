"""`sgr demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sgr_keras.console import native_logs_hidden, out


def demo(
    folder: Annotated[Path, Option("--out", help="Where the results go.")] = Path("saved_models/demo"),
    epochs: Annotated[int, Option(min=1, help="For each model.")] = 10,
) -> None:
    """Show on generated scenes what a graph does: context, and classes from tags. Needs no download."""
    with native_logs_hidden():
        from sgr_keras.demo import run_demo
        from sgr_keras.training import default_strategy

        default_strategy()
    picture = run_demo(folder, epochs, out.print)
    out.print(f"Saved {picture}. For your own photos: sgr train FOLDER --out RUN")
