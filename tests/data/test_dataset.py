import shutil

import numpy as np
import pytest

from sgr_keras import InputError
from sgr_keras.data import IGNORE, from_arrays, from_tf_dataset, open_dataset

PHOTOS = np.random.default_rng(0).integers(0, 256, (40, 2, 3, 3), np.uint8)


def test_a_validation_split_is_seeded_recorded_and_has_every_class():
    dataset = from_arrays(PHOTOS, [0] * 37 + [1] * 2 + [2], ["ant", "bee", "cat"])
    split = dataset.with_validation(3)
    train, val = ([sample.name for sample in split.splits[name]] for name in ("train", "val"))
    assert sorted(train + val) == sorted(sample.name for sample in dataset.splits["train"])
    assert [int(sample.label()) for sample in split.splits["val"]] == [0] * 6 + [1]
    assert val == split.held_out == dataset.with_validation(3).held_out != dataset.with_validation(4).held_out
    assert split.with_validation(9) is split


def test_the_test_split_is_never_trained_on(folder):
    for name in "ab":
        folder.pair([[0, 1]], f"test/images/{name}.jpg", f"test/masks/{name}.png")
    with pytest.raises(InputError, match="found 2 in test"):
        folder.open().with_validation(0)


def test_the_fingerprint_follows_the_contents_and_not_the_place(folder, tmp_path):
    folder.pair([[0, 1, 2]])
    folder.text("classes.txt", "a\nb\nvoid")
    seen = [folder.open().fingerprint()]
    assert open_dataset(shutil.copytree(folder.root, tmp_path / "copy")).fingerprint() == seen[0]
    for change in (
        lambda: folder.photo("images/a.jpg", (1, 3)),
        lambda: folder.picture("masks/a.png", [[0, 2, 1]]),
        lambda: folder.text("classes.txt", "void\na\nb"),
        lambda: folder.text("classes.txt", "void\na\nc"),
    ):
        change()
        seen.append(folder.open().fingerprint())
    assert len(set(seen)) == 5


def test_masks_in_arrays_follow_the_rules_for_files():
    masks = np.array([[[0, 1, 2], [255, -1, 2]]], np.float32)[..., None]
    sample = from_arrays(PHOTOS[:1].astype(float), masks, ["a", "void", "b"]).splits["train"][0]
    assert sample.label().tolist() == [[0, IGNORE, 1], [IGNORE, IGNORE, 1]]
    assert np.array_equal(sample.image(), PHOTOS[0])
    assert from_arrays(PHOTOS[:1], [[[0, 255]]], ["a", "b"]).splits["train"][0].label().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (PHOTOS[:2] / 255, [0, 1], "Multiply them by 255"),
        (PHOTOS[:2] - 128.0, [0, 1], "RGB in 0–255"),
        (PHOTOS[:2], np.eye(2), "one-hot"),
        (PHOTOS[:2], [0, 0.5], "whole numbers"),
        (PHOTOS[:2], [0, 2], "value 2"),
        (PHOTOS[:2], [0], "2 images and 1 labels"),
        (np.zeros((1, 3, 8, 8)), [0], r"\[H, W, 3\]"),
    ],
)
def test_bad_arrays(images, labels, cause):
    with pytest.raises(InputError, match=cause):
        from_arrays(images, labels, ["a", "b"])


def test_a_users_own_tf_dataset():
    import tensorflow as tf

    labels = np.arange(40) % 2
    pairs = tf.data.Dataset.from_tensor_slices((PHOTOS, labels))
    expected = from_arrays(PHOTOS, labels, ["a", "b"], (PHOTOS[:3], labels[:3]))
    assert from_tf_dataset(pairs.batch(7), ["a", "b"], pairs.take(3)).fingerprint() == expected.fingerprint()
    with pytest.raises(InputError, match="endless"):
        from_tf_dataset(pairs.repeat(), ["a", "b"])


def test_cifar100_by_name_asks_keras_for_the_fine_labels(monkeypatch, tmp_path):
    import keras

    def load_data(label_mode):
        assert label_mode == "fine"
        return (PHOTOS[:2], np.array([[0], [99]])), (PHOTOS[2:3], np.array([[1]]))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(keras.datasets.cifar100, "load_data", load_data)
    dataset = open_dataset("cifar100")
    names = {
        split: [dataset.class_names[s.label()] for s in samples] for split, samples in dataset.splits.items()
    }
    assert names == {"train": ["apple", "worm"], "test": ["aquarium_fish"]}
