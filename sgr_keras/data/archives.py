"""Reading a data set straight from a .zip or .tar file."""

import atexit
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO

from sgr_keras.data.listing import MAX_DEPTH, MAX_FILES, is_junk
from sgr_keras.errors import InputError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


def unpacked(archive: Path) -> Path:
    """A temporary folder with the archive's files, removed when the process ends."""
    status = archive.stat()
    return _unpack(archive.absolute(), (status.st_size, status.st_mtime_ns))


@cache
def _unpack(archive: Path, _version: tuple[int, int]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="sgr-data-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    room = shutil.disk_usage(folder).free // 2
    try:
        for count, (name, size, content) in enumerate(_members(archive)):
            path = PurePosixPath(name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts or not (folder / path).is_relative_to(folder):
                raise InputError(f"{archive} holds {name!r}, which points outside the archive.")
            room -= size
            if room < 0 or count >= MAX_FILES or len(path.parts) > MAX_DEPTH:
                raise InputError(
                    f"{archive} is too large to unpack into {folder.parent}. Unpack it yourself."
                )
            if not any(map(is_junk, path.parts)):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with (folder / path).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
    except _DAMAGED as error:
        raise InputError(f"Cannot unpack {archive}: {str(error).splitlines()[0].rstrip(':')}.") from None
    return folder


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    with zipped.open(info) as content:
                        yield info.filename, info.file_size, content
        return
    with tarfile.open(archive) as tarred:
        for member in tarred:
            if member.issym() or member.islnk():
                raise InputError(f"{archive} holds the link {member.name!r}. Unpack it yourself.")
            if member.isfile() and (file := tarred.extractfile(member)):
                yield member.name, member.size, file
