"""One model that holds every public layer goes through everything that Keras can do to a model."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras import layers

X = np.random.default_rng(0).normal(size=(2, 6, 10, 3)).astype("float32")


def model_of_every_layer(graph):
    photo = keras.Input((None, None, 3))
    x = layers.SymbolicGraphReasoning(graph, 5)(keras.layers.Conv2D(7, 1)(photo))
    x = layers.SymbolicGraphReasoning(graph, 5, variant="paper")(x)
    x = layers.SymbolicGraphReasoning(graph.replace(embeddings=None), 5, propagation="attention", depth=2)(x)
    nodes, votes = layers.LocalToSemanticVoting(graph, 5)(x)
    nodes = layers.GraphReasoning(graph, normalization="row")(nodes)
    nodes = nodes * keras.ops.expand_dims(keras.ops.sigmoid(layers.ConceptPresence(graph)(nodes)), -1)
    return keras.Model(
        photo, keras.layers.Conv2D(4, 1)(layers.SemanticToLocalMapping(graph)([x, nodes, votes]))
    )


@pytest.fixture
def model(graph, trained):
    return trained(model_of_every_layer(graph))


def assert_same(result, model):
    np.testing.assert_allclose(result, model(X), rtol=1e-4, atol=1e-4)


def test_no_public_layer_is_missing(model):
    assert set(layers.__all__) <= {type(layer).__name__ for layer in model._flatten_layers()}


@pytest.mark.parametrize(
    ("backend", "imports"),
    [("tensorflow", "sgr_keras, keras"), ("jax", "keras, sgr_keras"), ("jax", "sgr_keras.layers, keras")],
)
def test_loads_and_trains_in_a_fresh_process(model, tmp_path, backend, imports):
    if backend == "jax":
        pytest.importorskip("jax")
    supervised = sgr.models.supervise(model)
    supervised.compile(keras.optimizers.SGD(1e-3))
    supervised.save(tmp_path / "model.keras")
    labels = np.random.default_rng(1).choice([0, 1, 2, 3, 255], X.shape[:3])
    np.savez(tmp_path / "data.npz", x=X, y=labels)
    script = f"""
import numpy as np, {imports}
model, data = keras.saving.load_model("model.keras"), np.load("data.npz")
before = model.predict_on_batch(data["x"])
np.savez("result.npz", before=before, loss=model.train_on_batch(data["x"], data["y"]))
"""
    environment = os.environ | {"KERAS_BACKEND": backend}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    result = np.load(tmp_path / "result.npz")
    assert_same(result["before"], model)
    assert result["loss"] == pytest.approx(float(supervised.compute_loss(X, labels, supervised(X))), rel=1e-3)


def test_clone_keeps_the_graph(model):
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    assert_same(clone(X), model)


def test_xla(model):
    assert_same(tf.function(model, jit_compile=True)(X), model)


def test_saved_model(model, tmp_path):
    model.export(tmp_path / "saved", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "saved")
    assert_same(loaded.serve(X), model)


def test_tflite_with_builtin_ops(model, tmp_path):
    report = sgr.export.export_tflite(model, tmp_path / "model.tflite", size=X.shape[1:3])
    runner = sgr.export.TFLiteModel(report.path)
    assert_same(np.concatenate([runner(image[None]) for image in X]), model)


@pytest.mark.parametrize("variant", ["default", "paper"])
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_at_512_by_512(graph, trained, policy, variant):
    # Positive and large, so that a sum over the pixels is far past float16's 65504.
    x = np.random.default_rng(0).uniform(0, 6, (1, 512, 512, 4)).astype("float32")
    plain, mixed = (
        layers.SymbolicGraphReasoning(graph, 5, variant, dtype=dtype) for dtype in ("float32", policy)
    )
    for layer in (plain, mixed):
        layer.build(x.shape)
        trained(layer)
    result, expected = mixed(x), np.asarray(plain(x))
    assert result.dtype.name == policy.removeprefix("mixed_")
    error = np.asarray(keras.ops.cast(result, "float32")) - expected
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(expected - x)
