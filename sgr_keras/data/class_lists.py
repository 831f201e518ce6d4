"""Class lists and colour tables, in the forms that people and labelling tools write them."""

import json
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sgr_keras.data.dataset import check_class_count
from sgr_keras.errors import InputError
from sgr_keras.files import read_text
from sgr_keras.tables import column_key, under_header

MAX_VALUE = 65535
_MAX_BYTES = 4_000_000
_FORMS = "Write one class a line: `name`, `id name` or `red green blue name`."
_COLUMNS = {
    "name": r"(class|label|category|object)?names?|class(es)?|labels?|category|categories",
    "value": r"(class|label|category|pixel|mask)?(id|idx|index|value)",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
    "colour": "(colou?r)?(rgb|hex)|colou?r",
}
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


def read_class_list(path: Path) -> list[Entry]:
    """The classes, in the order of their ids."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a class list; the limit is {_MAX_BYTES // 10**6} MB.")
    text = read_text(path)
    rows = _json_rows(path, text) if path.suffix.lower() == ".json" else _text_rows(path, text)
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
        return Entry(name, int(value), None if colour is None else _colour(colour))
    except (ValueError, KeyError):
        raise InputError(
            f"{path}: cannot read the class {', '.join(row.values())!r}. It needs a name; ids are whole "
            f"numbers up to {MAX_VALUE}, and colours are three numbers up to 255."
        ) from None


def _colour(text: str) -> int:
    if re.fullmatch("#?[0-9a-fA-F]{6}", text):
        return int(text.lstrip("#"), 16)
    red, green, blue = (int(part.removesuffix(".0")) for part in re.split(r"[\s,;]+", text.strip("()[] ")))
    return int.from_bytes(bytes([red, green, blue]), "big")


def _json_rows(path: Path, text: str) -> list[dict[str, str]]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if (
        isinstance(data, dict)
        and len(data) == 1
        and isinstance(inner := next(iter(data.values())), list | dict)
    ):
        data = inner
    if isinstance(data, list) and all(isinstance(item, str) for item in data):
        return [{"name": name} for name in data]
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        rows = [_by_column(list(item), [str(value) for value in item.values()]) for item in data]
        if all("name" in row for row in rows):
            return rows
    if isinstance(data, dict):
        if all(key.isdecimal() and isinstance(name, str) for key, name in data.items()):
            return [{"name": name, "value": key} for key, name in data.items()]
        return [
            {"name": name, "value" if isinstance(x, int) else "colour": str(x)} for name, x in data.items()
        ]
    raise InputError(f"{path} must hold a list of names, or map ids to names, or names to ids or colours.")


def _by_column(header: list[str], cells: list[str]) -> dict[str, str]:
    row = {}
    for title, cell in zip(header, cells, strict=False):
        word = column_key(title)
        for column, pattern in _COLUMNS.items():
            # Beside a "name" column, "category" and the like are groupings.
            if re.fullmatch(pattern, word) and (column not in row or word in ("name", "id")):
                row[column] = cell.strip()
    return row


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
        for number, (line, match) in enumerate(zip(lines, matches, strict=True)):
            is_heading = not any(matches[:number]) and len(_by_column(*[re.split(_GAP, line)] * 2)) > 1
            if "\t" in match["name"] if match else not is_heading:
                raise InputError(f"{path}: the line {line!r} is not written like the others. {_FORMS}")
        return [match.groupdict() for match in matches if match]
    if lines and all(map(_NUMBER_CELL.search, lines)):
        raise InputError(f"{path}: cannot tell the columns of {lines[0]!r} apart. {_FORMS}")
    if lines and _TITLE.fullmatch(lines[0]):
        lines = lines[1:]
    return [{"name": line.removeprefix("- ")} for line in lines]


def _names_then_ids(matches: list[re.Match[str] | None]) -> bool:
    """`sky 0, road 1` are names with ids, but `zone 1, zone 2, road` are names."""
    names = [match["name"] for match in matches if match]
    return all(matches[1:]) and len(set(names)) == len(names)


def _table_rows(path: Path, lines: list[str]) -> list[dict[str, str]]:
    """The rows under a header that names its columns, or none if there is no such header."""
    sheet = under_header("\n".join(lines), lambda cells: "name" in _by_column(cells, cells) and cells[1:])
    if sheet is None or sheet.delimiter == " ":
        return []
    columns = _by_column(sheet.header, sheet.header)
    for line, cells in sheet.rows:
        if len(_by_column(sheet.header, cells)) < len(columns) or cells[len(sheet.header) :]:
            raise InputError(f"{path}: the line {lines[line - 1]!r} does not fit the header.")
    if len(columns) == 1 and all(_NUMBER_CELL.search(lines[line - 1]) for line, _ in sheet.rows):
        raise InputError(f"{path}: name the column of ids `id`, or those of colours `r`, `g` and `b`.")
    return [_by_column(sheet.header, cells) for _, cells in sheet.rows]
