"""A font for users' names in pictures, whatever script they are written in."""

import importlib.util
import logging
import warnings
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

_LAST_LATIN = "\u017f"


def font_file(text: str = "") -> Path:
    """The usual font, or else an installed one that has every character of `text`."""
    characters = {ord(character) for character in text if character > _LAST_LATIN}
    if not characters or characters <= _characters(_usual_font()):
        return _usual_font()
    characters = {ord(character) for character in text if not character.isspace()}
    for path in _installed_fonts():
        if characters <= _characters(path):
            return path
    _say_what_to_install()
    return _usual_font()


def save_figure(figure: "Figure", file: Path | IO[bytes], dpi: float = 100) -> None:
    """`figure.savefig`, with each text in a font that can show it. A stream gets a PNG."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if (path := font_file(text.get_text())) != _usual_font():
            properties = text.get_fontproperties().copy()
            properties.set_file(path)
            text.set_fontproperties(properties)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(file, dpi=dpi, format=None if isinstance(file, Path) else "png")


@cache
def _usual_font() -> Path:
    # Pillow's own font lacks accents. Matplotlib's has them, and finding it needs no slow import.
    matplotlib = importlib.util.find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    return Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"


@cache
def _installed_fonts() -> list[Path]:
    """Regular weights first. A "last resort" font has a box for every character, so it is left out."""
    from matplotlib.font_manager import findSystemFonts

    paths = [Path(path) for path in sorted(findSystemFonts()) if "lastresort" not in path.lower()]
    return sorted(paths, key=lambda path: "regular" not in path.name.lower())


@cache
def _characters(path: Path) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(str(path))
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@cache
def _say_what_to_install() -> None:
    log.warning(
        "No installed font shows some of the names. Install Noto's: `apt install fonts-noto-cjk` for "
        "Chinese, Japanese and Korean, or `fonts-noto-core` for other scripts."
    )
