"""Finding the delimiter and the header of a table, as spreadsheets and people save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from sgr_keras.errors import InputError

Row = tuple[int, list[str]]  # a line's number, and its cells without the empty ones at the end
_HEADER_WITHIN = 10


class Sheet(NamedTuple):
    header: list[str]
    above: list[Row]
    rows: list[Row]
    delimiter: str

    def other_titles(self, read: Collection[int]) -> list[str]:
        """The titles of the columns whose places are not in `read`."""
        return [title for place, title in enumerate(self.header) if title and place not in read]


def column_key(title: str) -> str:
    """Equal for `Class Name`, `class_name` and `className`."""
    return re.sub(r"[\W_]", "", title).casefold()


def delimiters(text: str) -> list[str]:
    """Those that split any of the first lines, the likeliest first."""
    lines = [line[:20_000] for line in text.split("\n", 50)[:50] if not line.startswith("# ")]
    splitting = Counter(
        mark for mark in "\t;,|" for line in lines if len(next(csv.reader([line], delimiter=mark), ())) > 1
    )
    return [mark for mark, _ in splitting.most_common()]


def read_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Passes over empty rows, comments and Excel's `sep=` line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if not cells or cells[0] == "#" or cells[0].startswith("# ") or cells == ["sep="]:
                continue
            if "\n" in "".join(cells):
                raise InputError(
                    f"A cell that ends on line {reader.line_num} spans lines. Is a quote unclosed?"
                )
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num}: {error}.") from None


def under_header(text: str, is_header: Callable[[list[str]], object]) -> Sheet | None:
    """The table below the first row that `is_header` accepts, or None if no row near the top is one."""
    for delimiter in delimiters(text) or [" "]:
        top: list[Row] = []
        with suppress(InputError):  # Quotes look unclosed under the wrong delimiter.
            top.extend(islice(read_rows(text, delimiter), _HEADER_WITHIN))
        for start, (_, header) in enumerate(top):
            if is_header(header):
                below = islice(read_rows(text, delimiter), start + 1, None)
                return Sheet(header, top[:start], [row for row in below if row[1] != header], delimiter)
    return None
