"""TensorFlow Model Garden's segmentation TFRecords, read without TensorFlow so that checks start at once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.description import Description
from sgr_keras.data.listing import File, Files, Listing
from sgr_keras.data.numbering import class_table, described_entries, with_classes
from sgr_keras.data.selecting import Selection
from sgr_keras.data.split_rules import file_splits, with_splits, without_trainval
from sgr_keras.errors import InputError

PHOTO, MASK = "image/encoded", "image/segmentation/class/encoded"
_NAME = re.compile(r".*\.(tfrecords?|record|tfrec)(-\d+-of-\d+)?(\.gz)?|.*-\d{5}-of-\d{5}")
_MAX_RECORD_BYTES = 2**30
Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _Stretch:
    """A picture at a known place in a TFRecord file."""

    file: Path
    start: int
    stop: int
    title: str

    def read_bytes(self) -> bytes:
        with self.file.open("rb") as content:
            content.seek(self.start)
            return content.read(self.stop - self.start)

    def __str__(self) -> str:
        return self.title


def evidence(listing: Listing, stated: Description) -> Files:
    return [file for file in listing.files if _NAME.fullmatch(file.name.lower())]


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    draft = without_trainval(listing, draft, Selection(draft.labels).of(listing.files), findings)
    listing = listing.without(Selection(draft.exclude).of(listing.files))
    files = _files(listing, draft)
    splits = file_splits(listing, files)
    draft = with_splits(draft, findings, [] if splits else [file.name for file in files], splits)
    masks = [mask for *_, mask in _pictures(listing, files, Findings())]
    return with_classes(listing, draft, masks, findings)


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    files, table = _files(listing, description), class_table(description)
    found = _pictures(listing, files, findings)
    items = [Item(file, (file,), table.sample(name, photo, mask)) for file, name, photo, mask in found]
    return Contents(items, table.names, [entry.name for entry in described_entries(description)], files)


def _files(listing: Listing, description: Description) -> Files:
    selection = Selection(description.labels)
    return selection.of(evidence(listing, description)) or selection.of(listing.files)


def _pictures(
    listing: Listing, files: Files, findings: Findings
) -> Iterator[tuple[File, str, _Stretch, _Stretch]]:
    for file in files:
        try:
            for number, features in enumerate(_records(listing.root / file)):
                name = f"{file}[{number}]"
                if missing := [key for key in (PHOTO, MASK) if key not in features]:
                    raise InputError(f"{name} lacks the feature {missing[0]}.")
                photo = _Stretch(listing.root / file, *features[PHOTO], f"The photo of {name}")
                yield file, name, photo, _Stretch(listing.root / file, *features[MASK], f"The mask of {name}")
        except InputError as error:
            findings.problems.append(str(error))


def _records(path: Path) -> Iterator[dict[str, Span]]:
    """Where each record's byte strings lie in the file.

    A record is its length (8 bytes), a checksum (4), a tf.train.Example and a checksum (4).
    """
    damaged = InputError(f"{path} is cut off, damaged or compressed. TFRecords must be uncompressed.")
    size = path.stat().st_size
    with path.open("rb") as content:
        while header := content.read(12):
            start, length = content.tell(), int.from_bytes(header[:8], "little")
            if length > _MAX_RECORD_BYTES or start + length + 4 > size:
                raise damaged
            record = content.read(length + 4)
            try:
                spans = _byte_features(record, length)
            except (IndexError, KeyError, ValueError):
                raise damaged from None
            yield {key: (start + first, start + last) for key, (first, last) in spans.items()}


def _byte_features(record: bytes, length: int) -> dict[str, Span]:
    """Example{1: Features{1: entry{1: key, 2: Feature{1: BytesList{1: value}}}}}."""
    spans = {}
    for _, features in _fields(record, (0, length)):
        for _, entry in _fields(record, features):
            parts = dict(_fields(record, entry))
            if strings := dict(_fields(record, parts[2])).get(1):
                for _, value in _fields(record, strings):
                    spans[record[slice(*parts[1])].decode()] = value
    return spans


def _fields(record: bytes, span: Span) -> Iterator[tuple[int, Span]]:
    """A protocol buffer's fields. At the levels read here, each is a one-byte tag, a length and a body."""
    position, stop = span
    while position < stop:
        tag, length = record[position], 0
        for shift in range(0, 35, 7):
            position += 1
            length |= (record[position] & 127) << shift
            if record[position] < 128:
                break
        start, position = position + 1, position + 1 + length
        if tag & 7 != 2 or position > stop:
            raise ValueError
        yield tag >> 3, (start, position)


FORMAT = Format("TFRecord files, such as train-00000-of-00004.tfrecord", evidence, propose, read)
