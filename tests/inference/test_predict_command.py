"""What `sgr predict` writes, and what it leaves alone. A stand-in model makes the right masks known."""

import csv
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from sgr_keras.inference import Prediction, Predictor, loading
from sgr_keras.reports.prediction_folder import PredictionFolder
from sgr_keras.tasks.base import Finding

COLOURS = {"car": (255, 0, 0), "bus": (255, 0, 255), "tree": (0, 255, 0), "sky": (0, 0, 255)}


@pytest.fixture
def predict(sgr_cli, colour_model, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").touch()

    def run(*args, task="segmentation"):
        monkeypatch.setattr(loading, "_load", lambda path: colour_model(task))
        return sgr_cli("predict", "model.tflite", *args)

    return run


def photo(path, name="car"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (31, 20), COLOURS.get(name, name)).save(path)
    return path


def class_of(path):
    (only,) = np.unique(Image.open(path))
    return list(COLOURS)[only]


def table(folder="out"):
    return list(csv.DictReader(Path(folder, "predictions.csv").read_text(encoding="utf-8").splitlines()))


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".predictions-lock")
    return sorted(path.relative_to(folder).as_posix() for path in found)


def test_a_folder_gives_palette_masks_overlays_and_a_table(predict):
    photo("in/café (1).v2.JPG", "tree"), photo("in/day 2/b.webp", "sky"), photo("in/.thumb.jpg")
    assert predict("in", "--out", "out").returncode == 0
    assert files("out") == [
        "café (1).v2.overlay.jpg",
        "café (1).v2.png",
        "day 2/b.overlay.jpg",
        "day 2/b.png",
        "predictions.csv",
    ]
    with Image.open("out/day 2/b.png") as mask:
        assert (mask.mode, mask.size, class_of("out/day 2/b.png")) == ("P", (31, 20), "sky")
    assert [(row["mask"], row["id"], row["class"], float(row["share"])) for row in table()] == [
        ("café (1).v2.png", "2", "tree", 1),
        ("day 2/b.png", "3", "sky", 1),
    ]


def test_a_sideways_phone_photo_gives_an_upright_mask(predict):
    upright = np.uint8([COLOURS["sky"], COLOURS["tree"]])[np.arange(64) // 32][:, None].repeat(32, 1)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save("phone.jpg", exif=exif)
    predict("phone.jpg", "--out", "out")
    mask = np.asarray(Image.open("out/phone.png"))
    assert (mask.shape, mask[5, 16], mask[-5, 16]) == ((64, 32), 3, 2)


def test_photos_with_one_stem_each_keep_a_mask(predict):
    photos = [photo("a/x.jpg", "car"), photo("a/x.png", "bus"), photo("b/X.jpg", "tree")]
    result = predict(*photos, photos[0], "--out", "out")
    assert "the mask of a/x.png is out/x-2.png" in result.stderr
    predict(photo("c/x.jpg", "sky"), "--out", "out")
    masks = {row["photo"]: class_of(Path("out", row["mask"])) for row in table()}
    assert masks == {"a/x.jpg": "car", "a/x.png": "bus", "b/X.jpg": "tree", "c/x.jpg": "sky"}


def test_inputs_and_other_files_are_never_replaced(predict):
    mine = [photo("in/x.png"), photo("in/y.jpg"), photo("in/y.overlay.jpg")]
    before = [Path(path).read_bytes() for path in mine]
    assert predict("in", "--out", "in").returncode == 0
    first = files("in")
    assert predict("in", "--out", "in").returncode == 0
    assert files("in") == first
    assert [Path(path).read_bytes() for path in mine] == before
    assert sorted(row["mask"] for row in table("in")) == ["x-2.png", "y-2.png", "y.overlay.png"]


def test_a_second_run_replaces_its_own_mask_unless_that_was_corrected(predict):
    predict(photo("x.jpg", "car"), "--out", "out")
    predict(photo("x.jpg", "sky"), "--out", "out", "--no-overlay")
    assert (files("out"), class_of("out/x.png")) == (["predictions.csv", "x.png"], "sky")
    with Image.open("out/x.png") as mask:
        (kept := PngImagePlugin.PngInfo()).add_text("comment", mask.info["comment"])
        mask.paste(1, (0, 0, *mask.size))
        mask.save("out/x.png", pnginfo=kept)
    predict("x.jpg", "--out", "out")
    assert (class_of("out/x.png"), class_of("out/x-2.png")) == ("bus", "sky")


def test_an_unreadable_photo_does_not_stop_the_rest(predict):
    photo("in/b.jpg")
    Path("in/a.jpg").write_bytes(Path("in/b.jpg").read_bytes()[:200])
    result = predict("in", "--out", "out")
    assert (result.returncode, class_of("out/b.png")) == (2, "car")
    assert "1 of 2 photos" in result.stderr
    assert "a.jpg" in result.stderr


def test_a_classifier_ranks_its_answers_and_backs_off(predict):
    result = predict(photo("=x.png", "#ff0078"), "--out", "out", task="classification")
    assert "=x.png: car (62%)" in result.stdout
    assert [(row["photo"], row["class"]) for row in table()][:2] == [("'=x.png", "car"), ("'=x.png", "bus")]
    result = predict("=x.png", "--out", "out", "--min-confidence", "0.8", task="classification")
    assert "=x.png: vehicle (100%)" in result.stdout
    assert table()[0]["class"] == "vehicle"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["nothing.jpg"], "no photo or folder at nothing.jpg"),
        (["empty"], "holds no photos"),
        (["x.jpg", "--out", "x.jpg"], "is a file"),
        (["x.jpg", "--out", "empty"], "predictions.csv is not as"),
        (["x.jpg", "--scales", "big"], "must be numbers"),
        (["x.jpg", "--window", "3by4"], "height x width"),
    ],
)
def test_bad_arguments_name_the_cause_and_write_nothing(predict, args, cause):
    photo("x.jpg")
    Path("empty").mkdir()
    Path("empty/predictions.csv").write_text("my,own\n")
    before = files(".")
    result = predict(*args)
    assert (result.returncode, files(".")) == (2, before)
    assert cause in result.stderr


def test_more_than_256_classes_get_a_16_bit_mask(tmp_path):
    ids, names = np.arange(300, dtype=np.uint16).reshape(15, 20), tuple(map(str, range(300)))
    for _ in range(2):
        with PredictionFolder(tmp_path) as folder:
            folder.add(Path("x.jpg"), Path("x"), np.zeros((15, 20, 3), np.uint8), Prediction(ids, names))
    assert not folder.renamed
    np.testing.assert_array_equal(Image.open(tmp_path / "x.png"), ids)


def test_a_failed_write_is_reported_and_not_listed(predict):
    photo("in/a.jpg"), photo("in/sub/b.jpg")
    Path("out").mkdir()
    Path("out/sub").write_text("a file where a folder is needed")
    result = predict("in", "--out", "out")
    assert (result.returncode, [row["mask"] for row in table()]) == (2, ["a.png"])
    assert "Predicted" not in result.stdout


def test_two_runs_at_once_keep_each_others_masks_and_rows(tmp_path):
    first, second = PredictionFolder(tmp_path), PredictionFolder(tmp_path)
    pixels = np.zeros((4, 4, 3), np.uint8)
    with first, second:
        for number in range(8):
            for class_id, folder in enumerate([first, second]):
                prediction = Prediction(
                    np.full((4, 4), class_id, np.uint8), tuple(COLOURS), findings=[Finding(class_id, 1, 1)]
                )
                folder.add(Path(f"{class_id}/{number}.jpg"), Path(str(number)), pixels, prediction)
    rows = table(tmp_path)
    assert sorted(row["mask"] for row in rows) == sorted(path.name for path in tmp_path.glob("*.png"))
    assert len(rows) == 16
    assert all(class_of(tmp_path / row["mask"]) == row["class"] for row in rows)


@pytest.mark.parametrize("stem", ["x" * 244, "é" * 125])
def test_the_longest_names_get_masks_overlays_and_rows(predict, stem):
    photo(f"in/{stem}a.jpg", "car"), photo(f"in/{stem}b.jpg", "sky")
    for _ in range(2):
        assert predict("in", "--out", "out").returncode == 0
    assert [class_of(Path("out", row["mask"])) for row in table()] == ["car", "sky"]
    assert (table()[0]["mask"], len(files("out"))) == (f"{stem}a.png", 5)


def test_sigterm_leaves_a_row_for_every_mask(predict, monkeypatch):
    usual, calls = Predictor.predict, []

    def stopped_at_the_fourth(self, pixels):
        calls.append(pixels)
        if len(calls) == 4:
            assert callable(signal.getsignal(signal.SIGTERM))
            signal.raise_signal(signal.SIGTERM)
        return usual(self, pixels)

    monkeypatch.setattr(Predictor, "predict", stopped_at_the_fourth)
    result = predict(*(photo(f"{number}.jpg") for number in range(6)), "--out", "out", "--no-overlay")
    assert result.returncode == 143
    assert [*(row["mask"] for row in table()), "predictions.csv"] == files("out")
    assert len(table()) == 3
