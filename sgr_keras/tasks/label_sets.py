"""The label ids of a loss, each of which stands for a set of classes."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sgr_keras.errors import InputError

UNKNOWN = -2
"""The label of a pixel or photo that is known only to be one of the photo's tags."""

# A label weighs (its share of the labels + floor) ** -power. The floor caps the weight of the rarest.
_BALANCE_POWER, _BALANCE_FLOOR = 0.3, 3e-4


class LabelSets:
    """Ids below `class_count` are the classes themselves, and id `class_count + k` stands for `sets[k]`.

    Args:
        counts: how often each label occurs, or only each class. Rare ones then weigh more.
        groups: for each class, the number of its group.
    """

    def __init__(
        self,
        class_count: int,
        sets: Sequence[Sequence[int]] | None = None,
        counts: Sequence[float] | None = None,
        groups: Sequence[int] | None = None,
    ) -> None:
        sets = sets or []
        self.class_count, self.label_count = class_count, class_count + len(sets)
        for argument, entries, also in (("class_counts", counts, self.label_count), ("groups", groups, None)):
            if entries is not None and len(entries) not in (class_count, also):
                with_sets = f" and {len(sets)} label sets" if sets and also else ""
                raise InputError(
                    f"`{argument}` has {len(entries)} entries for {class_count} classes{with_sets}."
                )
        self.counts, self.groups = counts, groups
        self.sets = np.zeros((len(sets), class_count), bool)
        for row, classes in zip(self.sets, sets, strict=True):
            if not classes or min(classes) < 0 or max(classes) >= class_count:
                raise InputError(
                    f"Each of `label_sets` needs class ids from 0 to {class_count - 1}; got {list(classes)}."
                )
            row[list(classes)] = True

    @property
    def has_sets(self) -> bool:
        return self.label_count > self.class_count

    @property
    def members(self) -> sparse.csr_array:
        """Labels × classes: 1 where the label holds the class."""
        parts = [sparse.eye_array(self.class_count), sparse.csr_array(self.sets)]
        return sparse.csr_array(sparse.vstack(parts), dtype="float32")

    def weights(self) -> np.ndarray:
        """The weight of each label, and last that of an average pixel."""
        counts = np.array(self.counts or [1.0] * self.label_count)
        shares = counts / max(counts.sum(), 1)
        weights = (shares + _BALANCE_FLOOR) ** -_BALANCE_POWER
        average = np.average(weights, weights=shares if shares.any() else None)
        if len(counts) < self.label_count:  # A set that was not counted is as common as its classes together.
            of_sets = self.members[self.class_count :] @ shares
            weights = np.append(weights, (of_sets + _BALANCE_FLOOR) ** -_BALANCE_POWER)
        return np.append(weights, average).astype("float32")

    def relations(self, concepts: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two tables of labels × concepts, given classes × concepts.

        The first has 1 where all of a label's classes are the concept's. The second has 1 where only some
        are, so that the label says nothing about the concept.
        """
        members = self.members
        shared = sparse.coo_array(members @ concepts)
        rows, columns = shared.coords
        whole = shared.data == members.sum(axis=1)[rows]
        inside, straddling = (
            sparse.csr_array((np.ones(kept.sum()), (rows[kept], columns[kept])), shared.shape)
            for kept in (whole, ~whole)
        )
        return inside, straddling
