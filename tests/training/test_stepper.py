import keras
import numpy as np
import pytest
import tensorflow as tf

from sgr_keras.models.blocks import ConvNorm
from sgr_keras.training.optimizers import FusedOptimizer, WarmupAndDecay, WeightAverage
from sgr_keras.training.settings import Finetune
from sgr_keras.training.stepper import partly_frozen


@pytest.mark.parametrize("name", ["adamw", "sgd"])
def test_updates_equal_numpy(name):
    rng = np.random.default_rng(0)
    values, factors, decays = [rng.normal(size=(2, 3)), rng.normal(size=3)], [0.25, 1], [0.1, 0]
    variables = [keras.Variable(value, dtype="float32") for value in values]
    phase = Finetune(optimizer=name, learning_rate=0.1, weight_decay=0.1, warmup=0.4)
    optimizer = FusedOptimizer(phase, WarmupAndDecay(phase, 5), {id(variables[0]): 0.25})
    first, second = [0, 0], [0, 0]
    for step in range(5):
        gradients = [rng.normal(size=value.shape) for value in values]
        optimizer.apply([tf.constant(gradient, tf.float32) for gradient in gradients], variables)
        decayed = (1 - step / 5) ** 0.9 if name == "sgd" else (1 + np.cos(np.pi * step / 5)) / 2
        for i, gradient in enumerate(gradients):
            rate = 0.1 * factors[i] * min(1, (step + 1) / 2) * decayed
            if name == "sgd":
                first[i] = 0.9 * first[i] + gradient + decays[i] * values[i]
                values[i] = values[i] - rate * first[i]
            else:
                first[i], second[i] = 0.9 * first[i] + 0.1 * gradient, 0.999 * second[i] + 0.001 * gradient**2
                move = first[i] / (1 - 0.9 ** (step + 1)) / np.sqrt(second[i] / (1 - 0.999 ** (step + 1)))
                values[i] = values[i] * (1 - rate * decays[i]) - rate * move
    for variable, value in zip(variables, values, strict=True):
        np.testing.assert_allclose(variable.numpy(), value, atol=2e-5)


def test_the_average_starts_with_a_short_memory_and_swaps_back():
    weight = keras.Variable([0.0], trainable=False)
    average, expected = WeightAverage([weight], 0.3), 0.0
    for step in range(1, 6):
        weight.assign([float(step)])
        average.update(tf.constant(step))
        momentum = min(0.3, (1 + step) / (10 + step))
        expected = momentum * expected + (1 - momentum) * step
    average.swap()
    assert weight.numpy()[0] == pytest.approx(expected)
    average.swap()
    assert weight.numpy()[0] == 5


def test_freezing_is_undone_except_what_the_user_froze(tiny):
    inner = tiny.backbone()
    first, second = (layer for layer in inner.layers if layer.weights)
    backbone = keras.Sequential([keras.Input((None, None, 3)), inner])
    first.norm.trainable = False
    before = list(map(id, backbone.trainable_weights))
    with partly_frozen(backbone, Finetune(freeze_layers=1, freeze_batch_norm=True)):
        assert list(map(id, backbone.trainable_weights)) == [id(second.kernel)]
    assert list(map(id, backbone.trainable_weights)) == before


def test_only_wide_depthwise_kernels_are_frozen():
    layers = [ConvNorm(None, 3), ConvNorm(None, 5), ConvNorm(4, 5)]
    backbone = keras.Sequential([keras.Input((8, 8, 3)), *layers])
    with partly_frozen(backbone, Finetune(freeze_wide_kernels=True)):
        assert [layer.kernel.trainable for layer in layers] == [True, False, True]
