"""Takes a model through its phases, with validation, checkpoints and a clean stop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.aliases import Tensor
from sgr_keras.errors import InputError
from sgr_keras.models import SGRModel
from sgr_keras.tasks.scorer import SetScorers
from sgr_keras.training.callbacks import Callbacks
from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.devices import out_of_memory_explained, report_unseen_gpu
from sgr_keras.training.feeds import Feed
from sgr_keras.training.folder import CHECKPOINT, RunFolder
from sgr_keras.training.logs import Log, score_column
from sgr_keras.training.pace import Pace
from sgr_keras.training.settings import Finetune, Frozen, Phase, Settings
from sgr_keras.training.stepper import Stepper, check_fits, partly_frozen
from sgr_keras.training.strategy import Team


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

    def request(*_: object) -> None:
        requested.set()
        restore()

    for number in usual:
        signal.signal(number, request)
    try:
        yield requested
    finally:
        restore()


@dataclass
class _Stretch:
    """A phase that is under way."""

    name: str
    phase: Phase
    feed: Feed
    stepper: Stepper
    steps_per_epoch: int
    first_batches: tf.distribute.DistributedDataset  # The same at every step, for BatchNorm's statistics.


@dataclass
class Loop:
    """When `run` returns or raises `Interrupted`, the model holds the weights to keep."""

    model: SGRModel
    loss: keras.Loss
    settings: Settings
    team: Team
    folder: RunFolder | None  # Only the chief has one.
    log: Log
    checkpoint: Checkpoint
    new_scorer: Callable[[], SetScorers]
    callbacks: Sequence[keras.callbacks.Callback] = ()

    def __post_init__(self) -> None:
        self.progress, self.arrays = self.checkpoint.progress, self.checkpoint.arrays
        self._score = score_column(self.model.task)
        self._hooks = Callbacks(self.callbacks, self.model, self.settings, self._score)
        self._began = time.monotonic() - self.progress.seconds
        self._kept_scores: dict[str, np.ndarray] | None = None
        self._halted = False  # by a callback

    def run(self, open_feed: Callable[[Frozen | Finetune], Feed]) -> SetScorers:
        """Gives the validation scores of the kept weights."""
        if not self.log.quiet:
            report_unseen_gpu()
        # The workers wait for each other, so all must keep the same rhythm whichever have callbacks.
        self._has_callbacks = self.team.any(bool(self.callbacks))
        self._watches_batches = self.team.any(self._hooks.watch_batches)
        if "weights" in self.arrays:
            check_fits(self.model.weights, self.arrays["weights"])
            self.model.set_weights(self.arrays.pop("weights"))
        remaining = list(self.settings.phases())[self.progress.phases_done :]
        with out_of_memory_explained():
            feeds = [open_feed(phase) for _, phase in remaining]
            with self.log.files(self.progress.history), _stop_requests() as stop:
                self._run_phases(remaining, feeds, stop)
            if self._kept_scores is None:  # The kept weights date from before the run was resumed.
                return feeds[-1].answers.score(self.new_scorer(), "val")
        scorer = self.new_scorer()
        scorer.load_state(self._kept_scores)
        return scorer

    def load_kept_weights(self) -> bool:
        if "kept_weights" in self.arrays:
            self.model.set_weights(self.arrays["kept_weights"])
        return "kept_weights" in self.arrays

    def _run_phases(
        self, phases: list[tuple[str, Frozen | Finetune]], feeds: list[Feed], stop: threading.Event
    ) -> None:
        _, first = phases[0]
        self._hooks.set_steps(first.steps_per_epoch)
        self._hooks.call("on_train_begin", rate=first.learning_rate)
        for (name, phase), feed in zip(phases, feeds, strict=True):
            with partly_frozen(self.model.backbone, phase):
                self._run_phase(self._open_phase(name, phase, feed), stop)
            self.load_kept_weights()
            self.progress.phases_done += 1
            self.progress.step = 0
            if self._halted:
                self.log.say("Stopped early: a callback asked for it.")
                break
        if self.callbacks:
            self._hooks.call("on_train_end", logs=self._epoch_logs(), rate=0.0)
            self.load_kept_weights()

    def _open_phase(self, name: str, phase: Phase, feed: Feed) -> _Stretch:
        assert phase.epochs and phase.steps_per_epoch
        steps = phase.epochs * phase.steps_per_epoch
        stepper = Stepper(
            self.team.strategy, feed.network, self.model.backbone, self.loss, phase, steps, self.settings.xla
        )
        if "stepper" in self.arrays:
            stepper.restore(self.arrays.pop("stepper"))
        self._hooks.set_steps(phase.steps_per_epoch)
        first_batches = stepper.distribute(partial(feed.batches, 0))
        return _Stretch(name, phase, feed, stepper, phase.steps_per_epoch, first_batches)

    def _run_phase(self, now: _Stretch, stop: threading.Event) -> None:
        assert now.phase.epochs
        progress, steps = self.progress, now.phase.epochs * now.steps_per_epoch
        batches = iter(now.stepper.distribute(partial(now.feed.batches, progress.step)))
        pace = Pace(self.team, self.settings.checkpoint_seconds)
        with self.log.bar(now.name, steps, progress.step) as advance:
            self._call(now, "on_epoch_begin", len(progress.history))
            while True:
                before = progress.step
                stopping = self._train_a_while(now, batches, pace, stop)
                advance(progress.step - before)
                epoch_ended = progress.step % now.steps_per_epoch == 0 or self._halted
                if epoch_ended:
                    self._end_epoch(now)
                if progress.step == steps or self._halted:
                    return
                if epoch_ended and self._has_stalled(now):
                    self.log.say(f"Stopped early: {now.phase.patience} validations without a new best.")
                    return
                if pace.plan(epoch_ended) or stopping:
                    with pace.saving():
                        self._save_checkpoint(now)
                if stopping:
                    if self.settings.keep == "last" or not self.load_kept_weights():
                        now.stepper.settle(now.first_batches)
                    raise Interrupted
                if epoch_ended:
                    self._call(now, "on_epoch_begin", len(progress.history))

    def _train_a_while(
        self, now: _Stretch, batches: Iterator[Tensor], pace: Pace, stop: threading.Event
    ) -> bool:
        """Takes steps until it is time to look, at most to the epoch's end. Says whether to stop."""
        progress = self.progress
        first = progress.step % now.steps_per_epoch
        if self._watches_batches:
            self._call(now, "on_train_batch_begin", first)
        for _ in range(first, now.steps_per_epoch):
            is_time, asked = pace.begin_step(), stop.is_set()
            now.stepper(next(batches), asked)
            # Several workers learn of a vote only at the look that they have agreed on.
            if is_time or self._watches_batches or (asked and self.team.count == 1):
                break
        losses, stopping = now.stepper.read()
        pace.looked()
        for of_step in losses:
            if not math.isfinite(of_step["loss"]):
                raise self._diverged(now.name, f"The loss became {of_step['loss']}")
            progress.add_losses(of_step, starts_epoch=progress.step % now.steps_per_epoch == 0)
        if self._watches_batches:
            self._call(now, "on_train_batch_end", first, self._mean_losses(now))
            self._halted = self.team.any(self.model.stop_training)
        return stopping

    def _end_epoch(self, now: _Stretch) -> None:
        assert now.phase.validate_every
        epoch = math.ceil(self.progress.step / now.steps_per_epoch)
        # Callbacks need a score for every epoch: without one, ModelCheckpoint overwrites its best model.
        if not (epoch == now.phase.epochs or epoch % now.phase.validate_every == 0 or self._has_callbacks):
            self._log_epoch(now, score=None)
            return
        with now.stepper.settled(now.first_batches):
            self._log_epoch(now, self._validate(now))
            self._call(now, "on_epoch_end", len(self.progress.history) - 1, self._epoch_logs())
        if self._has_callbacks:
            self._halted = self.team.any(self.model.stop_training)

    def _validate(self, now: _Stretch) -> float:
        weights = self._finite_weights(now.name)
        scorer = now.feed.answers.score(self.new_scorer(), "val")
        score = scorer.headline
        if score >= max(self._scores(), default=0) or self.settings.keep == "last":
            self.progress.kept_epoch = len(self.progress.history) + 1
            self.arrays["kept_weights"], self._kept_scores = weights, scorer.state()
        return score

    def _log_epoch(self, now: _Stretch, score: float | None) -> None:
        progress = self.progress
        progress.seconds = time.monotonic() - self._began
        progress.history.append(
            {
                "epoch": len(progress.history) + 1,
                "phase": now.name,
                **self._mean_losses(now),
                self._score: score,
                "learning_rate": float(now.stepper.schedule(progress.step - 1)),
                "seconds": round(progress.seconds, 2),
            }
        )
        self.log.epoch(progress.history, self.settings.planned_epochs, self.model.task)

    def _mean_losses(self, now: _Stretch) -> dict[str, float]:
        steps = (self.progress.step - 1) % now.steps_per_epoch + 1
        return {name: total / steps for name, total in self.progress.epoch_losses.items()}

    def _epoch_logs(self) -> dict[str, float]:
        row = self.progress.history[-1]
        return {key: value for key, value in row.items() if key not in ("epoch", "phase", "seconds")}

    def _call(self, now: _Stretch, hook: str, number: int, logs: dict[str, float] | None = None) -> None:
        if self.callbacks:
            step = self.progress.step - 1 if hook.endswith("_end") else self.progress.step
            self._hooks.call(hook, number, logs=logs, rate=float(now.stepper.schedule(step)))

    def _scores(self, name: str | None = None) -> list[float]:
        """The validation scores so far, of one phase or of all."""
        rows = [row for row in self.progress.history if name in (None, row["phase"])]
        return [row[self._score] for row in rows if row[self._score] is not None]

    def _has_stalled(self, now: _Stretch) -> bool:
        scores, patience = self._scores(now.name), now.phase.patience
        return bool(patience and scores and len(scores[np.argmax(scores) + 1 :]) >= patience)

    def _save_checkpoint(self, now: _Stretch) -> None:
        weights = self._finite_weights(now.name)  # On every worker, so that all would stop.
        if self.folder is not None:
            self.progress.seconds = time.monotonic() - self._began
            arrays = self.arrays | {"weights": weights, "stepper": now.stepper.state()}
            Checkpoint(self.progress, arrays).save(self.folder / CHECKPOINT)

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
