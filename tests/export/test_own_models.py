"""Keras models as users write them: other inputs, and other outputs than logits."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras.export import ExportRefused, SavedModel, TFLiteModel, export_savedmodel, export_tflite
from sgr_keras.export.check import _reference

SIZE = (12, 16)


def model_of(channels, head):
    keras.utils.set_random_seed(0)
    photo = keras.Input((*SIZE, channels))
    x = keras.layers.Conv2D(24, 3, padding="same", activation="relu")(
        keras.layers.Rescaling(1 / 64, -2)(photo)
    )
    return keras.Model(photo, head(keras.layers.Conv2D(24, 3, padding="same", activation="relu")(x)))


def photos_of(channels):
    return np.random.default_rng(0).integers(0, 256, (8, *SIZE, channels)).astype("float32")


@pytest.mark.parametrize("channels", [1, 4])
def test_other_channels_in_int8(channels, tmp_path):
    model, photos = model_of(channels, keras.layers.Dense(3)), photos_of(channels)
    samples = [(photo, None) for photo in photos]
    report = export_tflite(model, tmp_path / "m.tflite", quantize="int8", calibration=photos, samples=samples)
    expected = model(photos).numpy()
    assert np.linalg.norm(TFLiteModel(report.path)(photos) - expected) < 0.05 * np.linalg.norm(expected)
    assert f"{channels} channel" in report.notes[0]
    assert "all float32" not in " ".join(report.notes)


def test_a_model_too_narrow_for_int8_is_said_to_stay_float(tmp_path):
    model = keras.Sequential([keras.Input((*SIZE, 3)), keras.layers.Conv2D(8, 3), keras.layers.Conv2D(2, 1)])
    report = export_tflite(model, tmp_path / "m.tflite", quantize="int8", calibration=photos_of(3))
    assert report.check.score_error < 1e-5 and "all float32" in report.notes[-1]


def test_a_fourth_channel_is_not_made_up_for_calibration(tmp_path):
    with pytest.raises(sgr.InputError, match="all four channels"):
        model = model_of(4, keras.layers.Dense(3))
        export_tflite(model, tmp_path / "m.tflite", quantize="int8", calibration=photos_of(3))


def test_a_grey_model_with_one_sigmoid_channel_has_two_classes(tmp_path, invoke):
    model, photos = model_of(1, keras.layers.Conv2D(1, 1, activation="sigmoid")), photos_of(1)[:1]
    path = export_tflite(model, tmp_path / "m.tflite", output="probabilities").path
    expected = model(photos).numpy()
    np.testing.assert_allclose(
        invoke(path.read_bytes(), photos), np.concatenate([1 - expected, expected], -1), atol=1e-4
    )
    saved = export_savedmodel(model, tmp_path / "saved").path
    np.testing.assert_allclose(tf.nn.softmax(SavedModel(saved)(photos))[..., 1:], expected, atol=1e-4)
    loaded = tf.saved_model.load(str(saved))
    encoded = loaded.serve_encoded([tf.io.encode_png(photos[0].astype("uint8"))])
    np.testing.assert_allclose(tf.nn.softmax(encoded["scores"])[..., 1:], expected, atol=1e-3)


def test_a_softmax_among_several_outputs_is_not_applied_twice(tmp_path, invoke):
    def heads(x):
        presence = keras.layers.Dense(2)(keras.layers.GlobalAveragePooling2D()(x))
        return [keras.layers.Conv2D(3, 1, activation="softmax")(x), presence]

    model, photos = model_of(3, heads), photos_of(3)[:1]
    path = export_tflite(model, tmp_path / "m.tflite", output="probabilities").path
    np.testing.assert_allclose(invoke(path.read_bytes(), photos), model(photos)[0], atol=1e-4)


def test_the_reference_is_placed_on_the_cpu():
    devices = []
    spy = keras.layers.Lambda(lambda x: devices.append(tf.identity(x).device) or x, output_shape=lambda s: s)
    _reference(model_of(3, spy), (*SIZE, 3))
    assert devices[-1] == "/device:CPU:0"


def test_a_model_without_names_takes_the_datas_only_in_its_own_order(tmp_path):
    masks = np.random.default_rng(0).integers(3, size=(4, *SIZE))
    photos, names = (200 * np.eye(3)[masks]).astype(np.uint8), ["red", "green", "blue"]
    model = keras.Sequential([keras.Input((*SIZE, 3)), keras.layers.Dense(3, kernel_initializer="identity")])
    report = export_tflite(model, tmp_path / "m.tflite", data=sgr.data.from_arrays(photos, masks, names))
    assert TFLiteModel(report.path).description["class_names"] == names
    with pytest.raises(ExportRefused, match="order"):
        export_tflite(model, tmp_path / "m.tflite", data=sgr.data.from_arrays(photos, 2 - masks, names[::-1]))
