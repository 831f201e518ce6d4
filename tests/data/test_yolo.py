import numpy as np
import pytest

from sgr_keras import InputError
from sgr_keras.data import open_dataset

# The left half of a photo, and a smaller square inside it that is listed first.
LINES = "1 0 0 0.25 0 0.25 0.5 0 0.5\r\n0 0 0 0.5 0 0.5 1 0 1\r\n\r\n"
EXPECTED = np.zeros((4, 8), int)
EXPECTED[:, :4], EXPECTED[:2, :2] = 1, 2


@pytest.mark.parametrize(
    ("layout", "config"),
    [
        (
            "{kind}/{split}",
            "path: /set\ntrain: images/train\nval: [images/later]\ntest:\nnames:\n  1: tie\n  0: coat",
        ),
        (
            "{split}/{kind}",
            "train: ../train/images\nval: ../later/images\ntest: ../test/images\nnc: 2\n"
            "names: ['coat', 'tie']",
        ),
        (
            "{kind}/{split}",
            "path: ./\nTrain: Train.txt\nValidation: Validation.txt\nnames: {0: coat, 1: tie}",
        ),
    ],
    ids=["ultralytics", "roboflow", "cvat"],
)
@pytest.mark.parametrize("file", ["data.yaml", "dataset.yaml"])
def test_as_the_tools_write_it(folder, layout, config, file):
    for split, listed_in in (("train", "Train.txt"), ("later", "Validation.txt")):
        folder.photo(layout.format(kind="images", split=split) + "/a.jpg", (4, 8))
        folder.text(layout.format(kind="labels", split=split) + "/a.txt", LINES)
        if listed_in in config:
            folder.text(listed_in, f"data/images/{split}/a.jpg\n")
    for dataset in (open_dataset(folder.text(file, config)), folder.open()):
        assert (dataset.format, dataset.class_names, dataset.problems) == (
            "yolo",
            ["background", "coat", "tie"],
            [],
        )
        assert {split: "later" in s.name for split, (s,) in dataset.splits.items()} == {
            "train": False,
            "val": True,
        }
        assert np.array_equal(dataset.splits["val"][0].label(), EXPECTED)


@pytest.fixture
def coats(folder):
    folder.photo("images/a.jpg", (4, 8))
    folder.text("labels/a.txt", LINES)
    folder.text("labels/classes.txt", "coat\ntie")
    folder.photo("images/b.jpg", (4, 8))
    return folder


def test_a_photo_with_no_file_is_background_unless_it_is_called_unlabelled(coats):
    assert not np.any(coats.label(index=1)) and "images/b.jpg" in coats.open().warnings[0]
    coats.text("dataset.yaml", "unlabelled: images")
    dataset = coats.open()
    assert (len(dataset.splits["train"]), [s.name for s in dataset.unmasked]) == (1, ["images/b.jpg"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0.5 0.5 0.2 0.2", "it is a box"),
        ("2 0 0 1 0 1 1", "class 2 has no name"),
        ("0 0 0 8 0 8 4", "not between 0 and 1"),
        ("0 0 0 1 0 1 1 0.9", "7 numbers"),
        ("0 0 0 1 0 1 nan", "not between 0 and 1"),
    ],
)
def test_bad_lines(coats, text, cause):
    coats.text("labels/b.txt", f"\n{text}")
    (problem,) = coats.check().problems
    assert "Line 2 of" in problem and cause in problem


def test_keypoints_are_not_polygons(coats):
    coats.text("data.yaml", "names: [coat, tie]\nkpt_shape: [2, 2]")
    with pytest.raises(InputError, match="keypoints"):
        coats.open()
