"""What the values in a data set's masks mean: proposing `classes`, and making the table that it describes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from sgr_keras.data.class_lists import (
    MAX_VALUE,
    Entry,
    is_name_title,
    is_void,
    parse_colour,
    read_class_list,
)
from sgr_keras.data.contents import Findings
from sgr_keras.data.dataset import check_class_count
from sgr_keras.data.description import Channel, Description, line
from sgr_keras.data.images import Readable, opened
from sgr_keras.data.listing import Listing, spread
from sgr_keras.data.mask_files import stored_names
from sgr_keras.data.masks import ClassTable, read_stored
from sgr_keras.errors import InputError
from sgr_keras.graph.names import is_background
from sgr_keras.lists import listed
from sgr_keras.run_lengths import equal_runs

_SAMPLED_MASKS, _MOST_PALETTES = 30, 200
_MOST_VOID = 0.25  # of the pixels. Ignored borders and unknown objects take far less.


def as_classes(entries: Sequence[Entry], colours: bool = False) -> dict[str, str]:
    return {f"#{entry.colour:06x}" if colours else str(entry.value): entry.name for entry in entries}


def described_entries(description: Description) -> list[Entry]:
    """The description's `classes`, under the names that the data gives them."""
    classes = description.classes if isinstance(description.classes, dict) else {}
    check_class_count(len(classes))
    with suppress(ValueError):
        if all(key.removeprefix("-").isdecimal() for key in classes):
            entries = sorted((Entry(name, int(key)) for key, name in classes.items()), key=lambda e: e.value)
            distinct = {entry.value for entry in entries if -1 <= entry.value <= MAX_VALUE}
        else:
            entries = [Entry(name, at, parse_colour(key)) for at, (key, name) in enumerate(classes.items())]
            distinct = {entry.colour or 0 for entry in entries}
        if len(distinct) == len(entries):
            return entries
    raise InputError(
        f"`classes` in dataset.yaml must name ids up to {MAX_VALUE}, as in `7: road`, or else colours, as in "
        '`"#804080": road` or `128 64 128: road`, each of them once.'
    )


def class_table(description: Description) -> ClassTable:
    entries, new_names = described_entries(description), description.new_names()
    colours = any(entry.colour is not None for entry in entries)
    if colours and description.channel:
        raise InputError("dataset.yaml gives `channel`, so its `classes` must have ids, and not colours.")
    renamed = [entry._replace(name=new_names.get(entry.name, entry.name)) for entry in entries]
    return ClassTable(renamed, "the class list", colours=colours, channel=description.channel)


def class_lists(listing: Listing, draft: Description, findings: Findings) -> dict[str, list[Entry]]:
    """The list that the description names, or else those that the folder has."""
    files = [draft.classes] if isinstance(draft.classes, str) else map(str, listing.class_lists)
    return {file: read_class_list(listing.root / file, draft.id_column, findings.warnings) for file in files}


def the_one_list(lists: dict[str, list[Entry]]) -> tuple[str, list[Entry]]:
    (origin, entries), *others = lists.items()
    for other, other_entries in others:
        if other_entries != entries:
            raise InputError(
                f"{origin} and {other} list different classes. Choose one in dataset.yaml, "
                f"as in {line(classes=origin)}."
            )
    return origin, entries


def with_classes(
    listing: Listing, draft: Description, masks: Sequence[Readable], findings: Findings
) -> Description:
    """Fills in `classes` from the class list and the masks, and reports where the two leave a doubt."""
    stated = draft.classes is not None
    if not isinstance(draft.classes, dict):
        if lists := class_lists(listing, draft, findings):
            coloured = {name: entries for name, entries in lists.items() if entries[0].colour is not None}
            colours = not draft.channel and any(_show_colours(masks, table) for table in coloured.values())
            plain = {name: entries for name, entries in lists.items() if name not in coloured}
            origin, entries = the_one_list(coloured if colours else plain or lists)
            if not colours and not stated:
                entries = _without_title(entries, origin, _values(masks, draft.channel), findings)
            if not colours and [entry.value for entry in entries] == [0, 1]:
                entries = _two_classes(entries, _values(masks, draft.channel), findings)
        else:
            colours = False
            entries = _named_in(masks) or _from_values(_values(masks, draft.channel), findings)
        draft = draft.changed(classes=as_classes(entries, colours))
    if not draft.channel and not class_table(draft).colours:
        _check_palettes(draft, masks, findings)
    _check_void(draft, masks, findings)
    return draft


def _show_colours(masks: Sequence[Readable], entries: list[Entry]) -> bool:
    """A colour table may come with index masks, only to say how to draw them."""
    colours = [entry.colour for entry in entries if entry.colour]
    for mask in spread(masks, _SAMPLED_MASKS):
        with suppress(InputError):
            if read_stored(mask).coloured:
                return True
            if np.isin(read_stored(mask, as_colours=True).values, colours).any():
                return True
    return False


def _values(masks: Sequence[Readable], channel: Channel | None = None) -> Iterator[set[int]]:
    for mask in masks:
        with suppress(InputError):  # the checks report unreadable masks, all at once
            stored = read_stored(mask, channel=channel)
            if stored.coloured or stored.lossy:
                continue
            values = stored.values.ravel()
            starts, _ = equal_runs(values)
            yield set(np.unique(values[starts]).tolist())


def _without_title(
    entries: list[Entry], origin: str, values: Iterator[set[int]], findings: Findings
) -> list[Entry]:
    """Read as a class, a title moves every name by one. The sign is that no mask holds the last id."""
    first, *rest = (entry.name for entry in entries)
    counts_from_zero = [entry.value for entry in entries] == list(range(len(entries)))
    if len(rest) < 2 or is_background(first) or is_void(first) or not counts_from_zero:
        return entries
    unlike = (
        is_background(rest[0])
        or is_void(rest[0])
        or len(first.split()) > max(len(name.split()) for name in rest)
        or (not first.islower() and all(map(str.islower, rest)))
    )
    if not (unlike or is_name_title(first)) or any(len(rest) in held for held in values):
        return entries
    if is_name_title(first):
        return [entry._replace(value=entry.value - 1) for entry in entries[1:]]
    findings.problems.append(
        f"{origin} starts with {first!r}, which may be a title, since no mask holds the last id. If so, "
        f"delete that line. If it is a class, say so in dataset.yaml: {line(classes=origin)}."
    )
    return entries


def _two_classes(entries: list[Entry], values: Iterator[set[int]], findings: Findings) -> list[Entry]:
    seen: set[int] = set()
    for held in values:
        if held >= {1, 255} and len(held) <= 3:
            return entries
        seen |= held
    if 255 in seen and 1 not in seen:
        return [entries[0], entries[1]._replace(value=255)]
    if seen == {0, 1, 255}:
        names = {entry.value: entry.name for entry in entries}
        findings.problems.append(
            "Some masks hold 1 and others 255. In dataset.yaml, "
            f"{line(classes=names | {255: names[1]})} reads "
            f"them alike, and {line(classes=names)} ignores 255."
        )
    return entries


def _named_in(masks: Sequence[Readable]) -> list[Entry]:
    """The masks of `sgr predict` carry their class list."""
    lists = {stored_names(mask) for mask in spread(masks, _SAMPLED_MASKS)} - {()}
    if len(lists) > 1:
        raise InputError(
            "The masks were predicted with different classes. Keep each model's in its own folder."
        )
    return [Entry(name, value) for names in lists for value, name in enumerate(names)]


def _from_values(values: Iterator[set[int]], findings: Findings) -> list[Entry]:
    seen: set[int] = set()
    mixed = True
    for held in values:
        seen |= {value for value in held if 0 <= value < MAX_VALUE}
        mixed &= not held >= {1, 255}
        check_class_count(len(seen))
    advice = "Add classes.txt, with one `id name` a line, or `classes` in dataset.yaml."
    if 255 in seen and seen <= {0, 255}:
        findings.warnings.append(
            f"There is no class list, so 0 is background and 255 is foreground. {advice}"
        )
        return [Entry("background", 0), Entry("foreground", 255)]
    ignored = ""
    if max(seen, default=0) == 255:
        seen.remove(255)
        ignored = ", and 255 is ignored"
        if max(seen) >= 64 or (mixed and seen == {0, 1}):
            raise InputError(
                f"The masks hold {listed(sorted(seen), 5, quoted=False)} and 255, "
                "and there is no class list to say "
                f"whether 255 is a class or is ignored. {advice}"
            )
    # Gaps are kept where they are few, so that predicted ids equal the masks' values.
    dense = max(seen, default=0) < max(2 * len(seen), 32)
    ids = range(max(seen, default=1) + 1) if dense else sorted(seen)
    findings.warnings.append(
        f"There is no class list, so classes are named after their values{ignored}. {advice}"
    )
    return [Entry(f"class_{value}", value) for value in ids]


def _palette(mask: Readable) -> bytes:
    with suppress(InputError), opened(mask) as picture:
        if picture.mode == "P" and picture.palette:
            return bytes(picture.palette.palette)
    return b""


def _check_palettes(draft: Description, masks: Sequence[Readable], findings: Findings) -> None:
    """Editors and optimisers number a palette anew for each file, and then only the colours mean anything."""
    if not any(map(_palette, spread(masks, _SAMPLED_MASKS))):
        return
    users = {palette: mask for mask in masks if (palette := _palette(mask))}
    if len(users) < 2:
        return
    first_seen: dict[int, tuple[int, Readable]] = {}
    for mask in list(users.values())[:_MOST_PALETTES]:
        with suppress(InputError):
            indices, where = np.unique(read_stored(mask).values, return_index=True)
            colours = read_stored(mask, as_colours=True).values.ravel()[where].tolist()
            for index, colour in zip(indices.tolist(), colours, strict=True):
                other_index, other = first_seen.setdefault(colour, (index, mask))
                if other_index != index and other is not mask and colours.count(colour) == 1:
                    findings.problems.append(
                        f"The palettes differ: #{colour:06x} is {other_index} in {other} and {index} in "
                        f"{mask}. In dataset.yaml, name the colours, as in "
                        f'`classes: {{"#{colour:06x}": NAME, ...}}`, '
                        f"or keep to the numbers with {line(channel='index')}."
                    )
                    return


def _check_void(draft: Description, masks: Sequence[Readable], findings: Findings) -> None:
    """If the ignored class is the only background, the model paints everything, and still scores well."""
    entries, settled = described_entries(draft), draft.new_names()
    doubtful = [entry for entry in entries if is_void(entry.name) and entry.name not in settled]
    if not doubtful or any(is_background(settled.get(entry.name, entry.name)) for entry in entries):
        return
    pixels: Counter[str] = Counter()
    total = 0
    for mask in spread(masks, _SAMPLED_MASKS):
        with suppress(InputError):
            values = read_stored(mask, entries[0].colour is not None, draft.channel).values
            total += values.size
            for entry in doubtful:
                stored = entry.value if entry.colour is None else entry.colour
                pixels[entry.name] += int(np.count_nonzero(values == stored))
    for name, count in pixels.most_common(1):
        if count > _MOST_VOID * total:
            findings.problems.append(
                f"{name!r} would be ignored, but it covers {count / total:.0%} of the pixels and may be the "
                f"background. In dataset.yaml, {line(rename={name: 'background'})} learns it, and "
                f"{line(ignore=name)} ignores it."
            )
