"""Keeps users' text as text in terminals, plots, CSV files and file names. For HTML, use `html.escape`."""

import re
import unicodedata
from collections.abc import Iterable

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_NAME_BYTES = 200  # Leaves room for a suffix within the usual 255.


def printable(text: str, limit: int | None = None) -> str:
    """One line without control characters, cut to `limit` characters with an ellipsis."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
    return text if limit is None or len(text) <= limit else f"{text[: limit - 1]}…"


def plot_text(text: str, limit: int | None = None) -> str:
    """For matplotlib, which reads `$x$` as mathematics."""
    return printable(text, limit).replace("$", r"\$")


def csv_cell(text: str) -> str:
    """For `csv.writer`. A leading apostrophe stops spreadsheets from running `=1+1` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def file_name(text: str) -> str:
    """One visible path component that is valid on Linux, macOS and Windows."""
    name = re.sub(r'[<>:"/\\|?*]', "_", printable(text))
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(" .")
    return f"_{name}" if not name or _WINDOWS_DEVICES.match(name) else name


def file_key(name: str) -> str:
    """Equal for names that are one file on a disk that ignores case and how accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def unique_file_names(texts: Iterable[str]) -> list[str]:
    """`file_name` of each, with `-2`, `-3`... added where two would be the same file."""
    names, taken = [], set()
    last_number: dict[str, int] = {}
    for text in texts:
        name = base = file_name(text)
        while file_key(name) in taken:
            last_number[base] = last_number.get(base, 1) + 1
            name = f"{base}-{last_number[base]}"
        taken.add(file_key(name))
        names.append(name)
    return names
