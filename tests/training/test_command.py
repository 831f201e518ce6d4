import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sgr_keras as sgr
from sgr_keras import models
from sgr_keras.reports.training import confusion
from sgr_keras.training import Settings


@pytest.fixture
def photos(tmp_path, tiny):
    root = tmp_path / "photos"
    for kind, arrays in zip(("images", "masks"), tiny.scenes(8), strict=True):
        (root / kind).mkdir(parents=True)
        for index, array in enumerate(arrays):
            Image.fromarray(array.astype(np.uint8)).save(root / kind / f"{index}.png")
    (root / "classes.txt").write_text("\n".join(tiny.CLASSES))
    return root


def test_train_with_a_recipe_and_flags_then_evaluate(sgr_cli, photos, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(models.builders, "build_backbone", lambda *_: tiny.backbone())
    (tmp_path / "recipe.yaml").write_text("width: 8\nepochs: 50\nfrozen: {views: 3, epochs: 30}\n")
    run = tmp_path / "run"
    flags = [
        "--epochs",
        4,
        "--finetune",
        "--batch-size",
        2,
        "--set",
        "finetune.crop=16x16",
        "--set=finetune.epochs=10",
    ]
    copied = []
    monkeypatch.setattr("sgr_keras.cli.quick_start.keep_copy", copied.append)
    done = sgr_cli("train", photos, "--out", run, "--config", tmp_path / "recipe.yaml", *flags)
    assert done.returncode == 0, done.stderr
    assert copied == [run]
    assert "No graph was given" in done.stderr
    settings = Settings.load(run / "settings.yaml")
    assert (settings.frozen.epochs, settings.frozen.views, settings.frozen.batch_size) == (3, 3, 2)
    assert (settings.finetune.epochs, settings.finetune.crop) == (1, (16, 16))
    evaluated = json.loads(sgr_cli("evaluate", run, photos, "--json").stdout)
    assert json.loads((run / "metrics.json").read_text())["per_class_iou"] == evaluated["per_class_iou"]
    assert all(layer.trainable for layer in models.load_model(run / "model.keras")._flatten_layers())
    for name in ("curves.png", "confusion.png"):
        assert np.asarray(Image.open(run / name)).std() > 10
    again = sgr_cli("train", photos, "--out", run)
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "big"], "height x width"),
        (["--epochs", "0"], "`epochs`"),
        (["--set", "views"], "KEY=VALUE"),
        (["--set", "views=3"], "frozen.views"),
        (["--config", "absent.yaml"], "absent.yaml"),
        (["--backbone", "resnet19"], "resnet18"),
        (["--graph", "absent.json"], "absent.json"),
        (["--init", "absent"], "no model at absent"),
    ],
)
def test_bad_options(sgr_cli, photos, tmp_path, flags, message):
    done = sgr_cli("train", photos, "--out", tmp_path / "run", *flags)
    assert done.returncode == 2
    assert message in done.stderr


def test_the_data_is_checked_first(sgr_cli, photos, tmp_path):
    (photos / "masks" / "1.png").unlink()
    (photos / "images" / "2.png").write_bytes(b"not a photo")
    done = sgr_cli("train", photos, "--out", tmp_path / "run")
    assert done.returncode == 2
    assert "1.png" in done.stderr and "2.png" in done.stderr
    assert not (tmp_path / "run").exists()


def test_the_confusion_picture_shows_shares_and_keeps_names_as_text():
    figure = confusion({"$x^$": {"$x^$": 3, "b": 1}, "b": {}})
    figure.draw_without_rendering()
    assert figure.axes[0].images[0].get_array().tolist() == [[75, 25], [None, None]]
    many = {f"c{i}": {f"c{i}": 5, "c0": i} for i in range(1, 182)} | {"c0": {"c0": 1}}
    labels = [label.get_text() for label in confusion(many).axes[0].get_yticklabels()]
    assert labels == [f"c{i}" for i in [*range(123, 182), 0]]


@pytest.mark.parametrize("name", ["coco-stuff", "ade20k", "pascal-context", "cifar100"])
def test_the_papers_recipes_take_a_step_on_a_tiny_backbone(tiny, name):
    settings = Settings.load(Path(__file__).parents[2] / "training" / f"paper-{name}.yaml")
    images, masks = tiny.scenes(4)
    labels = np.array([0, 0, 1, 1]) if name == "cifar100" else np.where(masks == 255, -1, masks)
    dataset = sgr.data.from_arrays(images, labels, sgr.KnowledgeGraph.load(name).classes)
    small = settings.updated(epochs=1, size=16, width=8, finetune={"batch_size": 2, "crop": 16})
    result = sgr.training.train(dataset, small, backbone=tiny.backbone(), quiet=True)
    assert [row["phase"] for row in result.history] == ["finetune"]
    assert 0 < result.history[0]["loss"] < 100
