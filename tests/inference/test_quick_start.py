"""The copy that lets a run folder predict without TensorFlow."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sgr_keras as sgr
from sgr_keras.cli.quick_start import keep_copy
from sgr_keras.inference import Predictor, loading, quick_start

STORED = Path(__file__).parents[1] / "fixtures"
PHOTO = np.random.default_rng(0).integers(0, 256, (5, 9, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def turn_on(monkeypatch):
    monkeypatch.delenv("SGR_QUICK_START")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")


@pytest.fixture(scope="module")
def run_with_copy(tmp_path_factory):
    run = shutil.copytree(STORED / "version-2/run", tmp_path_factory.mktemp("quick") / "run")
    with pytest.MonkeyPatch.context() as monkeypatch:
        turn_on(monkeypatch)
        keep_copy(run)
    return run


@pytest.fixture
def run(run_with_copy, tmp_path, monkeypatch):
    turn_on(monkeypatch)
    Image.fromarray(PHOTO).save(tmp_path / "photo.png")
    return shutil.copytree(run_with_copy, tmp_path / "run")


@pytest.fixture
def exports(monkeypatch):
    """Notes each export that is asked for, and refuses it."""
    asked = []

    def refuse(model, path):
        asked.append(path)
        raise sgr.InputError("It strays too far.")

    monkeypatch.setattr("sgr_keras.export.export_tflite", refuse)
    monkeypatch.setattr("sgr_keras.models.load_model", lambda path: None)
    return asked


def scores(predictor):
    _, maps = next(predictor.photo_maps([PHOTO]))
    return np.stack(list(maps))


def kept(run):
    return sorted((run / quick_start.FOLDER).iterdir())


def test_the_copy_gives_the_models_scores_with_every_option(run):
    model = sgr.models.load_model(run / "model.keras")
    assert quick_start.open_copy(run / "model.keras")
    for options in ({}, {"flip": True, "window": (24, 40), "level": 1}, {"scales": [1, 2]}):
        from_run, from_model = Predictor(run, **options), Predictor(model, **options)
        assert (from_run.names, from_run.preprocessing) == (from_model.names, from_model.preprocessing)
        assert from_run.description.trained_on == from_model.description.trained_on != ""
        np.testing.assert_allclose(scores(from_run), scores(from_model), atol=1e-4)


def test_a_run_with_a_copy_needs_no_tensorflow(run, tmp_path):
    script = "import sys; sys.modules.update(tensorflow=None, keras=None); import sgr_keras.__main__"
    command = [sys.executable, "-c", script, "predict", run, "photo.png", "--no-overlay"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert Image.open(tmp_path / "predictions/photo.png").size == (72, 40)


def test_predicting_replaces_the_copy_of_another_model(run, tmp_path, sgr_cli):
    (old,) = kept(run)
    shutil.copytree(STORED / "version-1/run", run, dirs_exist_ok=True)
    assert quick_start.open_copy(run / "model.keras") is None
    by_keras = scores(Predictor(run))
    result = sgr_cli("predict", run, tmp_path / "photo.png", "--out", tmp_path / "out", "--no-overlay")
    assert (result.returncode, result.stderr.count("\n")) == (0, 1)
    assert kept(run) == [quick_start.copy_path(run / "model.keras")] != [old]
    np.testing.assert_allclose(scores(Predictor(run)), by_keras, atol=1e-4)


def test_the_copy_of_another_release_is_not_used(run, monkeypatch):
    monkeypatch.setattr(quick_start, "__version__", "0.0.1")
    assert quick_start.open_copy(run / "model.keras") is None


def test_a_damaged_copy_is_passed_over_and_tried_again_once(run, exports):
    (copy,) = kept(run)
    keep_copy(run)
    assert exports == []
    content = bytearray(copy.read_bytes())
    content[len(content) // 3] ^= 1
    copy.write_bytes(content)
    assert quick_start.open_copy(run / "model.keras") is None
    keep_copy(run)
    keep_copy(run)
    assert exports == [copy]
    assert [file.read_text() for file in kept(run)] == ["It strays too far.\n"]


def test_a_model_that_is_replaced_while_it_is_read_gets_no_copy(run, exports, monkeypatch):
    shutil.rmtree(run / quick_start.FOLDER)
    monkeypatch.setattr("sgr_keras.models.load_model", lambda path: path.write_bytes(b"another model"))
    keep_copy(run)
    assert exports == kept(run) == []


@pytest.mark.parametrize("why", ["no run", "unfinished", "unwritable", "turned off"])
def test_other_folders_are_left_alone(run, exports, monkeypatch, capfd, why):
    shutil.rmtree(run / quick_start.FOLDER)
    if why == "no run":
        (run / "run.json").unlink()
    elif why == "unfinished":
        record = (run / "run.json").read_text()
        (run / "run.json").write_text(record.replace('"finished": true', '"finished": false'))
    elif why == "unwritable":
        (run / quick_start.FOLDER).touch()  # Permissions would not stop a test that runs as root.
    else:
        monkeypatch.setenv("SGR_QUICK_START", "0")
    before = sorted(run.rglob("*"))
    keep_copy(run)
    assert (exports, sorted(run.rglob("*")), capfd.readouterr().err) == ([], before, "")


def test_a_gpu_is_not_given_up(run, monkeypatch, colour_model):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}")
    monkeypatch.setattr(loading, "_load", lambda path: colour_model())
    assert Predictor(run).names == ("sky", "road", "car")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert Predictor(run).names == ("car", "bus", "tree", "sky")
