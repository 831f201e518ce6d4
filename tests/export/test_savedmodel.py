import io
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

import sgr_keras as sgr
from sgr_keras.export import SavedModel, export_savedmodel
from sgr_keras.inference.loading import open_runner


def test_any_batch_and_size(saved_model, segmenter):
    runner, layer = SavedModel(saved_model), keras.layers.TFSMLayer(saved_model)
    for shape in ((3, 21, 50, 3), (1, 40, 18, 3)):
        photos = np.random.default_rng(0).uniform(0, 255, shape).astype("float32")
        np.testing.assert_allclose(runner(photos), segmenter(photos), atol=1e-3)
        np.testing.assert_allclose(layer(photos), segmenter(photos), atol=1e-3)
    assert runner.description["class_names"] == segmenter.class_names


def test_prediction_reads_the_scores_before_they_are_enlarged(saved_model, segmenter, scenes):
    photos = scenes[0][:2].astype("float32")
    scores = open_runner(saved_model).logits(photos)
    assert scores.shape == (2, 16, 24, 3)
    np.testing.assert_allclose(scores, segmenter.scores_model()(photos), atol=1e-3)


def test_encoded_photos_of_different_sizes(saved_model, segmenter, scenes):
    photo, loaded = scenes[0][-1], tf.saved_model.load(str(saved_model))
    files = tf.stack([tf.io.encode_png(photo), tf.io.encode_jpeg(photo.repeat(2, 0).repeat(3, 1))])
    result = loaded.signatures["serve_encoded"](files=files)
    np.testing.assert_allclose(result["scores"][:1], segmenter(photo[None].astype("float32")), atol=1e-3)
    assert np.mean(result["classes"][1] == scenes[1][-1]) > 0.9
    assert "serving_default" in loaded.signatures


@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_encoded_photos_are_turned_upright(saved_model, scenes, byte_order):
    files, upright = [], []
    for orientation in range(1, 9):
        exif, file = Image.Exif(), io.BytesIO()
        exif.endian, exif[0x0112] = byte_order, orientation
        Image.fromarray(scenes[0][-1]).save(file, "PNG", exif=exif)
        files.append(file.getvalue())
        upright.append(tf.io.encode_png(np.asarray(ImageOps.exif_transpose(Image.open(file)))))
    loaded = tf.saved_model.load(str(saved_model))
    scores = loaded.serve_encoded(files)["scores"]
    np.testing.assert_allclose(scores, loaded.serve_encoded(upright)["scores"], atol=1e-4)


def test_encoded_photos_are_padded_as_in_prediction(framed, scenes, tmp_path):
    path, photo = export_savedmodel(framed(fit="pad"), tmp_path / "saved").path, scenes[0][-1][:, 8:32]
    loaded = tf.saved_model.load(str(path))
    classes = loaded.serve_encoded([tf.io.encode_png(photo)])["classes"][0]
    expected = sgr.inference.load_predictor(path).predict(photo).ids
    assert np.mean(classes == expected.repeat(2, 1)) > 0.97


def test_only_an_earlier_export_is_replaced(own_model, tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model, path = own_model(classify=True), tmp_path / "saved"
    finally:
        keras.config.set_dtype_policy("float32")
    export_savedmodel(model, path)
    export_savedmodel(model, path, class_names=["a", "b", "c"])
    assert SavedModel(path).description["class_names"] == ["a", "b", "c"]
    for name in ("notes.txt", "assets.extra/warmup_requests", "assets/words.txt", "variables/mine.npy"):
        (path / name).write_text("precious")
        with pytest.raises(sgr.InputError, match=f"more than an earlier export, such as {name}"):
            export_savedmodel(model, path)
        (path / name).unlink()


@pytest.mark.parametrize("name", ["saved_model.pb", "variables/variables.index", "assets.extra/sgr.json"])
def test_a_file_that_is_cut_short_gives_a_message(saved_model, tmp_path, name):
    path = shutil.copytree(saved_model, tmp_path / "saved")
    (path / name).write_bytes((path / name).read_bytes()[:100])
    with pytest.raises(sgr.InputError, match="damaged"):
        SavedModel(path)
