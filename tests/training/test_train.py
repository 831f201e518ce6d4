import errno
import json
import signal
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras import InputError
from sgr_keras.data.feature_store import FeatureStore
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.inference import evaluate, load_predictor
from sgr_keras.training import Diverged, Interrupted, prepare, train
from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.feeds import Answers
from sgr_keras.training.run import Run
from sgr_keras.training.stepper import Stepper
from sgr_keras.training.strategy import Team
from sgr_keras.training.trainer import plan_run

PLAIN = {"variant": "none", "weights": "none", "finetune": {"epochs": 3, "average": 0.8}}


@pytest.fixture
def quick(tiny):
    """Trains without SGR, which is quicker to trace, for the tests of everything around the model."""

    def run(out=None, data=None, overwrite=False, **changes):
        settings, backbone = tiny.settings(**PLAIN).updated(changes), tiny.backbone(dropout=0.2)
        options = {"graph": tiny.graph(), "backbone": backbone, "overwrite": overwrite, "quiet": True}
        return train(data or tiny.dataset(), settings, out, **options)

    return run


def before_step(monkeypatch, number, action):
    """Lets `action` change the batch of one step."""
    step, batches = Stepper.__call__, []

    def watched(self, batch, stop=False):
        batches.append(batch)
        return step(self, action(batch) or batch if len(batches) == number else batch, stop)

    monkeypatch.setattr(Stepper, "__call__", watched)
    return batches


def stored(run):
    return Checkpoint.from_bytes((run / "checkpoint.npz").read_bytes())


def same_weights(one, other):
    return all(np.array_equal(a, b) for a, b in zip(one.get_weights(), other.get_weights(), strict=True))


def test_the_frozen_phase_learns_shares_its_features_and_scores_as_evaluate_does(tiny, tmp_path, monkeypatch):
    dataset = sgr.data.from_arrays(*tiny.scenes(20), tiny.CLASSES)
    data, settings = prepare(dataset), tiny.settings(epochs=12, size=(24, 32))
    result = train(data, settings, tmp_path, backbone=tiny.backbone(), quiet=True)
    assert result.metrics["miou"] > 0.6
    assert same_weights(result.model.backbone, tiny.backbone())
    assert evaluate(load_predictor(tmp_path), dataset).items() >= result.metrics.items()
    assert json.loads((tmp_path / "split.json").read_text())["val"] == list(data.dataset.held_out)
    assert sgr.KnowledgeGraph.load(tmp_path / "graph.json").classes == tiny.CLASSES
    assert sgr.training.Settings.load(tmp_path / "settings.yaml").frozen == result.settings.frozen
    assert not (tmp_path / "checkpoint.npz").exists()

    (events,) = (tmp_path / "tensorboard").iterdir()
    records = (
        tf.compat.v1.Event.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(events))
    )
    logged = [tf.make_ndarray(v.tensor) for event in records for v in event.summary.value if v.tag == "loss"]
    np.testing.assert_allclose(logged, [row["loss"] for row in result.history], rtol=1e-6)

    monkeypatch.setattr(FeatureStore, "_inputs", lambda *_: pytest.fail("Features were computed again."))
    train(data, settings.updated(variant="none", seed=1, epochs=1), backbone=tiny.backbone(), quiet=True)


def test_classification_from_tf_data_in_mixed_precision(tiny):
    labels = np.arange(30) % 3
    images = np.random.default_rng(0).integers(50, size=(30, 16, 24, 3)) + 200 * np.eye(3)[labels, None, None]
    dataset = sgr.data.from_tf_dataset(
        tf.data.Dataset.from_tensor_slices((images, labels)).batch(7), tiny.CLASSES
    )
    settings = tiny.settings(epochs=20, precision="mixed_bfloat16", train_images=5)
    result = train(dataset, settings, graph=tiny.graph(), backbone=tiny.backbone(), quiet=True)
    assert result.metrics["accuracy"] == 1
    assert result.settings.frozen.steps_per_epoch == 4
    assert {layer.compute_dtype for layer in result.model.head.layers} == {"float32"}


def test_limiting_the_photos_is_seeded_and_by_class():
    labels = np.array([0] * 20 + [1] * 20 + [2] * 3)
    data = prepare(
        sgr.data.from_arrays(np.random.default_rng(0).integers(256, size=(43, 8, 8, 3)), labels, list("abc"))
    )
    (chosen,) = data.training_samples(4, seed=1).values()
    assert np.bincount([sample.label() for sample in chosen]).tolist() == [4, 4, 2]
    assert {"set 1": chosen} == data.training_samples(4, seed=1) != data.training_samples(4, seed=2)
    assert not set(chosen) & set(data.dataset.splits["val"])


def test_ctrl_c_leaves_a_model_and_the_run_resumes_exactly(quick, tiny, tmp_path, monkeypatch):
    quick = partial(quick, keep="best")
    whole, usual = quick(), signal.getsignal(signal.SIGINT)
    steps = before_step(monkeypatch, 4, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted, match=r"model so far is in .*model\.keras"):
        quick(tmp_path)
    assert stored(tmp_path).progress.step == 5
    assert signal.getsignal(signal.SIGINT) is usual
    assert evaluate(load_predictor(tmp_path), tiny.dataset())["miou"] == whole.history[0]["val_miou"]

    with pytest.raises(InputError, match="seed: was 0, now 1"):
        quick(tmp_path, seed=1)
    with pytest.raises(InputError, match="digest of photos and labels: was"):
        quick(tmp_path, tiny.dataset(seed=1))

    resumed = quick(tmp_path)
    assert len(steps) == 9
    assert same_weights(resumed.model, whole.model)
    assert [row["loss"] for row in resumed.history] == [row["loss"] for row in whole.history]

    finished = (tmp_path / "model.keras").read_bytes()
    with pytest.raises(InputError, match="finished run"):
        quick(tmp_path)
    before_step(monkeypatch, 1, lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Interrupted, match=r"interrupted\.keras"):
        quick(tmp_path, overwrite=True, seed=1)
    assert (tmp_path / "model.keras").read_bytes() == finished


def test_a_nan_loss_keeps_the_last_good_checkpoint_and_model(quick, tmp_path, monkeypatch):
    before_step(monkeypatch, 5, lambda batch: (batch[0] * np.nan, batch[1]))
    with pytest.raises(Diverged, match=r"in epoch 2.*finetune\.learning_rate"):
        quick(tmp_path, checkpoint_seconds=0)
    assert stored(tmp_path).progress.step == 4
    saved = [
        *stored(tmp_path).arrays["weights"],
        *sgr.models.load_model(tmp_path / "model.keras").get_weights(),
    ]
    assert all(np.isfinite(weight).all() for weight in saved)


def test_a_full_disk_keeps_the_last_checkpoint(quick, tmp_path, monkeypatch):
    def run_out_of_space(path, **_):
        path.write_bytes(b"PK half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    before_step(monkeypatch, 3, lambda _: monkeypatch.setattr(np, "savez", run_out_of_space))
    with pytest.raises(InputError, match=r"No space left on device.*same command resumes"):
        quick(tmp_path, checkpoint_seconds=0)
    assert stored(tmp_path).progress.step == 2
    assert not list(tmp_path.glob(".partial-*"))
    with pytest.raises(InputError, match="cannot be read"):
        Checkpoint.from_bytes((tmp_path / "checkpoint.npz").read_bytes()[:-100])


def test_early_stopping_returns_the_best_weights_and_reads_no_test_photo(quick, tiny, monkeypatch):
    def unreadable():
        raise AssertionError("The test split was read.")

    data = prepare(tiny.dataset())
    test = [replace(sample, label=unreadable) for sample in data.dataset.splits["val"]]
    data.summary.dataset = replace(data.dataset, splits={**data.dataset.splits, "test": test})
    weights, right = [], iter([5, 8, 7, 8, 9])

    def scripted(self, scorers, split):
        (scorer,) = scorers.by_name.values()
        weights.append(self.network.get_weights())
        scorer.confusion.update(np.zeros(10, int), (np.arange(10) >= next(right)).astype(int))
        scorer.images = 1
        return scorers

    monkeypatch.setattr(Answers, "score", scripted)
    result = quick(data=data, finetune={"epochs": 9, "validate_every": 1, "patience": 1})
    assert (len(result.history), result.kept_epoch, result.metrics["pixel_accuracy"]) == (3, 2, 0.8)
    assert all(map(np.array_equal, result.model.get_weights(), weights[1]))


def test_init_starts_a_new_label_set_from_a_run(tiny, tmp_path, capfd):
    source = sgr.models.build_segmenter(tiny.graph(), backbone=tiny.backbone(), width=8)
    source.backbone.set_weights([weight + 0.01 for weight in source.backbone.get_weights()])
    source.save(tmp_path / "model.keras")
    (tmp_path / "settings.yaml").write_text("width: 8")
    images, masks = tiny.scenes(6)
    dataset = sgr.data.from_arrays(images, np.where(masks == 2, 255, masks), ["car", "sky"])
    result = train(dataset, sgr.training.Settings(init=str(tmp_path), epochs=1), backbone=tiny.backbone())
    assert same_weights(result.model.backbone, source.backbone)
    assert (result.settings.width, result.model.graph.parents["car"]) == (8, ("thing",))
    assert "4 of 4 nodes matched" in capfd.readouterr().err


def test_bad_arguments_are_refused_before_anything_is_written(quick, tiny, tmp_path):
    with pytest.raises(InputError, match="from_tf_dataset"):
        train(tf.data.Dataset.range(3))
    with pytest.raises(InputError, match="`sgr_layers` does not apply"):
        quick(tmp_path, sgr_layers=2)
    with pytest.raises(InputError, match=r"'cars'.*'car'"):
        quick(tmp_path, sgr.data.from_arrays(*tiny.scenes(4), ["sky", "road", "cars"]))
    assert not list(tmp_path.glob("[!.]*"))


def test_a_last_run_can_train_on_the_validation_photos(quick, tiny, monkeypatch):
    with pytest.raises(InputError, match="keep: last"):
        quick(train_on_validation=True)
    images, masks = tiny.scenes(12)
    only_in_validation = np.full_like(masks[:4], 2)
    data = sgr.data.from_arrays(
        images, masks % 2, tiny.CLASSES, validation=(tiny.scenes(4, 1)[0], only_in_validation)
    )
    batches = before_step(monkeypatch, 0, None)
    quick(data=data, train_on_validation=True, keep="last")
    assert len(batches) == 3 * 4
    assert any((np.asarray(labels) == 2).any() for _, labels in batches)


def test_validation_leaves_out_what_the_model_to_start_from_was_trained_on(tiny, tmp_path):
    dataset = tiny.dataset()
    source = sgr.models.build_segmenter(tiny.graph(), backbone=tiny.backbone(), width=8)

    def planned(count, *more):
        source.trained_on = KnownPhotos(sample.key() for sample in dataset.splits["val"][:count]).to_text()
        source.save(tmp_path / "model.keras")
        settings = tiny.settings(init=str(tmp_path / "model.keras"))
        return plan_run(prepare([dataset, *more]), settings, Team(sgr.training.default_strategy()))

    lessons = planned(3).lessons
    assert [s.name for s in lessons.scored("set 1", "val")] == [s.name for s in dataset.splits["val"][3:]]
    assert len(lessons.trained_on) == 12 + 3
    with pytest.raises(InputError, match="every validation photo"):
        planned(5)
    new = sgr.data.from_arrays(*tiny.scenes(4, 1), tiny.CLASSES, validation=tiny.scenes(2, 2))
    assert list(planned(5, new).new_scorers().by_name) == ["set 2"]


@pytest.mark.parametrize(
    ("photos", "changes", "kept"),
    [(9, {}, "last"), (10, {}, "best"), (9, {"keep": "best"}, "best"), (9, {"version": 2}, "best")],
)
def test_a_handful_of_validation_photos_does_not_choose_the_epoch(tiny, monkeypatch, photos, changes, kept):
    monkeypatch.setattr(Run, "begin", lambda run: None)
    monkeypatch.setattr(Run, "train", lambda run, *_: run.settings)
    data = sgr.data.from_arrays(*tiny.scenes(4), tiny.CLASSES, validation=tiny.scenes(photos, 1))
    assert train(data, tiny.settings(**changes), graph=tiny.graph(), quiet=True).keep == kept
