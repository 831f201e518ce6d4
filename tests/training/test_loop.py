import csv
import json
import runpy
import signal
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import callbacks

from sgr_keras import InputError
from sgr_keras.training import Interrupted, pace
from sgr_keras.training.stepper import Stepper

LOOPS = runpy.run_path(str(Path(__file__).with_name("loops.py")))
make_loop, INPUTS = LOOPS["make_loop"], LOOPS["INPUTS"]


def finished(*args, **kwargs):
    loop, open_feed = make_loop(*args, **kwargs)
    loop.scorer = loop.run(open_feed)
    return loop


def interrupted(monkeypatch, step, *args, **kwargs):
    loop, open_feed = make_loop(*args, **kwargs)
    take_step, taken = Stepper.__call__, []

    def counted(*args):
        taken.append(take_step(*args))
        if len(taken) == step - 1:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Stepper, "__call__", counted)
        loop.run(open_feed)
    assert loop.progress.step == step
    return loop


def assert_statistics_fit(weights):
    kernel, bias, _, _, mean, variance, *_ = weights
    features = INPUTS.reshape(-1, 3) @ kernel + bias
    np.testing.assert_allclose(mean, features.mean(axis=0), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(variance, features.var(axis=0), rtol=1e-4)


def same(weights, others):
    return all(np.array_equal(a, b) for a, b in zip(weights, others, strict=True))


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def whole():
    return finished()


def test_validated_and_interrupted_models_have_the_statistics_of_their_weights(whole, monkeypatch):
    assert len(whole.feed.validated) == 3
    for weights in (*whole.feed.validated, interrupted(monkeypatch, 3).model.get_weights()):
        assert_statistics_fit(weights)


def test_validating_leaves_training_as_it_was(whole):
    once = finished(finetune={"validate_every": 5})
    assert len(once.feed.validated) == 1
    assert same(once.model.get_weights(), whole.model.get_weights())


def test_each_loss_is_logged_by_name(tmp_path, capfd):
    finished(tmp_path, quiet=False, finetune={"epochs": 1})
    (row,) = read_csv(tmp_path / "log.csv")
    assert list(row)[2:6] == ["loss", "large_loss", "small_loss", "val_accuracy"]
    loss = float(row["loss"])
    assert float(row["small_loss"]) == pytest.approx(loss / 4)
    assert f"loss {loss:.4f} (large {0.75 * loss:.4f}, small {loss / 4:.4f})" in capfd.readouterr().err
    assert b"small_loss" in next((tmp_path / "tensorboard").iterdir()).read_bytes()


def test_a_version_1_checkpoint_resumes(whole, tmp_path, monkeypatch):
    interrupted(monkeypatch, 10, tmp_path)
    entries = dict(np.load(tmp_path / "checkpoint.npz"))
    header = json.loads(entries["header"].tobytes())
    header["version"], progress = 1, header["progress"]
    progress["epoch_loss"] = progress.pop("epoch_losses")["loss"]
    for row in progress["history"]:
        del row["large_loss"], row["small_loss"]
    header["lengths"]["kept_scores"], entries["kept_scores.0"] = 1, np.eye(3, dtype=int)
    np.savez(
        tmp_path / "checkpoint.npz", **entries | {"header": np.frombuffer(json.dumps(header).encode(), "B")}
    )

    assert same(finished(tmp_path).model.get_weights(), whole.model.get_weights())
    rows = read_csv(tmp_path / "log.csv")
    assert [float(row["loss"]) for row in rows] == [row["loss"] for row in whole.progress.history]
    assert [bool(row["small_loss"]) for row in rows] == [False, False, False, True, True]


def test_weights_that_were_kept_before_a_resumption_are_scored_again(tmp_path, monkeypatch):
    kept = interrupted(monkeypatch, 10, tmp_path, finetune={"epochs": 4}).model.get_weights()
    loop = finished(tmp_path, finetune={"epochs": 4})
    assert loop.progress.kept_epoch == 2
    assert same(loop.model.get_weights(), kept) and same(loop.feed.validated[-1], kept)


def test_the_device_is_read_now_and_then_and_that_changes_no_loss(monkeypatch):
    read, reads = Stepper.read, []
    monkeypatch.setattr(Stepper, "read", lambda stepper: reads.append(1) or read(stepper))
    monkeypatch.setattr(pace, "SECONDS_BETWEEN_LOOKS", 60)
    phase = {"epochs": 1, "steps_per_epoch": 63}
    seldom = finished(finetune=phase, checkpoint_seconds=60)
    assert len(reads) == 6  # after 1, 2, 4, 8, 16 and 32 more steps
    always = finished(finetune=phase, checkpoint_seconds=0)
    assert len(reads) == 6 + 63
    assert seldom.progress.history[0]["loss"] == always.progress.history[0]["loss"]


def test_the_stock_callbacks(tmp_path):
    score, best = {"monitor": "val_accuracy"}, tmp_path / "best.weights.h5"
    loop = finished(
        callbacks=[
            callbacks.EarlyStopping(patience=2, restore_best_weights=True, **score),
            callbacks.ModelCheckpoint(best, save_best_only=True, save_weights_only=True, **score),
            callbacks.CSVLogger(tmp_path / "own.csv"),
        ]
    )
    assert (len(loop.progress.history), loop.progress.kept_epoch, loop.scorer.headline) == (4, 2, 0.8)
    assert [row["val_accuracy"] for row in read_csv(tmp_path / "own.csv")] == ["0.5", "0.8", "0.7", "0.6"]
    saved, _ = make_loop()
    saved.model.load_weights(best)
    assert same(saved.model.get_weights(), loop.model.get_weights())
    assert_statistics_fit(saved.model.get_weights())


def test_hooks_come_in_the_order_of_fit_and_stop_all_phases_within_an_epoch():
    calls, logs = [], {}

    def record(hook):
        def called(*arguments):
            calls.append((hook, *arguments[:-1]))
            logs[hook] = arguments[-1]
            recorder.model.stop_training |= calls[-3:-2] + calls[-1:] == [
                ("epoch_begin", 1),
                ("train_batch_end", 0),
            ]

        return called

    hooks = [f"{span}_{edge}" for span in ("train", "epoch", "train_batch") for edge in ("begin", "end")]
    recorder = callbacks.LambdaCallback(**{f"on_{hook}": record(hook) for hook in hooks})
    loop = finished(callbacks=[recorder], frozen={"epochs": 3, "steps_per_epoch": 2, "validate_every": 3})
    batches = [(f"train_batch_{edge}", batch) for batch in (0, 1) for edge in ("begin", "end")]
    epochs = [
        ("epoch_begin", 0),
        *batches,
        ("epoch_end", 0),
        ("epoch_begin", 1),
        *batches[:2],
        ("epoch_end", 1),
    ]
    assert calls == [("train_begin",), *epochs, ("train_end",)]
    assert logs["train_batch_end"]["loss"] == logs["train_end"]["loss"] == loop.progress.history[1]["loss"]
    assert (logs["epoch_end"]["val_accuracy"], recorder.params["epochs"]) == (0.8, 8)


class SetsTheRate(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        self.model.optimizer.learning_rate = 0.5


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (callbacks.ReduceLROnPlateau(), "its own schedule"),
        (callbacks.LearningRateScheduler(lambda epoch: 0.1), "its own schedule"),
        (SetsTheRate(), "SetsTheRate cannot be used: a run follows its own schedule"),
        (callbacks.EarlyStopping(), "monitor='val_accuracy'"),
        (callbacks.EarlyStopping("val_miou"), "the logs have loss, large_loss"),
        (callbacks.EarlyStopping("loss", restore_best_weights=True), "`keep` chooses"),
        (callbacks.ModelCheckpoint("never.keras", save_freq=2), "save_freq='epoch'"),
        (print, "a list of keras.callbacks.Callback"),
    ],
)
def test_a_callback_that_cannot_work_is_refused(callback, message):
    with pytest.raises(InputError, match=message):
        finished(callbacks=[callback])


def test_running_out_of_memory_becomes_advice():
    def exhausted(phase):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    with pytest.raises(InputError, match=r"out of memory.*--batch-size"):
        make_loop()[0].run(exhausted)
