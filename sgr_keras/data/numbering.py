"""Deciding what the values in a data set's masks mean, from its class list and from the masks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from sgr_keras.data.class_lists import MAX_VALUE, Entry, read_class_list
from sgr_keras.data.dataset import check_class_count, some
from sgr_keras.data.images import Readable
from sgr_keras.data.listing import Listing
from sgr_keras.data.masks import ClassTable, read_stored
from sgr_keras.errors import InputError

_MASKS_TO_TELL_COLOURS = 30


def table_for(listing: Listing, masks: Sequence[Readable]) -> tuple[ClassTable, list[str]]:
    """The table for these masks, and warnings about what had to be assumed."""
    lists = {str(path): read_class_list(listing.root / path) for path in listing.class_lists}
    if not lists:
        return _from_values(masks)
    with_colours = {name: entries for name, entries in lists.items() if entries[0].colour is not None}
    colours = any(_show_colours(masks, entries) for entries in with_colours.values())
    without = {name: entries for name, entries in lists.items() if name not in with_colours}
    (origin, entries), *others = (with_colours if colours else without or lists).items()
    for other, other_entries in others:
        if other_entries != entries:
            raise InputError(f"{origin} and {other} list different classes. Keep one of them.")
    if colours or [entry.value for entry in entries] != [0, 1]:
        return ClassTable(entries, origin, colours=colours), []
    return _two_classes(entries, origin, masks)


def _show_colours(masks: Sequence[Readable], entries: list[Entry]) -> bool:
    """A colour table may come with index masks, only to say how to draw them."""
    listed = [entry.colour for entry in entries if entry.colour]
    for mask in masks[:: max(1, len(masks) // _MASKS_TO_TELL_COLOURS)]:
        with suppress(InputError):
            if read_stored(mask).coloured or np.isin(read_stored(mask, as_colours=True).values, listed).any():
                return True
    return False


def _values(masks: Sequence[Readable]) -> Iterator[set[int]]:
    for mask in masks:
        with suppress(InputError):  # the checks report unreadable masks, all at once
            stored = read_stored(mask)
            if stored.coloured or stored.lossy:
                continue
            values = stored.values.ravel()
            yield set(np.unique(values[np.r_[True, values[1:] != values[:-1]]]).tolist())


def _two_classes(
    entries: list[Entry], origin: str, masks: Sequence[Readable]
) -> tuple[ClassTable, list[str]]:
    seen: set[int] = set()
    for values in _values(masks):
        if values >= {1, 255} and len(values) <= 3:
            return ClassTable(entries, origin), []
        seen |= values
    if 255 in seen and 1 not in seen:
        return ClassTable([entries[0], entries[1]._replace(value=255)], origin), []
    mixed = (
        f"Some masks hold 1 and others 255. 1 is read as {entries[1].name!r} and 255 is ignored; "
        "if they mean the same, save all masks alike."
    )
    return ClassTable(entries, origin), [mixed] if seen == {0, 1, 255} else []


def _from_values(masks: Sequence[Readable]) -> tuple[ClassTable, list[str]]:
    seen: set[int] = set()
    for values in _values(masks):
        seen |= {value for value in values if 0 <= value < MAX_VALUE}
        check_class_count(len(seen))
    origin, advice = "the class list", "Add classes.txt, with one `id name` a line."
    if 255 in seen and seen <= {0, 255}:
        table = ClassTable([Entry("background", 0), Entry("foreground", 255)], origin)
        return table, [f"There is no class list, so 0 is background and 255 is foreground. {advice}"]
    ignores = max(seen, default=0) == 255
    if ignores:
        seen.remove(255)
        if max(seen) >= 64:
            raise InputError(
                f"The masks hold {some(sorted(seen))} and 255, and there is no class list to say whether "
                f"255 is a class or is ignored. {advice}"
            )
    # Gaps are kept where they are few, so that predicted ids equal the masks' values.
    dense = max(seen, default=0) < max(2 * len(seen), 32)
    ids = range(max(seen, default=1) + 1) if dense else sorted(seen)
    warning = (
        f"There is no class list, so classes are named after their values{', and 255 is ignored' * ignores}."
    )
    return ClassTable([Entry(f"class_{value}", value) for value in ids], origin), [f"{warning} {advice}"]
