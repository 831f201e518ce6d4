"""Calls the user's Keras callbacks as `fit` would, and refuses those that a run cannot honour."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import keras
import numpy as np
from keras.callbacks import Callback, EarlyStopping, ModelCheckpoint

from sgr_keras.errors import InputError
from sgr_keras.training.settings import Settings

_OWN_SCHEDULE = "a run follows its own schedule. Set `learning_rate` and `warmup`, or use `model.fit`."
_CANNOT_WORK = {
    keras.callbacks.LearningRateScheduler: _OWN_SCHEDULE,
    keras.callbacks.ReduceLROnPlateau: _OWN_SCHEDULE,
    keras.callbacks.BackupAndRestore: "a run that has a folder already resumes from its own checkpoint.",
    keras.callbacks.SwapEMAWeights: "a run averages the weights itself. Set `average`.",
}
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


def check_callbacks(callbacks: Sequence[Callback], settings: Settings, score: str) -> None:
    """Refuses the callbacks that cannot work. `score` is the validation score's name in the logs."""
    if not isinstance(callbacks, Sequence) or not all(isinstance(each, Callback) for each in callbacks):
        raise InputError(f"`callbacks` must be a list of keras.callbacks.Callback; got {callbacks!r:.80}.")
    for callback in callbacks:
        for kind, reason in _CANNOT_WORK.items():
            if isinstance(callback, kind):
                raise _refusal(callback, reason)
        if _monitored(callback) == "val_loss":
            raise _refusal(callback, f"a run has no `val_loss`. Give it `monitor={score!r}`.")
        if isinstance(callback, ModelCheckpoint) and callback.save_freq != "epoch":
            raise _refusal(callback, "a model is fit to save only after an epoch. Use `save_freq='epoch'`.")
        restores = isinstance(callback, EarlyStopping) and callback.restore_best_weights
        if restores and (callback.monitor != score or settings.keep != "best"):
            raise _refusal(
                callback,
                "`keep` chooses a run's weights. "
                f"`restore_best_weights` needs `monitor={score!r}` and `keep: best`.",
            )


class Callbacks:
    """Epochs are numbered from 0, through all the phases."""

    def __init__(
        self, callbacks: Sequence[Callback], model: keras.Model, settings: Settings, score: str
    ) -> None:
        check_callbacks(callbacks, settings, score)
        self.callbacks, self.model, self.settings = callbacks, model, settings
        self.watch_batches = any(map(_watches_batches, callbacks))
        model.stop_training = False
        for callback in callbacks:
            callback.set_model(model)
            # Keras tells the direction from the compiled metrics, and these are not among them.
            if (monitored := _monitored(callback)) and callback.mode == "auto":
                if monitored == score:
                    callback.mode = "max"
                elif monitored.endswith("_loss"):
                    callback.mode = "min"

    def set_steps(self, steps_per_epoch: int | None) -> None:
        epochs = self.settings.planned_epochs
        for callback in self.callbacks:
            callback.set_params({"epochs": epochs, "steps": steps_per_epoch, "verbose": 0})

    def call(self, hook: str, *number: int, logs: Mapping[str, float] | None = None, rate: float) -> None:
        """`rate` is the learning rate that the callbacks find in `model.optimizer`."""
        shared = dict(logs or {})  # A callback may add to it, for those that follow.
        for callback in self.callbacks:
            if hook == "on_epoch_end" and (monitored := _monitored(callback)) and monitored not in shared:
                raise _refusal(callback, f"it monitors `{monitored}`, and the logs have {', '.join(shared)}.")
            with self._read_only_rate(callback, rate):
                getattr(callback, hook)(*number, shared)

    @contextmanager
    def _read_only_rate(self, callback: Callback, rate: float) -> Iterator[None]:
        # The model's optimizer is not the one that trains, so a rate set there would silently do nothing.
        optimizer = self.model.optimizer
        usual = optimizer.learning_rate.numpy()
        optimizer.learning_rate = rate
        try:
            yield
            if optimizer.learning_rate.numpy() != np.float32(rate):
                raise _refusal(callback, _OWN_SCHEDULE)
        finally:
            optimizer.learning_rate = usual


def _monitored(callback: Callback) -> str | None:
    chooses = isinstance(callback, ModelCheckpoint) and callback.save_best_only
    return callback.monitor if chooses or isinstance(callback, EarlyStopping) else None


def _watches_batches(callback: Callback) -> bool:
    """Such a callback needs the loss of each step, which means waiting for the device."""
    base = ModelCheckpoint if isinstance(callback, ModelCheckpoint) else Callback
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(base, hook) for hook in _BATCH_HOOKS
    )


def _refusal(callback: Callback, reason: str) -> InputError:
    return InputError(f"The callback {type(callback).__name__} cannot be used: {reason}")
