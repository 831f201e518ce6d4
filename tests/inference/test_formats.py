"""Real models, in every format, through the commands."""

import json
import subprocess
import sys

import keras
import numpy as np
import pytest
from PIL import Image

import sgr_keras as sgr
from sgr_keras.export import export_savedmodel, export_tflite
from sgr_keras.inference import load_predictor

SIZE = (32, 48)


def tiny_backbone():
    photo = keras.Input((None, None, 3))
    fine = keras.layers.Conv2D(8, 4, 4, activation="relu")(keras.layers.Rescaling(1 / 8, -16)(photo))
    return keras.Model(photo, [fine, keras.layers.Conv2D(8, 2, 2, activation="relu")(fine)])


NO_RECORD = "The model does not record which photos it trained on, so none could be left out.\n"


@pytest.fixture(scope="module")
def saved(graph, tmp_path_factory):
    """A segmenter's files, its data, and the confusion matrix that plain Keras gives on it."""
    keras.utils.set_random_seed(0)
    folder, rng = tmp_path_factory.mktemp("formats"), np.random.default_rng(0)
    model = sgr.models.build_segmenter(graph, backbone=tiny_backbone(), width=8, node_dim=8, input_size=SIZE)
    (folder / "run").mkdir()
    model.save(folder / "run" / "model.keras")
    export_tflite(model, folder / "model.tflite")
    export_savedmodel(model, folder / "served")

    photos = rng.integers(0, 256, (3, 4, 6, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    masks = np.asarray(model(photos.astype("float32"))).argmax(-1).astype("uint8")
    assert len(np.unique(masks)) > 1
    for kind, pictures in (("images", photos), ("masks", 3 - masks)):
        (folder / "data" / "val" / kind).mkdir(parents=True)
        for i, picture in enumerate(pictures):
            Image.fromarray(picture).save(folder / "data" / "val" / kind / f"{i}.png")
    (folder / "data" / "classes.txt").write_text("\n".join(reversed(graph.classes)))
    return folder, masks


@pytest.mark.parametrize("model", ["run", "run/model.keras", "model.tflite", "served"])
def test_every_format_gives_kerass_own_answers(saved, sgr_cli, model):
    result = sgr_cli("evaluate", saved[0] / model, saved[0] / "data", "--json")
    assert (result.returncode, result.stderr) == (0, NO_RECORD)
    figures = json.loads(result.stdout)
    assert (figures["split"], figures["images"]) == ("val", 3)
    assert figures["pixel_accuracy"] > 0.999


def test_a_tflite_file_needs_no_tensorflow(saved, tmp_path):
    folder, masks = saved
    script = "import sys; sys.modules.update(tensorflow=None, keras=None); import sgr_keras.__main__"
    for args in (["evaluate", folder / "data"], ["predict", folder / "data/val/images", "--out", tmp_path]):
        command = [sys.executable, "-c", script, args[0], folder / "model.tflite", *args[1:]]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, NO_RECORD if args[0] == "evaluate" else "")
    assert (np.asarray(Image.open(tmp_path / "1.png")) == masks[1]).mean() > 0.999


def test_scales_need_a_model_that_takes_any_size(saved, sgr_cli):
    averaged = ["--scales", "0.5,1,1.5", "--flip"]
    assert "mIoU" in sgr_cli("evaluate", saved[0] / "run", saved[0] / "data", *averaged).stdout
    result = sgr_cli("evaluate", saved[0] / "model.tflite", saved[0] / "data", *averaged)
    assert result.returncode == 2
    assert "takes only 32x48" in result.stderr


def test_a_classifier_gives_kerass_own_probabilities(graph):
    model = sgr.models.build_classifier(graph, backbone=tiny_backbone(), width=8, node_dim=8, input_size=SIZE)
    photo = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)
    expected = keras.ops.softmax(model(photo[None].astype("float32")))[0]
    np.testing.assert_allclose(load_predictor(model).predict(photo).probabilities, expected, atol=1e-5)


def test_what_is_no_model_is_named(tmp_path):
    for name in ("notes.txt", "cut.keras", "cut.tflite", "run.json"):
        (tmp_path / name).write_text("{}")
    (tmp_path / "empty").mkdir()
    causes = {
        "gone": "no model at",
        "notes.txt": "not a run folder",
        "empty": "not a run folder",
        ".": "no model yet",
        "cut.keras": "cut off",
        "cut.tflite": "not a TFLite file",
    }
    for name, cause in causes.items():
        with pytest.raises(sgr.InputError, match=cause):
            load_predictor(tmp_path / name)
