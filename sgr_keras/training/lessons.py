"""What a run learns from: every set's labels, as ids in one table of sets of the model's classes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sgr_keras.data import Sample
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.names import NameIndex
from sgr_keras.mirror import Mirror
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import IGNORE
from sgr_keras.tasks.labels import Terms
from sgr_keras.training.joining import label_members
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import Settings

_MOST_REPEATS = 8
_NO_PHOTOS = KnownPhotos()


class Lessons:
    """Label ids below the number of classes are classes. The others count `label_sets`.

    Attributes:
        samples: the labelled training photos of every set, with their labels in those ids.
        repeats: how often an epoch shows each of them.
        coarse: those of `samples` whose masks leave a choice of classes, which a teacher makes.
        counts: for each id, its pixels or images.
        photos: for each id, how many photos have it.
        shown: for each class, how many photos label it and nothing broader. `mirrored` adds mirror images.
        swaps: for each id, its mirror image. None where nothing may be mirrored.
        terms: for each labelled set, how to score the model in that set's own classes.
    """

    def __init__(
        self,
        data: Prepared,
        settings: Settings,
        chosen: Mapping[str, Sequence[Sample]],
        graph: KnowledgeGraph,
        earlier: KnownPhotos = _NO_PHOTOS,
    ) -> None:
        self.data, self.graph, self.class_names = data, graph, graph.classes
        self._ids = {frozenset([i]): i for i in range(len(self.class_names))}
        self.samples: list[Sample] = []
        self.unmasked, self.size_of = data.unmasked, dict(data.size_of)
        if self.unmasked and not data.task.has_masks:
            raise InputError(
                "Photos with only tags, or with no label, can teach a segmenter but no classifier."
            )
        self._amounts, self.photos = Counter[int](), Counter[int]()
        members = label_members(data, settings, graph)
        self.repeats: dict[Sample, int] = {}
        self._coarse_by_key: dict[bytes, Sample] = {}
        self._amounts_to_refine = Counter[int]()
        for name, repeats in _repeats(members, chosen).items():
            self._add(name, chosen[name], members[name], repeats)
        is_refined = data.task.has_masks and settings.teacher != "none" and settings.version >= 3
        self.coarse = list(self._coarse_by_key.values()) if is_refined else []
        self.to_infer = [*self.unmasked, *self.coarse]  # These get their masks from a teacher.
        self.mirror = self._find_mirror()
        self.swaps = None if self.mirror.unpaired else self._mirrored_ids()
        self.shown = np.array([self.photos[i] for i in range(len(self.class_names))])
        self.terms = {name: self._terms(name) for name in data.labelled}
        originals = [sample for samples in chosen.values() for sample in samples]
        self.trained_on = KnownPhotos(data.keys[sample] for sample in (*originals, *self.unmasked)) | earlier
        self._earlier = earlier
        if not any(self.scored(name, "val") for name in data.labelled):
            raise InputError("The model to start from was trained on every validation photo. Give new ones.")

    def scored(self, name: str, split: str) -> list[Sample]:
        """A set's photos in a split, without those that the model to start from was trained on."""
        samples = self.data.labelled[name].dataset.splits.get(split, ())
        return [sample for sample in samples if self.data.keys[sample] not in self._earlier]

    @property
    def label_sets(self) -> list[list[int]]:
        return [sorted(members) for members in self._ids][len(self.class_names) :]

    @property
    def counts(self) -> np.ndarray:
        return np.array([self._amounts[i] for i in range(len(self._ids))])

    def counts_with(self, inferred: Sequence[Sample]) -> np.ndarray:
        """`counts` as training meets them: mirrored, and with the teacher's masks for `to_infer`, if any."""
        counts = self.counts
        if inferred and self.coarse:  # The teacher's masks stand in for these.
            counts -= [self._amounts_to_refine[i] for i in range(len(counts))]
        for sample, mask in zip(inferred, in_parallel(lambda sample: sample.label(), inferred), strict=True):
            counts += self.repeats.get(sample, 1) * np.bincount(mask[mask >= 0], minlength=len(counts))
        # Mirroring shows each class of a pair as often as the other.
        return (counts + counts[list(self.swaps or range(len(counts)))]) / 2

    def mirrored(self, amounts: np.ndarray) -> np.ndarray:
        """Amounts for each class or id, with those of its mirror image added where that is another."""
        partners = np.array(self.swaps or range(len(amounts)))[: len(amounts)]
        return np.where(partners == np.arange(len(amounts)), amounts, amounts + amounts[partners])

    def _id(self, members: frozenset[int]) -> int:
        return self._ids.setdefault(members, len(self._ids)) if members else IGNORE

    def _add(self, name: str, samples: Sequence[Sample], members: np.ndarray, repeats: int) -> None:
        summary = self.data.labelled[name]
        ids = [self._id(frozenset(np.flatnonzero(row).tolist())) for row in members]
        table = np.array([*ids, IGNORE], np.int32)
        for sample in samples:
            reading = summary.readings[sample]
            self.photos.update({ids[label] for label in reading.classes})
            amounts = Counter[int]()
            for label, amount in zip(reading.classes, reading.counts, strict=True):
                amounts[ids[label]] += amount * repeats
            self._amounts.update(amounts)
            relabelled = sample if ids == list(range(len(ids))) else _relabelled(sample, table)
            self.samples.append(relabelled)
            self.repeats[relabelled] = repeats
            self.size_of[relabelled] = self.size_of[sample]
            has_sets = any(label >= len(self.class_names) for label in amounts)
            if has_sets and self.data.keys[sample] not in self._coarse_by_key:  # A photo gets one draft.
                self._coarse_by_key[self.data.keys[sample]] = relabelled
                self._amounts_to_refine.update(amounts)

    def _terms(self, name: str) -> Terms:
        summary = self.data.labelled[name]
        try:
            terms = Terms.between(summary.dataset.class_names, self.class_names, self.graph)
        except InputError as error:
            raise InputError(f"Cannot score the test split of {name}. {error}") from None
        if "val" in summary.splits and not summary.splits["val"].class_counts[terms.of_label[:-1] >= 0].any():
            raise InputError(
                f"The validation photos of {name} have only labels of groups, while its other labels are "
                "their kinds, so nothing can be scored. Give those photos as a set of their own."
            )
        return terms

    def _find_mirror(self) -> Mirror:
        """A set that gives its pairs settles its own classes. The others' pairs are found by name."""
        index, given, settled = NameIndex(self.class_names), [], set[int | None]()
        for summary in self.data.sets.values():
            if summary.dataset.mirror_pairs is not None:
                settled.update(map(index.find, summary.dataset.class_names))
                given += [tuple(map(index.find, pair)) for pair in summary.dataset.mirror_pairs]
        pairs = {frozenset(pair): pair for pair in given if None not in pair}.values()
        settled.update(*pairs)
        found = Mirror.find([name for i, name in enumerate(self.class_names) if i not in settled])
        named = [[self.class_names[i] for i in pair if i is not None] for pair in pairs]
        return replace(Mirror.find(self.class_names, [*named, *found.pairs]), unpaired=found.unpaired)

    def _mirrored_ids(self) -> tuple[int, ...]:
        order = self.mirror.order(self.class_names)
        for members in list(self._ids):  # The mirror image of a set may be one that no label names.
            self._id(frozenset(order[i] for i in members))
        return tuple(self._ids[frozenset(order[i] for i in members)] for members in self._ids)


def _repeats(members: Mapping[str, np.ndarray], chosen: Mapping[str, Sequence[Sample]]) -> dict[str, int]:
    """A small set that alone tells some classes apart is repeated, or a large one would drown it out."""
    exact = {name: rows[rows.sum(axis=1) == 1].any(axis=0) for name, rows in members.items()}
    largest, repeats = max(map(len, chosen.values())), {}
    for name in members:
        size = len(chosen[name])
        elsewhere = np.any([exact[other] & (len(chosen[other]) > size) for other in members], axis=0)
        is_needed = size > 0 and (exact[name] & ~elsewhere).any()
        repeats[name] = min(round(largest / size), _MOST_REPEATS) if is_needed else 1
    return repeats


def _relabelled(sample: Sample, table: np.ndarray) -> Sample:
    return replace(sample, label=lambda: np.asarray(table[sample.label()]))
