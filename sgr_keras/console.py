"""What the user sees in a terminal: results on stdout, progress on stderr, and no native log noise."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

# Markup and emoji codes are off because class names and paths are the user's text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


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
