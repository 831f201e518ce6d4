"""Class lists and colour tables, in the forms that people and labelling tools write them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from sgr_keras.data.dataset import check_class_count
from sgr_keras.errors import InputError, did_you_mean, faults_of
from sgr_keras.files import read_text
from sgr_keras.graph.names import is_background
from sgr_keras.lists import listed
from sgr_keras.tables import column_key, under_header

MAX_VALUE = 65535
_MAX_BYTES = 4_000_000
_FORMS = "Write one class a line: `name`, `id name` or `red green blue name`."
_COLUMNS = {
    "name": r"(class|label|category|object)?names?|class(es)?|labels?|category|categories",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
    "colour": "(colou?r)?(rgb|hex)|colou?r",
}
_ID_TITLE = re.compile(r"(class|label|category|pixel|mask|train|trainlabel|gr[ae]y|seg)?(id|idx|index|value)")
_GAP = r"[\s,;:=|]+"
_ID = r"(?P<value>-?\d{1,9})(?:\.0*)?"
_RGB = r"""["(\[]*(?P<colour>#[0-9a-fA-F]{6}|\d{1,3}[\s,;]+\d{1,3}[\s,;]+\d{1,3})[")\]]*"""
_NAME = r"(?P<name>.*?[^\W\d].*?)"
# The first form that fits most lines is the file's.
_LINES = [
    re.compile(form)
    for form in (
        _ID + _GAP + _RGB + _GAP + _NAME,
        _RGB + _GAP + _NAME,
        _ID + _GAP + _NAME + _GAP + _RGB,
        _NAME + _GAP + _ID + _GAP + _RGB,
        _NAME + _GAP + _RGB + "(?::.*)?",
        _ID + r"(?:\)|\s+-)?" + _GAP + r"(?P<name>\S.*)",
        _NAME + _GAP + _ID,
    )
]
# Read as a class, a title would shift every id by one. A class taken for a title leaves an id past the list,
# which is reported, so this errs towards titles.
_TITLE = re.compile(
    r".*:|names?|class|category|(.*[\s_])?(classes|labels|categories|(class|label)[ _]?(names?|list))(\s.*)?",
    re.IGNORECASE,
)
_NUMBER_CELL = re.compile(r"(^|[\t;,|])\s*\d[\d.E+]*\s*[\t;,|]|[\t;,|]\s*\d[\d.E+]*$")


class _Titled(dict[str, str]):
    """A row under the file's own column titles."""


class Entry(NamedTuple):
    name: str
    value: int  # what an index mask holds for this class
    colour: int | None = None  # 0xRRGGBB


def tidy_name(name: object) -> str:
    """One spelling for names that differ only in spacing, or in how accents are encoded."""
    if not isinstance(name, str | int) or not str(name).strip():
        raise ValueError(f"a class has the name {name!r}")
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def is_void(name: str) -> bool:
    return name.strip("_ ").casefold() in {"void", "ignore", "ignored", "unlabeled", "unlabelled"}


def is_name_title(text: str) -> bool:
    """True for what heads a column of names, such as `label`."""
    return bool(re.fullmatch(_COLUMNS["name"], column_key(text)))


def read_class_list(
    path: Path, id_column: str | None = None, warnings: list[str] | None = None
) -> list[Entry]:
    """The classes, in the order of their ids. Columns that are not read are named in `warnings`."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a class list; the limit is {_MAX_BYTES // 10**6} MB.")
    text = read_text(path)
    rows = _json_rows(path, text) if path.suffix.lower() == ".json" else _text_rows(path, text)
    if rows and isinstance(rows[0], _Titled):
        rows = _by_titles(path, rows, id_column, [] if warnings is None else warnings)
    if not rows:
        raise InputError(f"{path} lists no classes. {_FORMS}")
    check_class_count(len(rows))
    first = -1 if rows[0]["name"] == "__ignore__" else 0  # LabelMe numbers its lists so
    entries = [_entry(path, row, position) for position, row in enumerate(rows, first)]
    for what, values in (
        ("name", [repr(entry.name) for entry in entries if not is_void(entry.name)]),
        ("id", [entry.value for entry in entries]),
        ("colour", [colour_text(entry.colour) for entry in entries if entry.colour is not None]),
    ):
        for value, count in Counter(values).items():
            if count > 1:
                raise InputError(f"{path} gives the {what} {value} to {count} classes. Each needs its own.")
    return sorted(entries, key=lambda entry: entry.value)


def colour_text(colour: int) -> str:
    return f"({colour >> 16}, {colour >> 8 & 255}, {colour & 255})"


def _entry(path: Path, row: dict[str, str], position: int) -> Entry:
    try:
        name = tidy_name(re.sub(r"""^(["'])(.*)\1$""", r"\2", row["name"].strip()))
        value = float(row.get("value", position))
        colour = row.get("colour")
        if "red" in row:
            colour = f"{row['red']} {row['green']} {row['blue']}"
        if not value.is_integer() or not -1 <= value <= MAX_VALUE:
            raise ValueError
        return Entry(name, int(value), None if colour is None else parse_colour(colour))
    except (ValueError, KeyError):
        raise InputError(
            f"{path}: cannot read the class {', '.join(row.values())!r}. It needs a name; ids are whole "
            f"numbers up to {MAX_VALUE}, and colours are three numbers up to 255."
        ) from None


def parse_colour(text: str) -> int:
    if re.fullmatch("#?[0-9a-fA-F]{6}", text):
        return int(text.lstrip("#"), 16)
    red, green, blue = (int(part.removesuffix(".0")) for part in re.split(r"[\s,;]+", text.strip("()[] ")))
    return int.from_bytes(bytes([red, green, blue]), "big")


def _json_rows(path: Path, text: str) -> list[dict[str, str]]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if isinstance(data, dict) and len(data) == 1:  # as in {"classes": [...]}
        (inner,) = data.values()
        data = inner if isinstance(inner, list | dict) else data
    if isinstance(data, list) and all(isinstance(item, str) for item in data):
        return [{"name": name} for name in data]
    if isinstance(data, list) and all(isinstance(item, dict) and "name" in _roles(item) for item in data):
        return [_Titled({title: str(value) for title, value in item.items()}) for item in data]
    if isinstance(data, dict):
        if all(key.isdecimal() and isinstance(name, str) for key, name in data.items()):
            return [{"name": name, "value": key} for key, name in data.items()]
        return [
            {"name": name, "value" if isinstance(x, int) else "colour": str(x)} for name, x in data.items()
        ]
    raise InputError(f"{path} must hold a list of names, or map ids to names, or names to ids or colours.")


def _roles(titles: Iterable[str]) -> dict[str, str]:
    """The title of each column that is recognised."""
    roles = {}
    for title in titles:
        word = column_key(title)
        for role, pattern in _COLUMNS.items():
            # Beside a "name" column, "category" and the like are groupings.
            if re.fullmatch(pattern, word) and (role not in roles or word == "name"):
                roles[role] = title
    return roles


def _by_titles(
    path: Path, rows: list[dict[str, str]], id_column: str | None, warnings: list[str]
) -> list[dict[str, str]]:
    titles = [title for title in rows[0] if title]
    roles = _roles(titles)
    if id_column is not None and id_column not in titles:
        raise InputError(f"{path} has no column {id_column!r}.{did_you_mean(id_column, titles)}")
    if ids := id_column or _id_column(path, rows, [title for title in titles if title not in roles.values()]):
        roles["value"] = ids
    if unread := [title for title in titles if title not in roles.values()]:
        warnings.append(f"{path.name} has columns that are not read: {listed(unread)}.")
    read = [{role: row.get(title, "").strip() for role, title in roles.items()} for row in rows]
    # A column of training ids gives 255 to every class that it leaves out.
    left_out = [row for row in read if row.get("value") in ("255", "-1")]
    return [row for row in read if row not in left_out] if len(left_out) > 1 else read


def _id_column(path: Path, rows: list[dict[str, str]], titles: list[str]) -> str | None:
    """Refuses a table in which two columns, or a column and the order of the rows, could be the ids."""
    cells = {title: tuple(row.get(title, "").strip() for row in rows) for title in titles}
    found = [title for title in titles if _ID_TITLE.fullmatch(column_key(title))]
    if len({cells[title] for title in found}) == 1:
        return found[0]
    found = found or [
        title
        for title, column in cells.items()
        if all(re.fullmatch(r"\d{1,5}(\.0*)?", cell) for cell in column)
        and len(set(column)) == len(rows)
        and list(map(float, column)) != list(range(len(rows)))
    ]
    if found:
        choices = " or ".join(f"`id_column: {title}`" for title in found[:5])
        raise InputError(
            f"{path}: cannot tell which column holds the masks' values. Put {choices} in dataset.yaml, "
            "or delete the columns of numbers that are not ids."
        )
    return None


def _text_rows(path: Path, text: str) -> list[dict[str, str]]:
    lines = [line.strip() for line in text.splitlines()]
    comment = re.compile(r"#(?![0-9a-fA-F]{6}\b)|sep=.$")
    lines = [line for line in lines if line.strip(',;\t "') and not comment.match(line)]
    if long := next((line for line in lines if len(line) > 500 and len(lines) > 1), None):
        raise InputError(f"{path} has a line of {len(long):,} characters; the limit is 500. {_FORMS}")
    if len(lines) == 1:
        lines = [cell.strip()[:500] for cell in re.split("[,;\t]", lines[0]) if cell.strip()]
    check_class_count(len(lines) - 1)
    if table := _table_rows(path, lines):
        return table
    lines = [re.sub(r'(?<![^,;\t])"([^"]*)"(?![^,;\t])', r"\1", line).rstrip(",;\t ") for line in lines]
    for form in _LINES:
        matches = [form.fullmatch(line) for line in lines]
        if 2 * sum(map(bool, matches)) <= len(lines):
            continue
        if form is _LINES[-1] and not _names_then_ids(matches):
            break
        if not matches[0] and (is_background(lines[0]) or is_void(lines[0])):
            break  # The first class has no number, so the others' numbers are part of their names.
        for number, (line, match) in enumerate(zip(lines, matches, strict=True)):
            is_heading = not any(matches[:number]) and _is_heading(re.split(_GAP, line))
            fits = "\t" not in match["name"] if match else is_heading
            if not fits:
                raise InputError(f"{path}: the line {line!r} is not written like the others. {_FORMS}")
        return [match.groupdict() for match in matches if match]
    if lines and all(map(_NUMBER_CELL.search, lines)):
        raise InputError(f"{path}: cannot tell the columns of {lines[0]!r} apart. {_FORMS}")
    if lines and _TITLE.fullmatch(lines[0]):
        lines = lines[1:]
    return [{"name": line.removeprefix("- ")} for line in lines]


def _is_heading(titles: list[str]) -> bool:
    return len(_roles(titles)) + any(_ID_TITLE.fullmatch(column_key(title)) for title in titles) > 1


def _names_then_ids(matches: list[re.Match[str] | None]) -> bool:
    """`sky 0, road 1` are names with ids, but `zone 1, zone 2, road` are names."""
    names = [match["name"] for match in matches if match]
    return all(matches[1:]) and len(set(names)) == len(names)


def _table_rows(path: Path, lines: list[str]) -> list[dict[str, str]]:
    """The rows under a header that names its columns, or none if there is no such header."""
    with faults_of(path):
        sheet = under_header("\n".join(lines), _is_header)
    if sheet is None or sheet.delimiter == " ":
        return []
    needed = max(sheet.header.index(title) for title in _roles(sheet.header).values())
    for number, cells in sheet.rows:
        if not needed < len(cells) <= len(sheet.header):
            raise InputError(f"{path}: the line {lines[number - 1]!r} does not fit the header.")
    header = [title or f"column {number}" for number, title in enumerate(sheet.header, 1)]
    return [_Titled(zip_longest(header, cells, fillvalue="")) for _, cells in sheet.rows]


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and "name" in _roles(cells) and not any(cell.isdecimal() for cell in cells)
