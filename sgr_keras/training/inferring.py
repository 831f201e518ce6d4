"""The masks that a teacher makes for photos that have none."""

import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from sgr_keras.data import Sample
from sgr_keras.data.mask_files import encode_mask
from sgr_keras.files import atomic_path, write_text
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log
from sgr_keras.training.strategy import Team

Infer = Callable[[Sequence[Sample]], Iterator[np.ndarray]]
_SENT_AT_ONCE = 64
_README = """These masks are model-labelled: the run's teacher inferred them, from tags where a photo has any.
They were trained on, and never scored. classes.txt names their ids.
"""


class InferredMasks:
    """The chief infers them and keeps them in `folder`, so a killed run loses none. Workers get copies."""

    def __init__(self, lessons: Lessons, folder: Path | None, team: Team, log: Log) -> None:
        self.lessons, self.folder, self.team, self.log = lessons, folder, team, log
        self.samples = lessons.unmasked

    def are_complete(self) -> bool:
        return bool(self.team.from_chief(lambda: b"" if self._missing() else b"yes"))

    def collect(self, infer: Infer | None) -> list[Sample]:
        """The unmasked photos, now with labels. Only the chief needs `infer`, and only for missing ones."""
        contents = self._contents(infer)
        files: list[bytes] = []
        with self.log.bar("Inferring masks", len(self.samples)) as advance:
            while len(files) < len(self.samples):
                batch = _unpacked(
                    self.team.from_chief(lambda: _packed(itertools.islice(contents, _SENT_AT_ONCE)))
                )
                files += batch
                advance(len(batch))
        labelled = [_with_mask(sample, file) for sample, file in zip(self.samples, files, strict=True)]
        sizes = self.lessons.size_of
        sizes |= {new: sizes[old] for old, new in zip(self.samples, labelled, strict=True)}
        return labelled

    def _path(self, index: int) -> Path | None:
        stem = Path(self.samples[index].name).stem.encode(errors="replace")[:100].decode(errors="ignore")
        return self.folder and self.folder / f"{index + 1:05}-{stem}.png"

    def _missing(self) -> list[int]:
        paths = map(self._path, range(len(self.samples)))
        return [index for index, path in enumerate(paths) if path is None or not path.is_file()]

    def _contents(self, infer: Infer | None) -> Iterator[bytes]:
        missing, names = self._missing(), self.lessons.class_names
        masks = infer([self.samples[index] for index in missing]) if infer else iter(())
        if self.folder:
            write_text(self.folder / "README.txt", _README)
            write_text(self.folder / "classes.txt", "".join(f"{i} {name}\n" for i, name in enumerate(names)))
        is_missing = set(missing)
        for index in range(len(self.samples)):
            path = self._path(index)
            if path and index not in is_missing:
                yield path.read_bytes()
                continue
            content = encode_mask(next(masks), "model-labelled")
            if path:
                with atomic_path(path) as draft:
                    draft.write_bytes(content)
            yield content


def _with_mask(sample: Sample, file: bytes) -> Sample:
    def label() -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(file))).astype(np.int32)

    return replace(sample, label=label, drafted=True)


def _packed(files: Iterator[bytes]) -> bytes:
    return b"".join(len(file).to_bytes(8) + file for file in files)


def _unpacked(message: bytes) -> list[bytes]:
    stream, files = io.BytesIO(message), []
    while length := stream.read(8):
        files.append(stream.read(int.from_bytes(length)))
    return files
