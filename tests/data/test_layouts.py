import shutil
import unicodedata
import zipfile

import numpy as np
import pytest

from sgr_keras import InputError
from sgr_keras.data import open_dataset


def contents(dataset):
    return {split: [int(s.label().max()) for s in samples] for split, samples in dataset.splits.items()}


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("images/{split}/{name}.jpg", "masks/{split}/{name}.png"),
        ("{split}/images/{name}.jpg", "{split}/labels/{name}.png"),
        ("{split}/{name}.png", "{split}annot/{name}.png"),
        ("{split}_images/{name}.png", "{split}_masks/{name}_mask.png"),
        ("img_dir/{split}/city/{name}.jpg", "ann_dir/{split}/city/{name}.png"),
        ("Images/{split}/img_{name}.JPG", "Annotations/{split}/mask_{name}.PNG"),
        ("download/set/{split}/raw/{name}.jpg", "download/set/{split}/gt/{name}.jpg.png"),
        ("{split}/{name}.jpg", "{split}/{name}_mask.png"),
        ("{split}/{name}.jpg", "{split}/{name}.png"),
        ("{split}/{name}/images/0.png", "{split}/{name}/masks/0.png"),
    ],
)
def test_usual_arrangements(folder, photo, mask):
    for value, (split, name) in enumerate([("train", "1"), ("train", "10"), ("valid", "1"), ("test", "2")]):
        folder.pair([[0, value]], photo.format(split=split, name=name), mask.format(split=split, name=name))
    folder.text("classes.txt", "a\nb\nc\nd")
    assert contents(folder.open()) == {"train": [0, 1], "val": [2], "test": [3]}
    summary = folder.check()
    assert not summary.problems and not summary.dataset.warnings


def test_junk_is_passed_over_and_odd_names_are_read(folder):
    name = "café [1] v1.2 (copy)"
    folder.pair([[0, 1]], f"images/{unicodedata.normalize('NFD', name)}.jpg", f"masks/{name}.png")
    for junk in ("._a.jpg", ".DS_Store", "Thumbs.db", ".thumbnails/a.png", "@eaDir/a.jpg", "__MACOSX/a.jpg"):
        folder.text(f"images/{junk}", "junk")
    folder.text("classes.txt", "a\nb")
    (folder.root / "images/loop").symlink_to(folder.root)
    summary = folder.check()
    assert (summary.splits["train"].images, summary.problems, summary.warnings) == (1, [], [])


def test_two_photos_never_share_a_mask(folder):
    folder.pair([[0, 1]])
    folder.photo("images/a.png", (1, 2))
    assert all("unclear which photo masks/a.png" in problem for problem in folder.open().problems)
    assert len(folder.open().problems) == 2


@pytest.mark.parametrize(("here", "there"), [("train", "val"), ("leeds", "york")])
def test_a_photo_never_takes_its_namesakes_mask(folder, here, there):
    for name in (here, there):
        folder.pair([[0, 1]], f"images/{name}/1.jpg", f"masks/{name}/1.png")
    folder.pair([[0, 1]], f"images/{here}/2.jpg", f"masks/{there}/2.png")
    assert folder.open().problems[0].startswith(f"images/{here}/2.jpg has no mask")


def test_split_lists(folder):
    for value, name in enumerate(["my a", "b", "c", "d"]):
        folder.pair([[0, value]], f"images/{name}.jpg", f"masks/{name}.png")
    folder.text("train.txt", "\ufeffmy a\r\n\r\nC:\\set\\images\\b.jpg masks/b.png\r\n")
    folder.text("val.txt", "c.jpg\ngone\n")
    dataset = folder.open()
    assert contents(dataset) == {"train": [0, 1], "val": [2]}
    assert dataset.problems == ["val.txt lists 'gone', which names no photos."]
    assert "images/d.jpg" in dataset.warnings[-1]
    folder.text("val.txt", "")
    assert folder.open().problems[0].startswith("val.txt lists no photos.")
    assert list(folder.settle("exclude").splits) == ["train"]


def test_a_test_split_without_masks_is_left_out(folder):
    folder.pair([[0, 1]], "train/images/a.jpg", "train/masks/a.png")
    folder.photo("test/images/a.jpg")
    dataset = folder.open()
    assert (list(dataset.splits), dataset.problems) == (["train"], [])
    assert "test photos have no masks" in dataset.warnings[-1]


@pytest.mark.parametrize("classes", [["bus", "train"], ["mask", "no_mask"], ["cat", "dog", "label"]])
def test_class_folders_whatever_the_classes_are_called(folder, classes):
    for name in classes:
        folder.photo(f"{name}/1.jpg")
    dataset = folder.open()
    assert (dataset.task, dataset.class_names) == ("classification", classes)
    assert contents(dataset) == {"train": list(range(len(classes)))}


def test_splits_with_different_class_folders_share_ids(folder):
    for name in ("train/ant", "train/bee", "train/cat/kittens", "val/cat", "train/unlabeled", "test"):
        folder.photo(f"{name}/1.png")
    dataset = folder.open()
    assert contents(dataset) == {"train": [0, 1, 2], "val": [2]}
    assert "test/1.png, train/unlabeled/1.png" in dataset.warnings[0]
    folder.photo("val/bees/1.png")
    (problem,) = folder.open().problems
    assert problem.startswith("val has the class folder 'bees', and train has not. Did you mean 'bee'?")


@pytest.mark.parametrize(
    ("photo", "mask", "cause"),
    [
        ("shots/a.jpg", "drawn/a.png", "drawn/a.png and its like seem to be masks"),
        ("images/a.jpg", "masks/zzz.png", "images/a.jpg has no mask"),
    ],
)
def test_folders_that_are_not_classes_are_not_read_as_classes(folder, photo, mask, cause):
    folder.pair(np.eye(8, dtype=np.uint8), photo, mask)
    with pytest.raises(InputError, match=cause):
        folder.check().raise_problems()


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_give_the_same_data(folder, tmp_path, kind):
    folder.pair([[0, 1]])
    folder.text("classes.txt", "a\nb")
    archive = tmp_path / shutil.make_archive(tmp_path / "set", kind, tmp_path, "data")
    assert open_dataset(archive).fingerprint() == folder.open().fingerprint()
    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(InputError, match="Cannot unpack"):
        open_dataset(archive)


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(str(tmp_path / "outside.txt"), "x")
    with pytest.raises(InputError, match="outside the archive"):
        open_dataset(tmp_path / "set.zip")
    assert not (tmp_path / "outside.txt").exists()


def test_bad_paths_and_formats(folder):
    folder.pair([[0, 1]])
    with pytest.raises(InputError, match="Did you mean 'data'"):
        open_dataset(folder.root.with_name("dta"))
    with pytest.raises(InputError, match="is a file"):
        open_dataset(folder.root / "images/a.jpg")
    with pytest.raises(InputError, match="Did you mean 'voc'"):
        folder.open("vocc")
    with pytest.raises(InputError, match="JPEGImages"):
        folder.open("voc")
