"""A folder of drafts. It is a data set, and a label in it that someone has edited is never replaced."""

import itertools
import json
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import filelock
import numpy as np

from sgr_keras.data.class_lists import tidy_name
from sgr_keras.data.colours import Colours, described_colours, distinct_colours
from sgr_keras.data.description import FILE_NAME, Description, parse_description, read_yaml
from sgr_keras.data.drafting.layouts import Coco, LabelMe, Layout, Masks
from sgr_keras.data.drafts import HEADING, LEDGER, MASK_FOLDER, Draft, file_digest, read_ledger
from sgr_keras.data.listing import File, Listing
from sgr_keras.data.numbering import class_table, described_entries
from sgr_keras.data.opening import open_dataset
from sgr_keras.data.pairing import fold
from sgr_keras.errors import InputError, check_choice
from sgr_keras.files import write_text
from sgr_keras.preprocessing import IGNORE
from sgr_keras.preprocessing.scores import id_type

DraftFormat = Literal["masks", "labelme", "coco"]
_LAYOUTS: dict[str, type[Layout]] = {"masks": Masks, "labelme": LabelMe, "coco": Coco}
_LOCK = ".drafts-lock"
_LONGEST_NAME = 230  # bytes, which leaves room for a number and a suffix
_COMMENT = "# Each label here is model-labelled until it is edited, or listed under `checked`.\n"


def check_folder(folder: Path, format: DraftFormat) -> Description:
    """Refuses a folder that is neither new nor one of drafts in this format. Gives its description."""
    check_choice("format", format, _LAYOUTS)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Drafts need a folder.")
    if not (folder / LEDGER).is_file() and any(folder.glob("[!.]*")):
        raise InputError(
            f"{folder} holds other files, and drafts would make it a data set. Choose a new folder."
        )
    path = folder / FILE_NAME
    description = parse_description(read_yaml(path), path) if path.exists() else Description()
    if (own := (description.format or format).removeprefix("colour-")) != format:
        raise InputError(f"{folder} holds drafts in the format {own}. Choose another folder for {format}.")
    return description


def changed_masks(folder: Path) -> list[Path]:
    """The files in a folder of drafted masks that are not as they were written. Needs no photos."""
    masks = folder / MASK_FOLDER
    if not (folder / LEDGER).is_file() or not masks.is_dir():
        return []
    written = {draft.file for draft in read_ledger(folder / LEDGER)}
    files = (masks / file for file in Listing(masks).pictures)
    return [file for file in files if file_digest(file.read_bytes()) not in written]


class DraftFolder:
    """Writes masks as labels, with a `dataset.yaml` that points to their photos. Use it in a `with` block.

    Args:
        folder: A new or empty folder, or one of earlier drafts.
        format: How the labels are written.
        class_names: What the masks' ids count. Classes that the folder has already keep their ids there.
        colours: The colours of the classes that have one.
    """

    def __init__(
        self, folder: Path, format: DraftFormat, class_names: Sequence[str], colours: Colours
    ) -> None:
        self.folder, self._format, self._class_names, self._colours = folder, format, class_names, colours
        self._lock, self._appending = filelock.FileLock(folder / _LOCK), threading.Lock()

    def __enter__(self) -> Self:
        check_folder(self.folder, self._format)
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another command is writing drafts to {self.folder}.") from None
        try:
            self._open()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._drafts:
                self._describe()
                self.layout.finish()
        finally:
            self._lock.release()

    def _open(self) -> None:
        description, ledger = check_folder(self.folder, self._format), self.folder / LEDGER
        self._real, colours = self.folder.resolve(), described_colours(description)
        own = list(map(tidy_name, self._class_names))
        earlier = [entry.name for entry in described_entries(description)] or list(colours)
        ids = {name: id for id, name in enumerate(dict.fromkeys([*earlier, *own]))}
        self._ids = np.array([ids[name] for name in own], id_type(len(ids)))
        chosen = distinct_colours(list(ids), {**self._colours, **colours})
        self.colours = dict(zip(ids, chosen, strict=True))
        self.layout = _LAYOUTS[self._format](self.folder, list(ids), chosen)
        self._table = class_table(self.layout.described(description))
        self._drafts = read_ledger(ledger) if ledger.exists() else []
        self._lines = dict.fromkeys(map(_line, self._drafts))
        self._owners = {fold(draft.name): draft.photo for draft in self._drafts}
        self._names = {draft.photo: draft.name for draft in self._drafts}
        self._is_draft: dict[str, bool] | None = None
        self._states = {draft.name: self.layout.state(draft.name) for draft in self._drafts}
        # A killed command may have left half a line, and photos that are not described.
        write_text(ledger, "".join([json.dumps(HEADING), "\n", *self._lines]))
        if self._drafts:
            self._describe()

    def name_for(self, photo: Path, wanted: Path) -> str:
        """The name of a photo's label: `wanted`, with a number if another photo has that."""
        key = self._key(photo)
        if (name := self._names.get(key, "")) and self._owners[fold(name)] == key:
            return name
        text = "".join(c if c.isprintable() else "_" for c in wanted.name).lstrip(".#").strip() or "photo"
        stem = text.encode()[:_LONGEST_NAME].decode(errors="ignore")
        for number in itertools.count(1):
            name = (wanted.parent / (stem if number == 1 else f"{stem}-{number}")).as_posix()
            owner = self._owners.get(fold(name))
            has_moved = owner is not None and not (self.folder / owner).exists()
            if has_moved or (owner is None and not self.has(name)):
                break
        self._owners[fold(name)], self._names[key] = key, name
        return name

    def has(self, name: str) -> bool:
        return self.layout.state(name) is not None

    def may_write(self, photo: Path, name: str) -> bool:
        """True if the photo has no label, or only a draft under this name."""
        if self._is_draft is None:
            any_label = any(state is not None for state in self._states.values())
            samples = itertools.chain(*open_dataset(self.folder).splits.values()) if any_label else ()
            self._is_draft = {self._key(s.photo): s.drafted for s in samples if isinstance(s.photo, Path)}
        is_draft = self._is_draft.get(self._key(photo))
        return is_draft is True if self.has(name) else is_draft is None

    def write(self, photo: Path, name: str, mask: np.ndarray, tags: Sequence[str] | None = None) -> bool:
        """Writes a draft, unless its label was saved since the folder was opened. Threads may call this."""
        key = self._key(photo)
        content, pixels = self.layout.encode(name, key, self._ids[mask])
        file = file_digest(content) if self.layout.file(name) else ""
        own_tags = None if tags is None else tuple(tags)
        with self._appending:
            if self.layout.state(name) not in (None, self._states.get(name)):
                return False
            # The line comes first: a label with no line would pass for someone's work.
            self._record(Draft(name=name, photo=key, pixels=pixels, file=file, tags=own_tags))
            self.layout.put(name, content)
        return True

    def read_mask(self, name: str) -> np.ndarray:
        """A label of the format "masks", as it is now, in the ids of `class_names`."""
        own = {tidy_name(name): id for id, name in enumerate(self._class_names)}
        ids = np.array([*(own.get(name, IGNORE) for name in self._table.names), IGNORE])
        return np.asarray(ids[self._table.read(self.folder / self.layout.file(name), or_ids=True)])

    def _key(self, photo: Path) -> str:
        try:
            return Path(os.path.relpath(photo.parent.resolve() / photo.name, self._real)).as_posix()
        except ValueError:  # Windows has no path from one drive to another.
            raise InputError(f"Keep the drafts on the same drive as {photo}.") from None

    def _record(self, draft: Draft) -> None:
        if (line := _line(draft)) in self._lines:
            return
        self._lines[line] = None
        self._drafts.append(draft)
        with (self.folder / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(line)
            ledger.flush()
            os.fsync(ledger.fileno())
        if len(self._drafts) == 1:
            self._describe()

    def _describe(self) -> None:
        """Brings dataset.yaml up to date, and keeps whatever else the user has set in it."""
        before = check_folder(self.folder, self._format)
        folders = dict.fromkeys([*before.photos, *map(_given_folder, self._drafts)])
        photos = [folder for folder in folders if "*" in folder or (self.folder / folder).exists()]
        after = self.layout.described(before).changed(drafts=LEDGER, photos=photos or before.photos)
        if (after := after.filled(splits={"train": ["."]})) != before:
            write_text(self.folder / FILE_NAME, _COMMENT + after.to_yaml())


def _line(draft: Draft) -> str:
    return json.dumps(draft.model_dump(exclude_defaults=True)) + "\n"


def _given_folder(draft: Draft) -> str:
    """The folder of photos whose subfolders the draft's name repeats."""
    photo = File(draft.photo)
    return str(photo.parents[min(draft.name.count("/"), len(photo.parts) - 1 - photo.parts.count(".."))])
