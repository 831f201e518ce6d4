"""Exports of models that pad or tile, and the photos that they are calibrated and checked on."""

from dataclasses import replace

import numpy as np
import pytest

import sgr_keras as sgr
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.export import TFLiteModel, export_tflite
from sgr_keras.export.check import _drop
from sgr_keras.export.description import with_size
from sgr_keras.export.photos import calibration_inputs, check_photos, opened
from sgr_keras.inference import Scorer
from sgr_keras.inference.description import Description
from sgr_keras.inference.evaluation import choose_split
from sgr_keras.preprocessing import PADDING


def stored(**preprocessing):
    described = {"task": "segmentation", "class_names": ["ground", "spot"], "graph": None}
    return described | {"preprocessing": {"size": [16, 24], **preprocessing}}


def test_the_check_of_a_tiled_int8_file_scores_as_evaluate_does(framed, scenes, segmenter, tmp_path):
    photos, masks = (np.concatenate(np.split(part, 4), axis=1) for part in scenes)
    data = sgr.data.from_arrays(
        photos[:4], masks[:4], segmenter.class_names, validation=(photos[4:], masks[4:])
    )
    model = framed(window=(32, 48))
    report = export_tflite(model, tmp_path / "m.tflite", quantize="int8", data=data)
    for runner, score in ((model, report.check.keras_score), (report.path, report.check.exported_score)):
        assert sgr.inference.evaluate(sgr.inference.load_predictor(runner), data)["miou"] == pytest.approx(
            score
        )
    assert report.check.keras_score > 0.7


def test_photos_that_the_model_trained_on_are_not_scored(scenes):
    data = sgr.data.from_arrays(scenes[0][:2], scenes[1][:2] % 2, ["ground", "spot"])
    data = replace(data, splits={"val": data.splits["train"]})
    record = {"trained_on": KnownPhotos([data.splits["val"][0].key()]).to_text()}
    photos = check_photos(None, data, Description.from_dict(stored() | record))
    assert [label is None for _, label in photos.examples] == [True, False]


def test_the_file_says_how_to_pad_and_tile(framed_files):
    report = framed_files["tiled"]
    description = TFLiteModel(report.path).description
    assert description["preprocessing"] == {"size": [32, 48], "fit": "pad", "window": [64, 96], "white": None}
    assert (description["export"]["padding"], description["export"]["overlap"]) == (list(PADDING), 0.25)
    assert "tiles of 64x96" in report.notes[0]
    assert report.notes[0].encode() in report.path.read_bytes()


@pytest.mark.parametrize(("window", "grown"), [(None, None), ([48, 72], [96, 108])])
def test_another_size_keeps_the_scale_of_tiles(window, grown):
    resized = with_size(stored(window=window), (32, 36))
    assert resized["input_size"] == resized["preprocessing"]["size"] == [32, 36]
    assert resized["preprocessing"]["window"] == grown


def test_calibration_is_padded_and_only_from_training_photos():
    photos, masks = np.full((3, 32, 24, 3), 10, np.uint8), np.zeros((3, 32, 24), int)
    train, other = (sgr.data.from_arrays(photos + shift, masks, ["ground", "spot"]) for shift in (0, 99))
    held = {"val": other.splits["train"], "test": other.splits["train"]}
    described = Description.from_dict(stored(fit="pad"))
    inputs = np.array(calibration_inputs(None, replace(train, splits=train.splits | held), described))
    assert inputs.shape == (3, 16, 24, 3)
    assert (inputs[:, :, :12] == 10).all() and (inputs[:, :, 12:] == PADDING).all()
    with pytest.raises(sgr.InputError, match="needs training photos"):
        calibration_inputs(None, replace(train, splits=held), described)
    with pytest.raises(sgr.InputError, match="Test photos are never used"):
        opened(replace(train, splits={"test": held["test"]}), described)


def test_data_without_a_val_split_is_checked_on_the_photos_that_evaluate_scores(scenes):
    data = sgr.data.from_arrays(scenes[0], scenes[1] % 2, ["ground", "spot"])
    splits = opened(data, Description.from_dict(stored())).splits
    assert list(splits["val"]) == list(choose_split(data, None, has_record=False).samples)
    assert len({*splits["train"], *splits["val"]}) == len(splits["train"]) + len(splits["val"]) == 24


def test_calibration_takes_the_tiles_with_objects():
    masks = np.zeros((256, 64, 96), int)
    masks[:, 40:42, 70:72] = 1
    data = sgr.data.from_arrays(np.repeat(255 * masks[..., None], 3, -1).astype(np.uint8), masks, ["a", "b"])
    inputs = calibration_inputs(None, data, Description.from_dict(stored(window=[16, 24])))
    assert [pixels.max() for pixels in inputs] == [255] * 256


def test_a_stray_pixel_of_an_absent_class_is_not_a_lost_class():
    label, scorers = np.arange(200).reshape(10, 20) // 100, [Scorer("segmentation", "abc") for _ in range(2)]
    answer = label.copy()
    answer[0, 0] = 2
    for scorer, given in zip(scorers, (label, answer), strict=True):
        scorer.update(np.eye(3)[given], label)
    assert _drop(*scorers) == pytest.approx(0.01 / 2)
