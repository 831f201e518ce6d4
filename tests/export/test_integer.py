"""Files with integer ops only."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras.export import TFLiteModel, export_tflite
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.integer import to_integer
from sgr_keras.export.versions import INT8_VERSIONS, min_runtime, raise_versions
from sgr_keras.inference.runners import start_interpreter

PHOTOS = np.random.default_rng(0).integers(0, 256, (24, 8, 10, 3), np.uint8)
KERNEL = np.random.default_rng(1).normal(0, 0.01, (1, 1, 3, 8)).astype("float32")


def features(photo):
    return tf.nn.conv2d(photo - 128, KERNEL, 1, "SAME")


def run_in_floats(model, photo):
    interpreter = start_interpreter(model.to_bytes())
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.set_tensor(source["index"], photo)
    interpreter.invoke()
    scale, zero = result["quantization"]
    return (interpreter.get_tensor(result["index"]).astype("float32") - zero) * scale


def every_op(photo):
    x = features(photo)
    rows = tf.reshape(x, (1, 80, 8))
    mixed = tf.nn.softmax(rows) @ tf.transpose(rows[:, :8], (0, 2, 1))
    pooled = tf.nn.avg_pool2d(x, 2, 2, "SAME") - tf.nn.max_pool2d(x, 2, 2, "SAME")
    parts = [
        tf.reshape(mixed, x.shape),
        tf.transpose(tf.reshape(tf.tanh(x), (1, 10, 8, 8)), (0, 2, 1, 3)),
        tf.tanh(x) * tf.reduce_max(x, -1, True) + tf.reduce_mean(x, (1, 2), True),
        tf.math.log(tf.sigmoid(x) + 1) + tf.math.rsqrt(tf.nn.relu6(x) + 1),
        tf.nn.leaky_relu(x) + x * tf.nn.relu6(x + 3) * (1 / 6),
        tf.nn.relu(x) + tf.reduce_sum(x, -1, True),
        tf.image.resize(pooled, (8, 10)) + tf.image.resize(pooled, (8, 10), "nearest"),
        tf.nn.depth_to_space(pooled, 2),
        tf.slice(tf.pad(x, [[0, 0], [1, 1], [0, 0], [0, 0]]), (0, 0, 0, 0), x.shape),
    ]
    return tf.concat(parts, -1)


@pytest.mark.filterwarnings("ignore:Statistics for quantized inputs")
def test_every_op_is_right_and_has_the_version_that_tensorflow_gives(convert, versions):
    ours = FlatModel(convert(every_op))
    to_integer(ours, PHOTOS)
    raise_versions(ours)
    expected = every_op(PHOTOS[:1].astype("float32")).numpy()
    errors = run_in_floats(ours, PHOTOS[:1]) - expected
    assert np.sqrt(np.square(errors).mean((0, 1, 2))).max() < 0.05 * expected.std()

    traced = tf.function(every_op, autograph=False).get_concrete_function(tf.TensorSpec((1, 8, 10, 3)))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([photo[None].astype("float32")] for photo in PHOTOS[:2])
    theirs = FlatModel(converter.convert())
    # Other tests run the rest.
    elsewhere = {"ARG_MAX", "DEPTHWISE_CONV_2D", "DEQUANTIZE", "FULLY_CONNECTED"}
    for kind in INT8_VERSIONS.keys() - elsewhere:
        assert versions(ours)[kind] == versions(theirs)[kind], kind
    assert min_runtime(ours) == "2.15.0"


def test_a_division_becomes_products(convert):
    def function(photo):
        return features(photo) / (tf.sigmoid(tf.reduce_mean(features(photo), -1, True)) + 0.1)

    model, expected = FlatModel(convert(function)), function(PHOTOS[:1].astype("float32")).numpy()
    to_integer(model, PHOTOS)
    assert "DIV" not in map(model.kind, model.ops)
    assert np.linalg.norm(run_in_floats(model, PHOTOS[:1]) - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda photo: tf.sin(features(photo), name="wave") + 1, "SIN at wave.*no integer form"),
        (lambda photo: tf.argmax(features(photo), -1, tf.int32) + 1, "ADD at .*no integer form"),
        (lambda photo: photo / features(photo)[..., :1], "DIV at .*not always positive"),
    ],
)
def test_an_op_with_no_integer_form_is_named(convert, function, message):
    with pytest.raises(sgr.InputError, match=message):
        to_integer(FlatModel(convert(function)), PHOTOS)


def test_a_segmenter_with_its_sgr_layer_has_no_float_and_is_right(integer_file, segmenter, scenes):
    model = FlatModel(integer_file.path.read_bytes())
    assert {model.dtype(tensor) for tensor in range(len(model.tensors))} == {"uint8", "int8", "int32"}
    assert [model.dtype(t) for t in (*model.graph.inputs, *model.graph.outputs)] == ["uint8", "int8"]
    assert "BATCH_MATMUL" in map(model.kind, model.ops)
    assert f"{model.scales(model.graph.outputs[0])[0]:.6g}" in integer_file.notes[-1]
    scores = tf.image.resize(TFLiteModel(integer_file.path)(scenes[0][16:]), (32, 48))
    expected = segmenter(scenes[0][16:].astype("float32"))
    assert np.linalg.norm(scores - expected) < 0.1 * np.linalg.norm(expected)
    assert integer_file.check.drop < 0.01


@pytest.mark.parametrize("output", ["probabilities", "classes"])
def test_the_other_outputs(tmp_path, output):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((8, 10, 3)), keras.layers.Rescaling(1 / 64, -2), keras.layers.Dense(3)]
    )
    path = tmp_path / "m.tflite"
    export_tflite(model, path, quantize="integer", calibration=PHOTOS, output=output)
    logits, expected = TFLiteModel(path)(PHOTOS), model(PHOTOS.astype("float32"))
    assert np.mean(logits.argmax(-1) == np.argmax(expected, -1)) > 0.97
    if output == "probabilities":
        assert np.abs(np.exp(logits) - tf.nn.softmax(expected)).mean() < 0.005


def test_only_integer_files_need_format_version_3(files, integer_file):
    paths = files / "int8.tflite", integer_file.path
    assert [TFLiteModel(path).description["export"]["version"] for path in paths] == [2, 3]


def test_a_stored_version_3_file_gives_the_same_scores():
    stored = np.load(Path(__file__).with_name("version-3.npz"))
    model = TFLiteModel(Path(__file__).with_name("version-3.tflite"))
    # Keras's own logits are stored. Integers, and kernels that round differently, stray a little from them.
    np.testing.assert_allclose(model(stored["photos"]), stored["logits"], atol=0.1)
