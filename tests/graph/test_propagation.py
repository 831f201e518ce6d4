import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from sgr_keras import InputError
from sgr_keras.graph import normalize_adjacency
from sgr_keras.layers import GraphAttention, GraphConvolution
from sgr_keras.nodes import sparse_tensor

FOUR_NODES = [[0, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0], [1, 0, 1, 0]]
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse_tensor], ids=["dense", "sparse"])


@FORMS
@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("none", [2, 12, 6, 10]),
        ("row", [1, 4, 3, 10 / 3]),
        ("symmetric", [0.81649658, 4.44948974, 2, 4.63299316]),
    ],
)
def test_the_worked_four_node_example(form, method, expected):
    layer = GraphConvolution(2, activation="relu", use_bias=False)
    layer.build([(4, 2), (4, 4)])
    layer.set_weights([np.array([[1, -1], [-1, 1]])])
    result = layer(
        [np.array([[i, -i] for i in range(4)], "f"), form(normalize_adjacency(FOUR_NODES, method))]
    )
    np.testing.assert_allclose(result, np.column_stack([expected, np.zeros(4)]), rtol=1e-6)


@FORMS
@pytest.mark.parametrize("shape", [(6, 4), (2, 6, 4)])
@pytest.mark.parametrize("kind", [GraphConvolution, GraphAttention])
def test_layers_equal_their_equations(form, shape, kind):
    random = np.random.default_rng(0)
    features = random.normal(size=shape).astype("f")
    p = (random.random((6, 6)) * (random.random((6, 6)) < 0.5)).astype("f")
    p[3] = 0
    layer = kind(3, activation="tanh", use_bias=True)
    layer.build([shape, p.shape])
    layer.set_weights([random.normal(size=weight.shape) for weight in layer.weights])
    kernel, bias, *attention = layer.get_weights()
    z, weights = features @ kernel, p
    if attention:
        scores = z @ attention[0] + (z @ attention[1]).swapaxes(-1, -2)
        weights = p * np.exp(np.maximum(scores, 0.2 * scores))
        weights /= weights.sum(axis=-1, keepdims=True).clip(min=1e-30)
    np.testing.assert_allclose(layer([features, form(p)]), np.tanh(weights @ z + bias), atol=1e-5)


@pytest.mark.parametrize("kind", [GraphConvolution, GraphAttention])
def test_sparse_and_dense_gradients_agree(kind):
    features, p = np.random.default_rng(0).normal(size=(4, 5)).astype("f"), normalize_adjacency(FOUR_NODES)
    layer, gradients = kind(3, activation="tanh"), []
    for form in (np.asarray, sparse_tensor):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer([features, form(p)]) ** 2)
        gradients.append(np.concatenate([np.ravel(g) for g in tape.gradient(loss, layer.weights)]))
    np.testing.assert_allclose(*gradients, atol=1e-5)


def test_a_million_edges_never_become_dense():
    nodes, random = 200_000, np.random.default_rng(0)
    edges = sparse.coo_array((np.ones(10**6), random.integers(nodes, size=(2, 10**6))), (nodes, nodes))
    p, features = normalize_adjacency(edges), random.normal(size=(nodes, 3)).astype("f")
    layer = GraphConvolution(2, activation=None)
    result = layer([features, sparse_tensor(p)])
    np.testing.assert_allclose(result, p @ features @ layer.get_weights()[0], atol=1e-4)


def test_a_mismatched_graph_is_named():
    with pytest.raises(InputError, match=r"\[M, M\]"):
        GraphConvolution(2)([np.ones((5, 3)), np.eye(4)])
