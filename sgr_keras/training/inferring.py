"""The masks that a teacher makes for photos that have none, or only coarse ones."""

import io
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from sgr_keras.data import Sample
from sgr_keras.data.colours import training_colours
from sgr_keras.data.description import parse_description
from sgr_keras.data.drafting import DraftFolder
from sgr_keras.data.mask_files import encode_mask
from sgr_keras.files import atomic_path
from sgr_keras.preprocessing import IGNORE
from sgr_keras.preprocessing.scores import id_type
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log
from sgr_keras.training.strategy import Team
from sgr_keras.yaml_files import parse_yaml

Infer = Callable[[Sequence[Sample]], Iterator[np.ndarray]]
_SENT_AT_ONCE = 64


class InferredMasks:
    """The chief infers them and keeps them in `folder`, so a killed run loses none. Workers get copies.

    The folder is a data set of drafts. A mask that is there already is used as it is, corrected or not.
    """

    def __init__(self, lessons: Lessons, folder: Path | None, team: Team, log: Log) -> None:
        self.lessons, self.folder, self.team, self.log = lessons, folder, team, log
        self.samples, self._coarse = lessons.to_infer, set(lessons.coarse)

    def are_complete(self) -> bool:
        return bool(self.team.from_chief(lambda: b"yes" if self._are_all_kept() else b""))

    def collect(self, infer: Infer | None) -> list[Sample]:
        """The photos with the teacher's masks. Only the chief needs `infer`, and only for missing ones."""
        files: list[bytes] = []
        with (
            closing(self._masks(infer)) as masks,
            self.log.bar("Inferring masks", len(self.samples)) as advance,
        ):
            contents = map(self._encoded, self.samples, masks)
            while len(files) < len(self.samples):
                message = self.team.from_chief(lambda: _packed(itertools.islice(contents, _SENT_AT_ONCE)))
                batch = _unpacked(message)
                files += batch
                advance(len(batch))
        labelled = [_with_mask(sample, file) for sample, file in zip(self.samples, files, strict=True)]
        sizes, repeats = self.lessons.size_of, self.lessons.repeats
        for old, new in zip(self.samples, labelled, strict=True):
            sizes[new], repeats[new] = sizes[old], repeats.get(old, 1)
        return labelled

    def _encoded(self, sample: Sample, mask: np.ndarray) -> bytes:
        """Ids are kept one higher, since a mask may ignore pixels."""
        ids = mask.astype(np.int32)
        if sample in self._coarse:  # A draft has a class for every pixel, even where its label has none.
            ids[sample.label() == IGNORE] = IGNORE
        return encode_mask((ids + 1).astype(id_type(len(self.lessons.class_names) + 1)))

    def _drafts(self, folder: Path) -> DraftFolder:
        texts = (summary.dataset.description for summary in self.lessons.data.sets.values())
        descriptions = (parse_description(parse_yaml(text, len(text)), folder) for text in texts if text)
        return DraftFolder(folder, "masks", self.lessons.class_names, training_colours(descriptions))

    def _places(self, drafts: DraftFolder) -> list[tuple[Path, str]]:
        """Each sample's photo and the name of its mask. A photo that has no file gets one in the folder."""
        places = []
        for number, sample in enumerate(self.samples, 1):
            if isinstance(sample.photo, Path):
                parts = [part for part in Path(sample.name).with_suffix("").parts if part not in ("..", "/")]
                photo, wanted = sample.photo, Path(*parts)
            else:
                photo, wanted = drafts.folder / "photos" / f"{number}.png", Path(str(number))
                if not photo.exists():
                    with atomic_path(photo) as draft:
                        Image.fromarray(sample.image()).save(draft)
            places.append((photo, drafts.name_for(photo, wanted)))
        return places

    def _are_all_kept(self) -> bool:
        if self.folder is None or not self.folder.exists():
            return False
        with self._drafts(self.folder) as drafts:
            return all(drafts.has(name) for _, name in self._places(drafts))

    def _masks(self, infer: Infer | None) -> Generator[np.ndarray]:
        if self.folder is None:
            yield from infer(self.samples) if infer else ()
            return
        with self._drafts(self.folder) as drafts:
            places = self._places(drafts)
            # Two sets may share a photo. Its mask is inferred once.
            firsts = {name: at for at, (_, name) in reversed(list(enumerate(places))) if not drafts.has(name)}
            missing = [self.samples[at] for at in sorted(firsts.values())]
            masks = infer(missing) if infer and missing else iter(())
            for sample, (photo, name) in zip(self.samples, places, strict=True):
                if firsts.pop(name, None) is None:
                    yield drafts.read_mask(name)
                else:
                    mask = next(masks)
                    drafts.write(photo, name, mask, sample.tags)
                    yield mask


def _with_mask(sample: Sample, file: bytes) -> Sample:
    def label() -> np.ndarray:
        return np.asarray(Image.open(io.BytesIO(file))).astype(np.int32) - 1

    return replace(sample, label=label, drafted=True)


def _packed(files: Iterator[bytes]) -> bytes:
    return b"".join(len(file).to_bytes(8) + file for file in files)


def _unpacked(message: bytes) -> list[bytes]:
    stream, files = io.BytesIO(message), []
    while length := stream.read(8):
        files.append(stream.read(int.from_bytes(length)))
    return files
