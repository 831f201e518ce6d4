"""Which photos belong together. Each kind of tie is a list of links, and `joined` makes groups of them."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sgr_keras import tasks
from sgr_keras.data.likeness import are_alike, distances, look_alikes

if TYPE_CHECKING:
    from sgr_keras.data.dataset import Sample
    from sgr_keras.data.readings import Reading

    Link = tuple[Sample, Sample]

_ROBOFLOW = re.compile(r"(.+?)[_.](?:jpe?g|png|bmp|webp|tiff?)\.rf\.[0-9a-z]+", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)(?<!\d)(\d{1,18})(?:_leftImg8bit)?")
# What stands before a frame's number: `clip3_frame`, `Seq05VD_f`, `walk.mp4-`, `video2_`, `clip3/`.
_CLIP = re.compile(
    r"((?<![a-z])(frame|frm)|[a-z0-9][-_]f|[._](mp4|mov|avi|mkv)|(?<![a-z])(clip|video|vid|seq)[-_ ]?\d+)"
    r"[-_ ./#]*$",
    re.IGNORECASE,
)
_LATER = 4  # In a video, the next frame is more alike than the one this many frames on.


class Frame(NamedTuple):
    """A numbered photo's place among those of the same name."""

    series: str
    number: int

    @property
    def is_of_named_clip(self) -> bool:
        return bool(_CLIP.search(self.series))


def frame_of(sample: Sample) -> Frame | None:
    """None if the photo's name does not end in a number."""
    folder, stem, _ = _name_parts(sample)
    if not (numbered := _NUMBERED.fullmatch(stem)):
        return None
    prefix, number = numbered.groups()
    # A clip with an id of its own is the same clip in every folder.
    has_id = re.search(r"\d", prefix) and _CLIP.search(prefix)
    return Frame(prefix if has_id else f"{folder}/{prefix}", int(number))


def joined(samples: Sequence[Sample], links: Iterable[Link]) -> list[list[Sample]]:
    """The groups that the links make. A sample with no link is a group of one."""
    parent = {sample: sample for sample in samples}

    def root(sample: Sample) -> Sample:
        while parent[sample] is not sample:
            parent[sample] = parent[parent[sample]]  # shortens the path for the next search
            sample = parent[sample]
        return sample

    for one, other in links:
        parent[root(one)] = root(other)
    groups = defaultdict(list)
    for sample in samples:
        groups[root(sample)].append(sample)
    return list(groups.values())


def same_pixels(samples: Sequence[Sample], readings: Mapping[Sample, Reading]) -> list[Link]:
    return _sharing((sample, readings[sample].key or None) for sample in samples)


def same_group(samples: Sequence[Sample]) -> list[Link]:
    return _sharing((sample, sample.group) for sample in samples)


def same_origin(samples: Sequence[Sample], readings: Mapping[Sample, Reading], task: str) -> list[Link]:
    """Roboflow's copies of one photo, and that photo: `NAME_jpg.rf.HASH.jpg` and `NAME.jpg`."""
    origins: dict[Sample, Hashable] = {}
    copied = set()
    for sample in samples:
        _, stem, is_copy = _name_parts(sample)
        # Class folders often each have their own `1.jpg`.
        origins[sample] = (stem, tasks.named(task).stratum(readings[sample].classes))
        if is_copy:
            copied.add(origins[sample])
    return _sharing((sample, origin) for sample, origin in origins.items() if origin in copied)


def same_look(samples: Sequence[Sample], readings: Mapping[Sample, Reading]) -> list[Link]:
    """Near copies. Of photos with the same pixels, only one is linked."""
    by_key = {readings[sample].key: sample for sample in samples if readings[sample].key}
    distinct = [by_key[key] for key in sorted(by_key)]  # so that names and order change nothing
    pairs = look_alikes([readings[sample].thumbnail for sample in distinct])
    return [(distinct[one], distinct[other]) for one, other in pairs]


def same_named_clip(samples: Sequence[Sample]) -> list[Link]:
    frames = ((sample, frame_of(sample)) for sample in samples)
    return _sharing((sample, frame.series) for sample, frame in frames if frame and frame.is_of_named_clip)


def same_shot(samples: Sequence[Sample], readings: Mapping[Sample, Reading]) -> list[Link]:
    """Neighbours among numbered photos that change gradually, as a video does, whatever their names say."""
    numbered = defaultdict(list)
    for sample in samples:
        if readings[sample].key and (frame := frame_of(sample)):
            numbered[frame.series].append((frame.number, sample))
    links: list[Link] = []
    for members in numbered.values():
        frames = list(dict(sorted(members, key=lambda member: member[0])).values())
        count = len(frames) - _LATER
        if count < 12:
            continue
        looks = [readings[sample].thumbnail for sample in frames]
        steps = distances(looks[:-1], looks[1:])
        nearer = steps[:count] < distances(looks[:count], looks[_LATER:])
        wins = nearer[~np.array(are_alike(looks[:count], looks[1 : count + 1]))]  # copies prove no video
        # Unrelated photos win half of the time. This is 3.5 standard deviations more, and 60% at least.
        if wins.sum() <= max(len(wins) / 2 + 1.75 * math.sqrt(len(wins)), 0.6 * len(wins)):
            continue
        half = len(looks) // 2
        unrelated = np.median(distances(looks[:half], looks[-half:]))
        links += [link for link, step in zip(pairwise(frames), steps, strict=True) if step < unrelated]
    return links


def _name_parts(sample: Sample) -> tuple[str, str, bool]:
    """The folder, the original's name without its suffix, and whether this is Roboflow's copy of it."""
    folder, _, name = sample.name.replace("\\", "/").rpartition("/")
    if ".rf." in name and (copy := _ROBOFLOW.match(name)):
        return folder, copy[1], True
    return folder, name.rpartition(".")[0] or name, False


def _sharing(values: Iterable[tuple[Sample, Hashable]]) -> list[Link]:
    """Links the samples that have the same value, unless it is None."""
    firsts: dict[Hashable, Sample] = {}
    links = ((firsts.setdefault(value, sample), sample) for sample, value in values if value is not None)
    return [(first, sample) for first, sample in links if first is not sample]
