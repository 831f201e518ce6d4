import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras.export import quantize
from sgr_keras.export.calibration import int8_grid, observe
from sgr_keras.export.equalize import equalize
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.rewrites import drop_whole_crops, split_hard_swish

PHOTOS = np.random.default_rng(0).normal(size=(33, 8, 10, 3)).astype("float32")


def network(uneven=1.0, branch=1.0):
    """An inverted residual block whose channels' ranges differ by up to `uneven` times."""
    random = np.random.default_rng(1)

    def weights(*shape):
        return random.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype("float32")

    ranges = np.geomspace(1, 1 / uneven, 32, dtype="float32")
    stem, expand, depthwise = weights(3, 3, 3, 24), weights(1, 1, 24, 32) * ranges, weights(3, 3, 32, 1)
    depthwise *= 40 / ranges[:, None]
    gate, project, last = weights(1, 1, 32, 32), weights(1, 1, 32, 24) * branch, weights(1, 1, 24, 5)

    def call(photo):
        x = tf.nn.conv2d(photo, stem, 1, "SAME")
        y = tf.nn.conv2d(x, expand, 1, "SAME")
        y = y * tf.nn.relu6(y + 3) * (1 / 6)
        y = tf.nn.relu(tf.nn.depthwise_conv2d(y, depthwise, (1, 1, 1, 1), "SAME"))
        y *= tf.sigmoid(tf.nn.conv2d(tf.reduce_mean(y, (1, 2), True), gate, 1, "SAME"))
        return tf.nn.conv2d(x + tf.nn.conv2d(y, project, 1, "SAME"), last, 1, "SAME")

    return call


@pytest.fixture
def int8_error(convert, invoke):
    def measure(function):
        model, expected = FlatModel(convert(function)), function(PHOTOS[:1]).numpy()
        quantize.to_int8(model, PHOTOS[1:])
        return np.linalg.norm(invoke(model.to_bytes(), PHOTOS[:1]) - expected) / np.linalg.norm(expected)

    return measure


def test_splitting_and_equalizing_change_nothing_in_float(convert, invoke):
    function = network(uneven=30)
    model = FlatModel(convert(function))
    assert sum(split_hard_swish(model, op) for op in list(model.ops) if model.has_weights(op)) == 1
    activities = observe(model, PHOTOS)
    equalize(model, activities)
    np.testing.assert_allclose(invoke(model.to_bytes(), PHOTOS[:1]), function(PHOTOS[:1]), atol=1e-4)
    for tensor, measured in observe(model, PHOTOS).items():
        np.testing.assert_allclose(activities[tensor].high, measured.high, rtol=1e-3, atol=1e-4)


def test_equalizing_rescues_uneven_channels(int8_error, monkeypatch):
    equalized = int8_error(network(uneven=30))
    monkeypatch.setattr(quantize, "equalize", lambda *_: None)
    assert equalized < 0.06
    assert int8_error(network(uneven=30)) > 2 * equalized


@pytest.mark.parametrize("branch", [1e-7, 1e5])
def test_a_sum_of_very_unequal_branches(int8_error, branch):
    assert int8_error(network(branch=branch)) < 0.06


def test_a_dead_layer(int8_error):
    def function(photo):
        x = tf.nn.conv2d(photo, np.ones((1, 1, 3, 24), "float32"), 1, "SAME")
        dead = tf.nn.relu(tf.nn.conv2d(tf.abs(x), -np.ones((1, 1, 24, 24), "float32"), 1, "SAME") - 1)
        return tf.nn.conv2d(x + dead, np.ones((1, 1, 24, 2), "float32"), 1, "SAME")

    assert int8_error(function) < 0.05


def padded_and_cropped(crop):
    """A float stem, a padded int8 convolution, a crop, and a last convolution."""
    random = np.random.default_rng(2)
    shapes = (1, 1, 3, 24), (3, 3, 24, 24), (1, 1, 24, 24), (1, 1, 24, 2)
    stem, padded, after, last = (random.normal(0, 0.2, shape).astype("float32") for shape in shapes)

    def call(photo):
        x = tf.pad(tf.nn.relu(tf.nn.conv2d(photo, stem, 1, "SAME")), [[0, 0], [2, 2], [2, 2], [0, 0]])
        x = crop(tf.nn.conv2d(x, padded * np.geomspace(1, 0.1, 24, dtype="float32"), 1, "VALID"))
        return tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(x, after, 1, "SAME")), last, 1, "SAME")

    return call


@pytest.mark.parametrize("crop", [lambda x: x[:, :7, :9], lambda x: x[..., ::-1][:, 1:]])
def test_pads_and_crops_do_not_leave_int8(convert, int8_error, crop):
    model = FlatModel(convert(padded_and_cropped(crop)))
    quantize.to_int8(model, PHOTOS[1:])
    kinds = list(map(model.kind, model.ops))
    assert kinds[:4] == ["CONV_2D", "QUANTIZE", "PAD", "CONV_2D"]
    assert kinds.count("QUANTIZE") == 1
    assert int8_error(padded_and_cropped(crop)) < 0.06


@pytest.mark.parametrize(("step", "slices"), [(1, 0), (-1, 1)])
def test_only_a_crop_that_changes_nothing_is_dropped(convert, invoke, step, slices):
    model = FlatModel(convert(lambda x: tf.abs(x[:, 1::2, 1::2])))
    crop, whole = model.ops[0], model.shape(model.graph.inputs[0])
    crop.builtinOptions.beginMask = crop.builtinOptions.endMask = 0b1111
    for place, value in enumerate([0, 0, step], 1):
        crop.inputs[place] = model.add_constant(np.full(model.shape(crop.inputs[place]), value, np.int32))
    for op in model.ops:
        model.tensors[op.outputs[0]].shape = whole
    expected = invoke(model.to_bytes(), PHOTOS[:1])
    drop_whole_crops(model)
    assert list(map(model.kind, model.ops)).count("STRIDED_SLICE") == slices
    np.testing.assert_array_equal(invoke(model.to_bytes(), PHOTOS[:1]), expected)


def test_float16_keeps_what_it_cannot_hold(convert, invoke):
    kernel = np.full((1, 1, 3, 400), 1e6, "float32")
    model = FlatModel(convert(lambda x: tf.nn.conv2d(x, kernel, 1, "SAME")))
    quantize.to_float16(model)
    np.testing.assert_allclose(invoke(model.to_bytes(), np.ones_like(PHOTOS[:1])), 3e6)


@given(st.floats(-1e4, 1e4), st.floats(0, 1e4))
def test_grid_covers_its_range_and_holds_zero(low, span):
    scale, zero = int8_grid(low, low + span)
    assert -128 <= zero <= 127
    assert (-128.501 - zero) * scale <= low <= low + span <= (127.501 - zero) * scale
