"""Reading text and writing files, the same way everywhere."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sgr_keras.errors import InputError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path, with the same name, that becomes `path` only if the block succeeds.

    The block may create a file or a folder there. A folder replaces an existing folder whole, so the
    caller must have checked that the old one is ours to replace.
    """
    target = Path(path).absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    draft, replaced = scratch / target.name, scratch / scratch.name
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        elif draft.is_dir() and target.is_dir():
            target.rename(replaced)
        draft.replace(target)
    finally:
        if replaced.exists() and not target.exists():  # Stopped between the two moves.
            replaced.rename(target)
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")
