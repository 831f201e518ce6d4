import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sgr_keras import InputError
from sgr_keras.reports.overlay import palette


@pytest.fixture
def street(folder):
    folder.pair([[0, 1, 1, 255]], "train/images/a.png", "train/masks/a.png")
    folder.pair([[0, 2], [2, 2], [2, 3]], "train/images/b.png", "train/masks/b.png")
    folder.pair([[1, 1]], "val/images/c.png", "val/masks/c.png")
    folder.text("classes.txt", "sky\n[red]road\n$x$\nvoid")
    return folder


def test_json(street, sgr_cli):
    result = json.loads(sgr_cli("inspect", street.root, "--json").stdout)
    assert result["classes"] == ["sky", "[red]road", "$x$"]
    train = result["splits"]["train"]
    assert (train["images"], train["ignored_pixels"], train["sizes"]) == (2, 2, {"1x4": 1, "3x2": 1})
    assert train["pixels"] == {"sky": 2, "[red]road": 2, "$x$": 4}
    assert result["splits"]["val"]["pixels"] == {"sky": 0, "[red]road": 2, "$x$": 0}


def test_every_problem_is_listed_at_once(street, sgr_cli, tmp_path):
    street.photo("train/images/bare.jpg")
    street.photo("train/images/a.png", (4, 1))
    street.picture("train/masks/b.png", [[0, 9], [9, 9], [0, 0]])
    street.pair(np.zeros((64, 64), np.uint8), "val/images/cut.jpg", "val/masks/cut.png")
    cut = street.path("val/images/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-400])
    result = sgr_cli("inspect", street.root, "--sheet", tmp_path / "sheet.jpg")
    assert result.returncode == 2
    for cause in (
        "4 problems",
        "bare.jpg has no mask",
        "a.png is 4x1",
        "value 9 in 3 pixels",
        "cut.jpg is cut off",
    ):
        assert cause in result.stderr


def test_a_flood_of_one_problem_does_not_hide_another(street):
    for number in range(40):
        street.photo(f"train/images/{number}.png")
    street.picture("val/masks/c.png", [[0, 9]])
    with pytest.raises(InputError, match=r"(?s)41 problems.*value 9.*and 11 more"):
        street.check().raise_problems()


def test_the_same_photo_in_two_splits_is_reported(street):
    shutil.copy(street.path("train/masks/a.png"), street.path("val/masks/d.png"))
    street.picture("val/images/d.bmp", Image.open(street.path("train/images/a.png")))
    summary = street.check()
    assert "train/images/a.png = val/images/d.bmp" in (summary.notes + summary.warnings)[0]


def test_the_sheet_shows_overlays_and_replaces_only_a_sheet(folder, sgr_cli, tmp_path):
    folder.picture("images/a.png", np.zeros((6, 8, 3), np.uint8))
    folder.picture("masks/a.png", np.ones((6, 8), np.uint8))
    for _ in range(2):
        assert sgr_cli("inspect", folder.root, "--sheet", tmp_path / "sheet.png").returncode == 0
    assert np.allclose(Image.open(tmp_path / "sheet.png").getpixel((50, 50)), palette(2)[1] * 0.55, atol=2)
    before = folder.path("images/a.png").read_bytes()
    assert (
        "not a contact sheet"
        in sgr_cli("inspect", folder.root, "--sheet", folder.path("images/a.png")).stderr
    )
    assert folder.path("images/a.png").read_bytes() == before


def test_class_folders(folder, sgr_cli, tmp_path):
    for name in ("ant/1", "ant/2", "bee/1"):
        folder.photo(f"{name}.png")
    result = sgr_cli("inspect", folder.root, "--json", "--sheet", tmp_path / "sheet.jpg")
    assert json.loads(result.stdout)["splits"]["train"]["class_images"] == {"ant": 2, "bee": 1}
    assert (tmp_path / "sheet.jpg").exists()


def test_inspect_needs_no_tensorflow(street, tmp_path):
    command = [
        "-X",
        "importtime",
        "-m",
        "sgr_keras",
        "inspect",
        street.root,
        "--sheet",
        tmp_path / "sheet.png",
    ]
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"tensorflow", "keras", "matplotlib"}
    assert "[red]road" in result.stdout
