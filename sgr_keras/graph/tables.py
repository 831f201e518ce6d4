"""Rows of named columns from CSV and TSV files, as spreadsheets and people save them."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, read_text
from sgr_keras.graph.names import name_key
from sgr_keras.lists import listed
from sgr_keras.tables import Row, delimiters, read_rows, under_header

log = logging.getLogger(__name__)

# The columns that each kind of table needs, then the one that it may have.
Layout = tuple[tuple[str, ...], str | None]
_SPELLINGS = {
    "source": "source from src node1 nodea sourceid sourcenode u",
    "target": "target to dst node2 nodeb targetid targetnode destination v",
    "weight": "weight count value score strength w",
    "parent": "parent parentname parentid parentclass superclass supercategory group category hypernym",
    "child": "child childname subclass subcategory class name label node hyponym",
    "subject": "subject head source",
    "predicate": "predicate relation relationship",
    "object": "object tail target",
    "count": "count weight frequency n",
    "id": "id",
    "node": "node nodeid id name",
    "label": "label class category group",
}
_THOUSANDS = r"[1-9]\d{0,2}(%s\d{3})+"


@dataclass(frozen=True)
class Table:
    kind: str
    columns: dict[str, int]
    rows: list[Row]
    delimiter: str

    def values(self, *columns: str, blank: str | None = None) -> Iterator[list[str | float]]:
        """Each row's cells in those of `columns` that the table has. Only the column `blank` may be empty."""
        present = [(column, self.columns[column]) for column in columns if column in self.columns]
        for line, cells in self.rows:
            row: list[str | float] = []
            for column, position in present:
                cell = cells[position] if position < len(cells) else ""
                if not cell and column != blank:
                    raise InputError(f"Line {line} has no {column}: {self.delimiter.join(cells)!r:.80}.")
                row.append(self._number(cell, column, line) if column in ("weight", "count") else cell)
            yield row

    def _number(self, cell: str, column: str, line: int) -> float:
        # Files with semicolons come from countries where a point may separate thousands.
        if re.fullmatch(_THOUSANDS % ("[,.]" if self.delimiter == ";" else ","), cell):
            raise InputError(
                f"Line {line}: the {column} {cell!r} could be thousands or a decimal. "
                "Write thousands with no separator, or add a 0 to a decimal."
            )
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise InputError(
                f"Line {line}: the {column} {cell!r} is not a plain number. If that line is a header, "
                f"name its columns {','.join(self.columns)}."
            ) from None


def read_table(path: PathLike, layouts: Mapping[str, Layout]) -> Table:
    """The header picks one of `layouts`, tried in order. A file without a header has the last."""
    text = read_text(path)
    if sheet := under_header(text, lambda cells: any(_match(cells, layout) for layout in layouts.values())):
        kind, columns = next(
            (kind, columns) for kind, layout in layouts.items() if (columns := _match(sheet.header, layout))
        )
        if sheet.above:
            log.warning("%s: skipped the text above the header, down to line %d.", path, sheet.above[-1][0])
        if unused := sheet.other_titles(columns.values()):
            log.warning("%s: ignored the columns %s.", path, listed(unused))
        _check_width(sheet.rows, len(sheet.header), "The header has")
        return Table(kind, columns, sheet.rows, sheet.delimiter)
    delimiter = next(iter(delimiters(text)), " ")
    rows = list(read_rows(text, delimiter))
    if not rows:
        raise InputError("The table is empty.")
    kind, (needed, optional) = list(layouts.items())[-1]
    names = list(needed)
    if optional and any(len(cells) > len(needed) for _, cells in rows):
        names.append(optional)
    headers = " or ".join(",".join(needed) for needed, _ in layouts.values())
    _check_width(rows, len(names), f"Found no header ({headers}), and a table without one has")
    if any(name_key(cell) in _SPELLINGS.keys() - {"object", "id"} for cell in rows[0][1]):
        raise InputError(f"Line {rows[0][0]} looks like a header, but a header needs {headers}.")
    log.warning("%s has no header, so line %d on is read as %s.", path, rows[0][0], ",".join(names))
    return Table(kind, {name: position for position, name in enumerate(names)}, rows, delimiter)


def _match(header: list[str], layout: Layout) -> dict[str, int] | None:
    needed, optional = layout
    keys = [name_key(cell) for cell in header]
    columns = {}
    for column in filter(None, [*needed, optional]):
        if found := [keys.index(key) for key in _SPELLINGS[column].split() if key in keys]:
            columns[column] = found[0]
    if not all(column in columns for column in needed):
        return None
    if repeated := [header[i] for i in columns.values() if keys.count(keys[i]) > 1]:
        raise InputError(f"The header has two columns named {repeated[0]!r}.")
    return columns


def _check_width(rows: list[Row], width: int, rule: str) -> None:
    for line, cells in rows:
        if len(cells) > width:
            raise InputError(
                f"{rule} {width} columns, but line {line} has {len(cells)}: {listed(cells)}. "
                "Put quotes around any name or number that holds the delimiter."
            )
