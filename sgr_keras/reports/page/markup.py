"""Small pieces of HTML. Users' text enters the page only through `text`."""

import html
from collections.abc import Iterable, Sequence

from sgr_keras.data.mask_files import palette
from sgr_keras.graph.names import is_background
from sgr_keras.reports.text import printable

LONGEST_NAME = 48


def text(words: str, limit: int | None = None) -> str:
    """Isolated, so that a right-to-left name does not reorder the figures beside it."""
    return f"<bdi>{html.escape(printable(words, limit), quote=False)}</bdi>"


def share(value: float) -> str:
    return "&lt;0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def items(kind: str, rows: Iterable[str]) -> str:
    """A list, or nothing if there are no rows."""
    body = "".join(f"<li>{row}</li>" for row in rows)
    return f'<ul class="{kind}">{body}</ul>' if body else ""


class Legend:
    """The classes' names, and the colours that they have in masks."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.colours = names, palette(len(names))
        self.is_clear = [is_background(name) for name in names]

    def chip(self, class_id: int) -> str:
        colour = "none" if self.is_clear[class_id] else f"#{self.colours[class_id].tobytes().hex()}"
        return f'<i style="background:{colour}"></i>{text(self.names[class_id], LONGEST_NAME)}'

    def link(self, class_id: int) -> str:
        return f'<a href="#class-{class_id}">{self.chip(class_id)}</a>'


class Room:
    """The bytes that the page may still take."""

    def __init__(self, size: int) -> None:
        self._left = size

    def take(self, *parts: str) -> bool:
        """Counts the parts if all of them fit, and says whether they did."""
        size = sum(len(part.encode()) for part in parts)
        if size > self._left:
            return False
        self._left -= size
        return True
