"""Takes a model through its phases, with validation, checkpoints and a clean stop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.inference import Scorer
from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.feeds import Feed
from sgr_keras.training.folder import CHECKPOINT, RunFolder
from sgr_keras.training.logs import HEADLINES, Log
from sgr_keras.training.settings import Phase, Settings
from sgr_keras.training.stepper import Stepper, check_fits, partly_frozen
from sgr_keras.training.strategy import Team

# An epoch ends with a checkpoint only if that keeps saving to about this share of the time.
CHECKPOINT_SHARE = 0.01


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped the run after a whole step. The message says what was saved."""


class Diverged(InputError):
    """The loss or the weights stopped being finite."""


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event. A second one has its usual effect."""
    requested = threading.Event()
    main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def request(*_: Any) -> None:
        requested.set()
        restore()

    for number in usual:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        restore()


@dataclass
class Loop:
    """When `run` returns or raises `Interrupted`, the model holds the weights to keep."""

    model: Any
    loss: keras.Loss
    settings: Settings
    team: Team
    folder: RunFolder | None  # Only the chief has one.
    log: Log
    checkpoint: Checkpoint
    new_scorer: Callable[[], Scorer]

    def __post_init__(self) -> None:
        self.progress, self.arrays = self.checkpoint.progress, self.checkpoint.arrays
        self._began = time.monotonic() - self.progress.seconds
        self._saved_at, self._time_to_save = time.monotonic(), 0.0

    def run(self, open_feed: Callable[[Phase], Feed]) -> Scorer:
        """Gives the validation scores of the kept weights."""
        if "weights" in self.arrays:
            check_fits(self.model.weights, self.arrays["weights"])
            self.model.set_weights(self.arrays.pop("weights"))
        remaining = list(self.settings.phases())[self.progress.phases_done :]
        feeds = [open_feed(phase) for _, phase in remaining]
        with self.log.files(self.progress.history), _stop_requests() as stop:
            for (name, phase), feed in zip(remaining, feeds, strict=True):
                with partly_frozen(self.model.backbone, phase):
                    self._run_phase(name, phase, feed, stop)
                self.load_kept_weights()
                self.progress.phases_done += 1
                self.progress.step = 0
        scorer = self.new_scorer()
        scorer.load_state(dict(zip(scorer.state(), self.arrays["kept_scores"], strict=True)))
        return scorer

    def load_kept_weights(self) -> bool:
        if "kept_weights" in self.arrays:
            self.model.set_weights(self.arrays["kept_weights"])
        return "kept_weights" in self.arrays

    def _run_phase(self, name: str, phase: Phase, feed: Feed, stop: threading.Event) -> None:
        assert phase.epochs and phase.steps_per_epoch
        progress, steps = self.progress, phase.epochs * phase.steps_per_epoch
        stepper = Stepper(
            self.team.strategy, feed.network, self.model.backbone, self.loss, phase, steps, self.settings.xla
        )
        if "stepper" in self.arrays:
            stepper.restore(self.arrays.pop("stepper"))
        batches = stepper.distribute(partial(feed.batches, progress.step))
        with self.log.bar(name, steps, progress.step) as advance:
            while True:
                loss, stopping = stepper(next(batches), stop.is_set())
                if not math.isfinite(loss):
                    raise self._diverged(name, f"The loss became {loss}")
                progress.step += 1
                progress.epoch_loss += loss
                advance(1)
                epoch_ended = progress.step % phase.steps_per_epoch == 0
                if epoch_ended:
                    self._end_epoch(name, phase, feed, stepper)
                if progress.step == steps or (epoch_ended and self._has_stalled(name, phase)):
                    break
                if stopping or self._checkpoint_is_due(epoch_ended):
                    self._save_checkpoint(name, stepper)
                if stopping:
                    if self.settings.keep == "last" or not self.load_kept_weights():
                        stepper.average.swap()
                    raise Interrupted
        if progress.step < steps:
            self.log.say(f"Stopped early: {phase.patience} validations without a new best.")

    def _end_epoch(self, name: str, phase: Phase, feed: Feed, stepper: Stepper) -> None:
        assert phase.steps_per_epoch and phase.validate_every
        progress, score = self.progress, None
        epoch = progress.step // phase.steps_per_epoch
        if epoch == phase.epochs or epoch % phase.validate_every == 0:
            with stepper.averaged():
                weights = self._finite_weights(name)
                scorer = feed.validate(self.new_scorer())
            score = scorer.headline
            if score >= max(self._scores(), default=0) or self.settings.keep == "last":
                progress.kept_epoch = len(progress.history) + 1
                self.arrays.update(kept_weights=weights, kept_scores=list(scorer.state().values()))
        progress.seconds = time.monotonic() - self._began
        progress.history.append(
            {
                "epoch": len(progress.history) + 1,
                "phase": name,
                "loss": progress.epoch_loss / phase.steps_per_epoch,
                HEADLINES[self.model.task][0]: score,
                "learning_rate": float(stepper.schedule(progress.step - 1)),
                "seconds": round(progress.seconds, 2),
            }
        )
        progress.epoch_loss = 0.0
        self.log.epoch(progress.history, sum(each.epochs for _, each in self.settings.phases()))

    def _scores(self, name: str | None = None) -> list[float]:
        """The validation scores so far, of one phase or of all."""
        key, _ = HEADLINES[self.model.task]
        rows = self.progress.history
        return [row[key] for row in rows if row[key] is not None and name in (None, row["phase"])]

    def _has_stalled(self, name: str, phase: Phase) -> bool:
        scores = self._scores(name)
        return bool(phase.patience and scores and len(scores[np.argmax(scores) + 1 :]) >= phase.patience)

    def _checkpoint_is_due(self, epoch_ended: bool) -> bool:
        waited = time.monotonic() - self._saved_at
        is_cheap = self._time_to_save <= CHECKPOINT_SHARE * waited
        return waited >= self.settings.checkpoint_seconds or (epoch_ended and is_cheap)

    def _save_checkpoint(self, name: str, stepper: Stepper) -> None:
        if self.folder is None:
            return
        began = time.monotonic()
        self.progress.seconds = began - self._began
        arrays = self.arrays | {"weights": self._finite_weights(name), "stepper": stepper.state()}
        Checkpoint(self.progress, arrays).save(self.folder / CHECKPOINT)
        self._saved_at = time.monotonic()
        self._time_to_save = self._saved_at - began

    def _finite_weights(self, name: str) -> list[np.ndarray]:
        weights = self.model.get_weights()
        if not all(np.isfinite(weight).all() for weight in weights):
            raise self._diverged(name, "The weights became NaN or infinite")
        return weights

    def _diverged(self, name: str, what: str) -> Diverged:
        return Diverged(
            f"{what} in epoch {len(self.progress.history) + 1}, so training stopped. "
            f"Try a lower `{name}.learning_rate`, in another folder or with --overwrite."
        )
