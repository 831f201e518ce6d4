"""What the user sees in a terminal: results on stdout, progress on stderr, and no native log noise."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console

# Markup and emoji codes are off because class names and paths are the user's text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


@contextmanager
def progress_bar(
    title: str, total: int, done: int = 0, hidden: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. It shows only in a terminal."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=err, transient=True, disable=hidden or not err.is_terminal
    ) as bars:
        yield partial(bars.advance, bars.add_task(title, total=total, completed=done))


@contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Drops what TensorFlow and LiteRT write straight to file descriptor 2, which no log level reaches."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
