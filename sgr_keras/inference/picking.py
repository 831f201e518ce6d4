"""Which photos are most worth a mask."""

from collections.abc import Sequence

import numpy as np

from sgr_keras.tasks.base import Finding

_SPECK = 0.002  # A class with less of the photo than this is more likely noise, and counts for less.
_LEAST_DOUBT = 0.1  # A mask of a rare class is worth having, however sure the model is.


def pick(findings: Sequence[Sequence[Finding]], shown: Sequence[int] | None, count: int) -> list[int]:
    """Chooses photos whose classes the model is unsure of and has seen in few masks.

    Each choice counts as a new mask of its classes, so the next ones favour other classes.

    Args:
        findings: Each photo's `Prediction.findings`.
        shown: For each class, how many masks showed it, if that is known.
        count: How many photos to choose.

    Returns:
        Places in `findings`, the best first.

    >>> sure, unsure = Finding(0, 0.95, 1.0), Finding(0, 0.4, 1.0)
    >>> pick([[sure], [unsure]], [5], 1)
    [1]
    """
    rows = [(photo, f.id, f.probability, f.share) for photo, found in enumerate(findings) for f in found]
    if not rows:
        return []
    photos, ids, probabilities, shares = map(np.array, zip(*rows, strict=True))
    presence = np.minimum(shares / _SPECK, 1)
    worth = presence * (1 - probabilities + _LEAST_DOUBT)
    masks = np.zeros(ids.max() + 1) if shown is None else np.array(shown, float)
    picked: list[int] = []
    for _ in range(min(count, len(findings))):
        totals = np.bincount(photos, worth / (1 + masks[ids]), len(findings))
        totals[picked] = -1
        picked.append(int(totals.argmax()))
        own = photos == picked[-1]
        masks[ids[own]] += presence[own]
    return picked
