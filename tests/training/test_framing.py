import numpy as np
import pytest

from sgr_keras.data import from_arrays
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.training import Settings, prepare
from sgr_keras.training.framing import choose_framing, mentions


def framing(sizes, draw=None, classes=("wall", "crack"), **settings):
    rng = np.random.default_rng(0)
    photos = [rng.integers(256, size=(8, 8, 3), dtype=np.uint8) for _ in sizes]
    photos = [np.resize(photo, (*size, 3)) for photo, size in zip(photos, sizes, strict=True)]
    labels = [draw(np.zeros(size, np.uint8)) if draw else index % 2 for index, size in enumerate(sizes)]
    dataset = from_arrays(photos[1:], labels[1:], list(classes), validation=(photos[:1], labels[:1]))
    return choose_framing(prepare(dataset), Settings(**settings))


def lines(width):
    def draw(mask):
        mask[100 : 100 + width] = mask[:, 300 : 300 + width] = 1
        return mask

    return draw


def test_default_sizes():
    assert framing([(360, 480)] * 3, lines(40)).preprocessing == Preprocessing((360, 480), "pad")
    assert framing([(1000, 1500)] * 3, lines(90)) == (Preprocessing((368, 544), "pad"), "")
    assert framing([(32, 32)] * 3).preprocessing == Preprocessing((160, 160), "stretch")
    assert framing([(32, 32)] * 3, weights="none").preprocessing.size == (32, 32)


def test_new_photos_are_stretched_where_the_training_photos_were():
    assert framing([(400, 400)] * 3, lines(40)).preprocessing.fit == "stretch"
    assert framing([(400, 400), (400, 400), (400, 320)], lines(40)).preprocessing.fit == "pad"


def test_thin_objects_in_large_photos_are_seen_in_tiles_at_a_scale_that_keeps_them():
    preprocessing, note = framing([(1500, 2000), (2000, 1500), (1500, 2000)], lines(6))
    assert preprocessing.size == preprocessing.window
    assert "'crack'" in note and "tiles" in note
    assert mentions(preprocessing, (1500, 2000), 10) == round(1500 * 2000 / np.prod(preprocessing.window))
    assert mentions(preprocessing, (1500, 2000), 5000) == 1


def test_one_thin_class_among_many_is_named_and_the_photo_stays_whole():
    def draw(mask):
        for index in range(6):
            mask[200 * index + 300 :] = index + 2
        mask[100:104] = 1
        return mask

    preprocessing, note = framing([(1500, 2000)] * 2, draw, ["wall", "crack", *"abcdef"])
    assert preprocessing.window is None and "--set window=" in note


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"size": 256}, Preprocessing((256, 256), "pad")),
        ({"version": 1}, Preprocessing((384, 512), "stretch")),
        ({"window": "none"}, Preprocessing((384, 512), "pad")),
        ({"window": 320}, Preprocessing((320, 320), "pad", (320, 320))),
    ],
)
def test_settings_overrule_the_choice(settings, expected):
    assert framing([(1500, 2000)] * 2, lines(6), **settings).preprocessing == expected
