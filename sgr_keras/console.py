"""What the user sees in a terminal: results on stdout, progress on stderr, and no native log noise."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from rich.progress import Progress

# Markup and emoji codes are off because class names and paths are the user's text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


@contextmanager
def _bars(hidden: bool) -> Iterator["Progress"]:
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
        yield bars


@contextmanager
def progress_of(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that is told how much is done, and how much there is."""
    with _bars(hidden=False) as bars:
        bar = bars.add_task(title, total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)


@contextmanager
def progress_bar(
    title: str, total: int, done: int = 0, hidden: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. It shows only in a terminal."""
    with _bars(hidden) as bars:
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
