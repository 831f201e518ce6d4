import numpy as np
import pytest
import tensorflow as tf

from sgr_keras.export import gpu_problems
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.rewrites import fold_constants, suit_gpu_delegate

MATRIX = np.random.default_rng(0).normal(size=(1, 5, 8)).astype("float32")


def rows(x):
    return tf.reshape(x, (1, 8, 30))


MENDED = {
    "constant on the left": lambda x: tf.matmul(MATRIX, rows(x)),
    "adj_x or adj_y": lambda x: tf.matmul(rows(x), tf.abs(rows(x))[..., :7], adjoint_a=True),
    "batch axes": lambda x: tf.matmul(x, tf.reshape(x, (1, 3, 80))),
    "both sides are broadcast": lambda x: tf.reduce_mean(x, 1, True) - tf.reduce_max(x, 2, True),
    "drops an axis": lambda x: x[:, 2:-1, :, 1],
    "fewer than three": lambda x: tf.reduce_mean(x, (1, 2))[:, 1:],
}
REPORTED = {
    "no such op": lambda x: tf.sort(x),
    "four dimensions": lambda x: tf.reduce_max(tf.reshape(x, (1, 2, 4, 10, 3)), 1),
}


@pytest.mark.parametrize("rule", REPORTED)
def test_broken_rule_is_reported(convert, rule):
    assert rule in " ".join(gpu_problems(convert(REPORTED[rule])))


def test_flex_op_and_dynamic_shape_are_reported(convert):
    assert "CUSTOM" in gpu_problems(convert(tf.math.erf, flex=True))[0]
    assert "not static" in gpu_problems(convert(tf.nn.relu, (1, None, None, 3)))[0]


@pytest.mark.parametrize("rule", MENDED)
def test_broken_rule_is_mended_without_changing_the_values(convert, invoke, rule):
    content = convert(MENDED[rule])
    assert rule in " ".join(gpu_problems(content))
    model = FlatModel(content)
    suit_gpu_delegate(model)
    assert gpu_problems(model.to_bytes()) == []
    x = np.random.default_rng(1).normal(size=(1, 8, 10, 3)).astype("float32")
    np.testing.assert_allclose(invoke(model.to_bytes(), x), MENDED[rule](x), atol=1e-5)


def test_what_does_not_depend_on_the_photo_is_folded(convert, invoke):
    offsets = np.array([-1, 2, -3], "float32")
    model = FlatModel(convert(lambda x: x + offsets))
    (add,) = model.ops
    model.ops.insert(0, model.new_op("ABS", add.inputs[1:], model.add_tensor([3])))
    add.inputs[1] = model.ops[0].outputs[0]
    fold_constants(model)
    assert model.ops == [add]
    np.testing.assert_array_equal(
        invoke(model.to_bytes(), np.zeros((1, 8, 10, 3), "float32"))[0, 0, 0], [1, 2, 3]
    )
