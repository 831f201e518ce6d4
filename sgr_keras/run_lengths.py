"""Masks are long runs of one id, so working on the runs is several times quicker than on the pixels."""

import numpy as np


def equal_runs(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal values starts, and how long it is. `flat` has one axis and is not empty."""
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return starts, np.diff(starts, append=flat.size)
