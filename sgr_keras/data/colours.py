"""The colours in which a data set draws its classes, so that a model's masks can look the same."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sgr_keras.data.class_lists import is_void, parse_colour
from sgr_keras.data.contents import Findings
from sgr_keras.data.description import Description, parse_description, read_yaml
from sgr_keras.data.images import opened
from sgr_keras.data.listing import Listing
from sgr_keras.data.mask_files import palette
from sgr_keras.data.numbering import class_lists, described_entries
from sgr_keras.data.selecting import Selection
from sgr_keras.errors import InputError
from sgr_keras.graph.names import is_background, name_key

Colours = Mapping[str, int]  # 0xRRGGBB by class name


def as_text(colours: Colours) -> dict[str, str]:
    return {name: f"#{colour:06x}" for name, colour in colours.items()}


def found_colours(listing: Listing, description: Description) -> dict[str, str]:
    """For classes with ids: the colours of a colour table, or else of the masks' palette."""
    entries = [entry for entry in described_entries(description) if not is_void(entry.name)]
    if not entries or entries[0].colour is not None or description.channel:
        return {}
    names = {entry.name for entry in entries}
    with suppress(InputError):
        for table in class_lists(listing, description, Findings()).values():
            if colours := {e.name: e.colour for e in table if e.colour is not None and e.name in names}:
                return as_text(colours)
    labels = Selection(description.labels)
    if mask := next((file for file in listing.pictures if file in labels), None):
        with suppress(InputError), opened(listing.root / mask) as picture:
            rgb = bytes(picture.getpalette() or ()) if picture.mode == "P" else b""
            found = {e.name: rgb[3 * e.value : 3 * e.value + 3] for e in entries}
            if any(len(set(colour)) > 1 for colour in found.values()):  # A ramp of greys is no choice.
                return as_text({name: int.from_bytes(colour) for name, colour in found.items() if colour})
    return {}


def described_colours(description: Description) -> dict[str, int]:
    """Under the names that the data gives its classes."""
    stated = {name: parse_colour(colour) for name, colour in description.colours.items()}
    return stated | {e.name: e.colour for e in described_entries(description) if e.colour is not None}


def training_colours(descriptions: Iterable[Description]) -> dict[str, int]:
    """Under the names that a model learns. Where two sets or merged classes differ, the first decides."""
    colours: dict[str, int] = {}
    for description in descriptions:
        new_names = description.new_names()
        for name, colour in described_colours(description).items():
            colours.setdefault(new_names.get(name, name), colour)
    return colours


def run_colours(run: Path) -> dict[str, int]:
    """From the descriptions that a run keeps of its data."""
    paths = sorted(run.glob("dataset*.yaml"), key=lambda path: (len(path.name), path.name))
    return training_colours(parse_description(read_yaml(path), path) for path in paths)


def distinct_colours(names: Sequence[str], wanted: Colours) -> list[int]:
    """A colour of its own for each class: the wanted one, or else the usual one for its id."""
    by_key = {name_key(name): colour for name, colour in wanted.items()}
    usual = [int.from_bytes(colour.tobytes()) for colour in palette(len(names))]
    chosen, taken = {}, set()
    for place, name in sorted(enumerate(names), key=lambda pair: name_key(pair[1]) not in by_key):
        colour = wanted.get(name, by_key.get(name_key(name), 0 if is_background(name) else usual[place]))
        while colour in taken:
            colour = usual[place] if usual[place] not in taken else (colour + 0x010101) % (1 << 24)
        chosen[place] = colour
        taken.add(colour)
    return [chosen[place] for place in range(len(names))]
