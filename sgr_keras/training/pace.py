"""When to wait for the device, and when to write a checkpoint. The chief's clock decides for all workers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sgr_keras.training.strategy import Team

SECONDS_BETWEEN_LOOKS = 0.5
# An epoch ends with a checkpoint only if that keeps saving to about this share of the time.
CHECKPOINT_SHARE = 0.01


class Pace:
    """Counts the steps between two looks at the losses and at the requests to stop."""

    def __init__(self, team: Team, checkpoint_seconds: float) -> None:
        self.team, self.checkpoint_seconds = team, checkpoint_seconds
        self._stride, self._steps, self._seconds = 1, 0, 0.0
        self._looked_at = self._saved_at = time.monotonic()
        self._time_to_save = 0.0

    def begin_step(self) -> bool:
        """Counts a step, and says whether to look after it."""
        if not self._steps:
            self._looked_at = time.monotonic()
        self._steps += 1
        return self._steps >= self._stride

    def looked(self) -> None:
        """The device has finished the steps, so their time is known."""
        self._seconds = time.monotonic() - self._looked_at

    def plan(self, epoch_ended: bool) -> bool:
        """Agrees on the next look, and says whether a checkpoint is due now."""
        wanted = min(SECONDS_BETWEEN_LOOKS, self.checkpoint_seconds)
        affordable = int(wanted * self._steps / max(self._seconds, 1e-6))
        stride = max(1, min(affordable, 2 * self._stride))  # A few quick steps may only have been prefetched.
        waited = time.monotonic() - self._saved_at
        is_cheap = self._time_to_save <= CHECKPOINT_SHARE * waited
        due = waited >= self.checkpoint_seconds or (epoch_ended and is_cheap)
        stride, due = self.team.add_up(np.array([stride, due] if self.team.is_chief else [0, 0]))
        self._stride, self._steps = int(stride), 0
        return bool(due)

    @contextmanager
    def saving(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._saved_at = time.monotonic()
        self._time_to_save = self._saved_at - began
