"""What each class will be learned from, in words, with warnings where that is too little."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from sgr_keras.graph.names import is_background, meant_by, name_key
from sgr_keras.graph.placing import suggest_place
from sgr_keras.lists import counted, listed
from sgr_keras.tasks.labels import classes_below
from sgr_keras.training.joining import tag_names
from sgr_keras.training.lessons import Lessons

_CLASSES_TOLD_ONE_BY_ONE = 100
_MOST_WARNINGS = 5


class Sources:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons, self.class_names = lessons, lessons.class_names
        self._shown_or_mirrored = lessons.mirrored(lessons.shown)

    def lines(self) -> list[str]:
        """Lines that say what each class will be learned from."""
        count, unit = len(self.class_names), "mask" if self.lessons.data.task.has_masks else "photo"
        coarse, tagged = self._coarse_labels(), self._tagged
        mirrored = self._shown_or_mirrored - self.lessons.shown
        if not (self.lessons.label_sets or tagged.any() or mirrored.any()):
            return [f"Each class is learned from its own {unit}s: {_span(self.lessons.shown)} of them."]
        kinds = {
            unit: self.lessons.shown,
            f"mirrored {unit}": mirrored,
            "coarse label": coarse,
            "tagged photo": tagged,
        }
        lines = ["Each class is learned from:"]
        if count <= _CLASSES_TOLD_ONE_BY_ONE:
            for i, name in enumerate(self.class_names):
                parts = [counted(int(amounts[i]), kind) for kind, amounts in kinds.items() if amounts[i]]
                otherwise = "what the other labels leave" if is_background(name) else "nothing"
                lines.append(f"  {name}: {', '.join(parts) or otherwise}")
            return lines
        alike = defaultdict(list)
        for i, name in enumerate(self.class_names):
            alike[", ".join(f"{kind}s" for kind, amounts in kinds.items() if amounts[i])].append(name)
        return lines + [f"  {source or 'nothing'}: {listed(names)}" for source, names in alike.items()]

    def _coarse_labels(self) -> np.ndarray:
        """For each class, the labels of groups that cover it: one for each photo that has one."""
        coarse = np.zeros(len(self.class_names), int)
        for label, members in enumerate(self.lessons.label_sets, len(coarse)):
            if not any(is_background(self.class_names[i]) for i in members):
                coarse[members] += self.lessons.photos[label]
        return coarse

    @cached_property
    def _tagged(self) -> np.ndarray:
        """For each class, the photos with a tag that covers it."""
        tags = tag_names(self.lessons.data)
        below = dict(zip(tags, classes_below(self.lessons.graph, self.class_names, tags), strict=True))
        photos = (
            np.any([below[tag] for tag in sample.tags], axis=0)
            for sample in self.lessons.unmasked
            if sample.tags
        )
        return sum(photos, np.zeros(len(self.class_names), int))

    @property
    def from_tags_alone(self) -> list[str]:
        """The classes that are tagged, and that no mask shows even in a mirror."""
        return self._objects((self._tagged > 0) & (self._shown_or_mirrored == 0))

    def _objects(self, is_chosen: np.ndarray) -> list[str]:
        """The names of the chosen classes, other than the background."""
        return [name for name in np.compress(is_chosen, self.class_names).tolist() if not is_background(name)]

    def misspelt(self) -> list[str]:
        """A warning for each class that only tags name, if another's name is nearly the same."""
        labels = {
            name_key(name) for s in self.lessons.data.teaching.values() for name in s.dataset.class_names
        }
        uses = dict(zip(self.class_names, self._tagged.tolist(), strict=True))
        warnings = []
        only_tags = [name for name in self.from_tags_alone if name_key(name) not in labels]
        for name in sorted(only_tags, key=uses.__getitem__)[:_CLASSES_TOLD_ONE_BY_ONE]:
            likelier = [o for o in uses if name_key(o) in labels or uses[o] > uses[name]]
            if meant := meant_by(name, likelier):
                warnings.append(f"The tag {name!r} becomes a class of its own. Did you mean {meant!r}?")
        return warnings

    def placeless(self) -> list[str]:
        """A warning for each class that has only tags, and no relative whose masks could guide it."""
        names, graph, parents = self.from_tags_alone, self.lessons.graph, self.lessons.graph.parents
        if not names:
            return []
        guides = self._objects((self._shown_or_mirrored > 0) | (self._coarse_labels() > 0))
        ancestry = graph.ancestry()
        above = ancestry[graph.indices(guides)]
        # A root over everything relates only the classes that are right below it.
        kin = np.asarray(above.any(axis=0) & ~above.all(axis=0))
        kin[graph.indices([*guides, *(parent for name in guides for parent in parents.get(name, ()))])] = True
        lost = [name for name in names if not (ancestry[graph.index(name)] & kin).any()]
        warnings = []
        for name in lost[:_MOST_WARNINGS]:
            place = suggest_place(name, graph)
            hint = f"under {place!r}, perhaps" if place else "beside the class that it looks most like"
            warnings.append(
                f"No mask shows {name!r}, and the hierarchy gives it no relative with masks, so it will "
                f"be learned poorly. Place it {hint}, in a graph given with --graph."
            )
        if lost[_MOST_WARNINGS:]:
            warnings.append(f"The same holds for {listed(lost[_MOST_WARNINGS:])}.")
        return warnings


def _span(amounts: np.ndarray) -> str:
    fewest, most = int(amounts.min()), int(amounts.max())
    return f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
