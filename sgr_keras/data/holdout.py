"""Choosing validation photos that have no relative in training."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from sgr_keras import tasks
from sgr_keras.data import relatives
from sgr_keras.errors import InputError
from sgr_keras.lists import listed

if TYPE_CHECKING:
    from sgr_keras.data.dataset import Dataset, Sample
    from sgr_keras.data.readings import Reading

_VALIDATION_SHARE = 0.15
_MAX_VALIDATION = 2_000
_Stratum = tuple[int, ...]


class _Choice:
    """The photos held out so far. In classification each class is a stratum, with its own share."""

    def __init__(self, strata: Mapping[Sample, _Stratum]) -> None:
        self.photos: set[Sample] = set()
        self._strata, self._totals = strata, Counter(strata.values())
        self._taken: Counter[_Stratum] = Counter()
        share = min(_VALIDATION_SHARE, _MAX_VALIDATION / len(strata))
        self._targets = {
            stratum: min(max(1, round(share * total)), total - 1) for stratum, total in self._totals.items()
        }

    def lacking(self) -> set[_Stratum]:
        """The strata that have too few photos held out to be worth scoring."""
        return {stratum for stratum, target in self._targets.items() if self._taken[stratum] < target / 3}

    def fill(
        self, groups: Iterable[list[Sample]], strata: set[_Stratum], *, up_to_half: bool = False
    ) -> None:
        """Takes whole groups, in order, until `strata` have their shares. A group may overshoot a little."""
        for group in groups:
            counts = Counter(self._strata[sample] for sample in group if sample not in self.photos)
            wanted = 1 / 3 if up_to_half else 1
            if not any(self._taken[one] < wanted * self._targets[one] for one in counts if one in strata):
                continue
            if all(self._taken[one] + count <= self._most(one, up_to_half) for one, count in counts.items()):
                self.photos.update(group)
                self._taken.update(counts)

    def _most(self, stratum: _Stratum, up_to_half: bool) -> float:
        half = self._totals[stratum] / 2
        return half if up_to_half else min(half, 1.5 * self._targets[stratum])


def hold_out(dataset: Dataset, readings: Mapping[Sample, Reading], seed: int) -> Dataset:
    """Moves some training photos, never drafts, to val. If relatives are parted, the result warns of it."""
    samples = [sample for sample in dataset.splits.get("train", ()) if not sample.drafted]
    if len(samples) < 2:
        if any(sample.drafted for sample in dataset.all_samples()):
            raise InputError(
                f"Validation needs at least two labels that are not a model's drafts; found {len(samples)}. "
                "Correct more of them, or list those that are right under `checked` in dataset.yaml."
            )
        found = ", ".join(f"{len(photos)} in {name}" for name, photos in dataset.splits.items()) or "none"
        raise InputError(f"Training needs at least two photos in the train split; found {found}.")
    task = tasks.named(dataset.task)
    choice = _Choice({sample: task.stratum(readings[sample].classes) for sample in samples})
    if not choice.lacking():
        raise InputError("Every class has one photo, so none can be held out for validation.")

    # Ranking by a hash of the pixels keeps photos on their side when they are renamed or others are added.
    ranks = {
        sample: hashlib.sha256(f"{seed}:".encode() + readings[sample].key).digest() for sample in samples
    }
    copies = relatives.same_pixels(samples, readings) + relatives.same_origin(samples, readings, dataset.task)
    stated = copies + relatives.same_group(samples)
    alike = stated + relatives.same_look(samples, readings)
    clips = relatives.same_named_clip(samples) + relatives.same_shot(samples, readings)
    groups = sorted(relatives.joined(samples, alike + clips), key=lambda group: min(ranks[s] for s in group))
    choice.fill(groups, choice.lacking())
    choice.fill(sorted(groups, key=len), choice.lacking(), up_to_half=True)

    # What is left is too large to hold out whole. A clip's end is at least new to the model for the longest.
    def last_frames_first(links: list[relatives.Link]) -> list[list[Sample]]:
        def place(sample: Sample) -> tuple[relatives.Frame, bytes]:
            frame = relatives.frame_of(sample)
            return frame or relatives.Frame("", 0), ranks[sample]

        linked = relatives.joined(samples, links)
        return sorted(linked, key=lambda group: max(map(place, group)), reverse=True)

    for links in (alike, stated):
        if lacking := choice.lacking():
            choice.fill(last_frames_first(links), lacking)
    for links in (copies, []):
        if not choice.photos:
            choice.fill(last_frames_first(links), choice.lacking())

    val = [sample for sample in samples if sample in choice.photos]
    train = [sample for sample in dataset.splits["train"] if sample not in choice.photos]
    return replace(
        dataset,
        splits={**dataset.splits, "train": train, "val": val},
        held_out=[sample.name for sample in val],
        warnings=[*dataset.warnings, *_parted_warnings(groups, choice.photos)],
    )


def _parted_warnings(groups: Sequence[list[Sample]], held: set[Sample]) -> list[str]:
    parted = [group for group in groups if not held.isdisjoint(group) and not held.issuperset(group)]
    names = [sample.name for group in parted for sample in group if sample in held]
    if not names:
        return []
    return [
        "There are too few separate clips, groups or scenes to hold one out, so the last photos of one are "
        f"held out: {listed(names, 3, quoted=False)}. The model trains on photos much like them, so expect "
        "lower scores on new scenes. Add photos from elsewhere, or a val split."
    ]
