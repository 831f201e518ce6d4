"""The scripts in export/, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

from sgr_keras.export import TFLiteModel, export_tflite
from sgr_keras.inference import load_predictor
from sgr_keras.preprocessing.scores import resize_scores, softmax

EXAMPLES = Path(__file__).parents[2] / "export"
# Importing sgr_keras would fail in the example's process.
WITHOUT_US = (
    f"import runpy, sys; sys.modules['sgr_keras'] = None; sys.path.insert(0, {str(EXAMPLES)!r}); "
    "del sys.argv[0]; runpy.run_path(sys.argv[0])"
)


def run(python, script, *arguments):
    command = [*python, "-B", "-c", WITHOUT_US, EXAMPLES / script, *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return {
        name: float(value.rstrip("%"))
        for name, value in (line.split("\t") for line in done.stdout.splitlines())
    }


@pytest.fixture(scope="module")
def mediapipe():
    """MediaPipe reports usage over the network, so it only ever runs without one."""
    if not (python := os.environ.get("SGR_MEDIAPIPE_PYTHON")):
        pytest.skip("SGR_MEDIAPIPE_PYTHON does not name a Python that has mediapipe")
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode
    ):
        pytest.skip("`unshare -n` is not available")
    return ["unshare", "-n", python]


@pytest.fixture
def photo(scenes, tmp_path):
    """Upright, and of an odd size: every model must resize it, and a padded one must pad."""
    Image.fromarray(np.vstack(scenes[0][-3:])).resize((83, 151)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def changed_share(python, script, *arguments):
    """The share of the example's mask that differs from that of `sgr predict`."""
    *_, model, photo = arguments
    printed = run(python, script, *arguments, photo.with_name("mask.png"))
    mask, expected = np.asarray(Image.open(photo.with_name("mask.png"))), load_predictor(model).predict(photo)
    assert len(printed) > 1, "a mask of one class would prove nothing"
    shares = {expected.names[index]: 100 * np.mean(mask == index) for index in np.unique(mask)}
    assert printed == pytest.approx(shares, abs=0.06)
    return np.mean(mask != expected.ids)


@pytest.mark.parametrize("name", ["none", "int8", "integer", "padded", "tiled"])
def test_litert(files, framed_files, integer_file, photo, name):
    assert changed_share([sys.executable], "run_litert.py", files / f"{name}.tflite", photo) == 0


def test_litert_on_a_version_1_file(photo):
    stored = Path(__file__).parents[1] / "fixtures/version-1/model.tflite"
    assert changed_share([sys.executable], "run_litert.py", stored, photo) == 0


def test_savedmodel(saved_model, photo):
    assert changed_share([sys.executable], "run_savedmodel.py", saved_model, photo) == 0


def test_mediapipe_on_a_padded_and_tiled_file_with_full_scores(mediapipe, files, framed_files, photo):
    assert changed_share(mediapipe, "run_mediapipe.py", "segment", files / "tiled.tflite", photo) < 0.0005


@pytest.mark.parametrize("name", ["int8", "integer"])
def test_mediapipe_enlarges_coarse_probabilities_without_shifting_them(
    mediapipe, files, integer_file, scenes, tmp_path, name
):
    model, photo = files / f"{name}.tflite", scenes[0][-1]
    Image.fromarray(photo).save(tmp_path / "photo.png")
    assert changed_share(mediapipe, "run_mediapipe.py", "segment", model, tmp_path / "photo.png") < 0.02
    expected = resize_scores(softmax(TFLiteModel(model)(photo[None])[0]), photo.shape[:2]).argmax(-1)
    np.testing.assert_array_equal(Image.open(tmp_path / "mask.png"), expected)


def test_mediapipe_with_more_classes_than_its_category_mask_holds(mediapipe, photo, tmp_path):
    layer = keras.layers.Dense(300, kernel_initializer="zeros")
    model = keras.Sequential([keras.Input((8, 8, 3)), layer])
    kernel, bias = layer.get_weights()
    kernel[0, 43], kernel[2, 299] = 0.05, 0.05
    layer.set_weights([kernel, bias])
    report = export_tflite(model, tmp_path / "m.tflite")
    assert "category mask holds 255 classes" in " ".join(report.notes)
    assert changed_share(mediapipe, "run_mediapipe.py", "segment", report.path, photo) < 0.001
    assert set(np.unique(Image.open(tmp_path / "mask.png"))) == {43, 299}


def test_mediapipe_classifier(mediapipe, own_model, scenes, graph, tmp_path):
    model, photo = own_model(classify=True), scenes[0][-1]
    Image.fromarray(photo).save(tmp_path / "photo.png")
    path = export_tflite(model, tmp_path / "m.tflite", output="probabilities", input_type="uint8").path
    odds = np.exp(model(photo[None].astype("float32"))[0])
    expected = dict(zip(graph.classes, odds / odds.sum(), strict=True))
    assert run(mediapipe, "run_mediapipe.py", "classify", path, tmp_path / "photo.png") == pytest.approx(
        expected, abs=0.005
    )
