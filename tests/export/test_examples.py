"""The scripts in export/, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sgr_keras.export import export_tflite

EXAMPLES = Path(__file__).parents[2] / "export"
# Importing sgr_keras would fail in the example's process.
WITHOUT_US = (
    "import runpy, sys; sys.modules['sgr_keras'] = None; del sys.argv[0]; runpy.run_path(sys.argv[0])"
)


def run(python, script, *arguments):
    command = [*python, "-c", WITHOUT_US, EXAMPLES / script, *arguments]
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
    Image.fromarray(scenes[0][-1].repeat(2, 0).repeat(2, 1)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.fixture
def shares(scenes, segmenter):
    percents = 100 * np.bincount(scenes[1][-1].ravel()) / scenes[1][-1].size
    return pytest.approx(dict(zip(segmenter.class_names, percents, strict=True)), abs=4)


@pytest.mark.parametrize("name", ["none", "int8"])
def test_litert(files, photo, shares, name):
    assert run([sys.executable], "run_litert.py", files / f"{name}.tflite", photo) == shares


def test_savedmodel(saved_model, photo, shares):
    assert run([sys.executable], "run_savedmodel.py", saved_model, photo) == shares


@pytest.mark.parametrize("name", ["none", "int8"])
def test_mediapipe_segmenter(mediapipe, files, photo, shares, name):
    assert run(mediapipe, "run_mediapipe.py", "segment", files / f"{name}.tflite", photo) == shares


def test_mediapipe_classifier(mediapipe, own_model, scenes, graph, tmp_path):
    model, photo = own_model(classify=True), scenes[0][-1]
    Image.fromarray(photo).save(tmp_path / "photo.png")
    path = export_tflite(model, tmp_path / "m.tflite", output="probabilities", input_type="uint8").path
    odds = np.exp(model(photo[None].astype("float32"))[0])
    expected = dict(zip(graph.classes, odds / odds.sum(), strict=True))
    assert run(mediapipe, "run_mediapipe.py", "classify", path, tmp_path / "photo.png") == pytest.approx(
        expected, abs=0.005
    )
