import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import sgr_keras as sgr
from sgr_keras.layers import (
    GraphReasoning,
    LocalToSemanticVoting,
    SemanticToLocalMapping,
    SymbolicGraphReasoning,
)

X = np.random.default_rng(2).normal(size=(2, 5, 7, 9)).astype("float32")


def relu(x):
    return np.maximum(x, 0)


def built(graph, **options):
    layer = SymbolicGraphReasoning(graph, node_dim=8, **options)
    layer.build((None, None, None, 9))
    return layer


def symmetric(adjacency):
    looped = adjacency + np.eye(len(adjacency))
    scale = np.diag(looped.sum(axis=0) ** -0.5)
    return scale @ looped @ scale


def reasoning_kernel(layer):
    return np.vstack([layer.reasoning.steps[0].kernel, layer.reasoning.word_kernel]).astype(float)


def test_paper_variant_equals_the_tiled_equations(graph, trained):
    layer = trained(built(graph, variant="paper"))
    w_a, w_ps = layer.voting.vote_kernel.numpy().T, layer.voting.node_kernel.numpy()
    # Any weights do for the node's half of the score, which is why the layer keeps none.
    w_s = np.concatenate([np.random.default_rng(3).normal(size=8), layer.mapping.score_kernel.numpy()[:, 0]])
    for image, result in zip(X, np.asarray(layer(X)), strict=True):
        x = image.reshape(35, 9).astype(float)
        h_ps = softmax(x @ w_a, axis=1).T @ (x @ w_ps)
        h_g = relu(
            symmetric(graph.adjacency) @ np.hstack([relu(h_ps), graph.embeddings]) @ reasoning_kernel(layer)
        )
        tiled = np.concatenate([np.tile(h_g, (35, 1, 1)), np.tile(x[:, None], (1, 6, 1))], axis=-1)
        expected = x + relu(softmax(tiled @ w_s, axis=0) @ h_g @ layer.mapping.kernel.numpy())
        assert np.abs(expected - x).max() > 0.1
        np.testing.assert_allclose(result.reshape(35, 9), expected, rtol=1e-5, atol=1e-5)


def test_default_variant_equals_its_equations(graph, trained):
    layer = trained(built(graph, return_presence=True))
    voting = {weight.name: weight.numpy() for weight in layer.voting.weights}
    # car, bus, sky and dog, each with its ancestors
    lineage = np.array([[1, 1, 0, 0, 1, 0], [1, 0, 1, 0, 1, 0], [0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 1]])
    for image, result, presence in zip(X, *map(np.asarray, layer(X)), strict=True):
        x = image.reshape(35, 9).astype(float)
        votes = softmax(x @ voting["vote_kernel"].T + voting["vote_bias"].T, axis=1)
        shares = (votes @ lineage).mean(axis=0)[:, None]
        h = (votes @ lineage).T @ x / 35 / (shares + 1 / 1024) @ voting["node_kernel"]
        h += np.log1p(1024 * shares) * voting["share_kernel"]
        h += relu(
            symmetric(graph.adjacency) @ np.hstack([relu(h), graph.embeddings]) @ reasoning_kernel(layer)
        )
        logits = (h * layer.presence.kernel.numpy()).sum(axis=1) + layer.presence.bias.numpy()[:, 0]
        logits[[0, 1, 2, 5]] += (h[[4, 0, 0, 4]] * layer.presence.parent_kernel.numpy()[[0, 1, 2, 5]]).sum(
            axis=1
        )
        read = lineage / lineage.sum(axis=1, keepdims=True) @ (h * expit(logits)[:, None])
        np.testing.assert_allclose(presence, logits, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(
            result.reshape(35, 9), x + votes @ read @ layer.mapping.kernel.numpy(), atol=1e-5
        )


@pytest.mark.parametrize("variant", ["default", "paper"])
def test_strength_scales_what_is_added(graph, trained, variant):
    full, weak = trained(built(graph, variant=variant)), built(graph, variant=variant, strength=0.25)
    weak.set_weights(full.get_weights())
    np.testing.assert_allclose(weak(X) - X, 0.25 * (full(X) - X), atol=1e-5)


def test_different_pixels_read_different_nodes_only_in_the_default(graph, trained):
    def rank_of_update(variant):
        update = np.asarray(trained(built(graph, variant=variant))(X))[0] - X[0]
        return np.linalg.matrix_rank(update.reshape(35, 9), tol=1e-3)

    assert (rank_of_update("paper"), rank_of_update("default")) == (1, len(graph.classes))


@pytest.mark.parametrize("options", [{}, {"variant": "paper"}, {"propagation": "attention", "depth": 2}])
def test_removing_an_edge_changes_the_output(graph, trained, options):
    adjacency = graph.adjacency.copy()
    adjacency[tuple(np.argwhere(adjacency)[0])] = 0
    whole, cut = (trained(built(g, **options))(X) for g in (graph, graph.replace(adjacency=adjacency)))
    assert np.abs(whole - cut).max() > 1e-3


@pytest.mark.parametrize("variant", ["default", "paper"])
def test_a_new_layer_barely_changes_its_input_yet_every_weight_learns(graph, variant):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((None, None, 9)), built(graph.replace(embeddings=None), variant=variant)]
    )
    assert np.linalg.norm(model(X) - X) < 0.02 * np.linalg.norm(X)
    before = model.get_weights()
    assert "embeddings" in [weight.name for weight in model.trainable_weights]
    model.compile(keras.optimizers.Adam(0.01), "mse", run_eagerly=True)
    model.train_on_batch(X, X + 1)
    assert all((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))


def test_the_default_does_not_depend_on_resolution(graph, trained):
    layer = trained(built(graph))
    np.testing.assert_allclose(layer(X.repeat(4, 1).repeat(4, 2))[:, ::4, ::4], layer(X), atol=1e-4)


def test_the_three_modules_compose_by_hand(graph, trained):
    whole = trained(built(graph, variant="paper"))
    x = keras.Input((None, None, 9))
    nodes, votes = LocalToSemanticVoting(graph, 8, "paper")(x)
    nodes = GraphReasoning(graph, "paper")(nodes)
    model = keras.Model(x, SemanticToLocalMapping(graph, "paper")([x, nodes, votes]))
    model.set_weights(whole.get_weights())
    np.testing.assert_allclose(model(X), whole(X), atol=1e-6)


@settings(max_examples=12)
@given(st.permutations(range(5)), st.sampled_from(["default", "paper"]), st.integers(0, 100))
def test_permuting_the_nodes_with_their_weights_changes_nothing(trained, order, variant, seed):
    adjacency, names = np.random.default_rng(seed).random((5, 5)), np.array(list("abcde"))
    parents = {"a": ["e"], "b": ["e"]}
    first = trained(built(sgr.KnowledgeGraph(names, adjacency, parents=parents), variant=variant), seed)
    second = built(
        sgr.KnowledgeGraph(names[order], adjacency[order][:, order], parents=parents), variant=variant
    )
    second.set_weights(first.get_weights())
    for old, new in zip(first._flatten_layers(), second._flatten_layers(), strict=True):
        for name, rows in getattr(new, "row_names", {}).items():
            moved = [old.row_names[name].index(row) for row in rows]
            getattr(new, name).assign(getattr(old, name).numpy()[moved])
    np.testing.assert_allclose(second(X), first(X), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda g: SymbolicGraphReasoning(g.adjacency), "must be a KnowledgeGraph; got ndarray"),
        (lambda g: SymbolicGraphReasoning(g, node_dim=0), "`node_dim` must be a positive integer"),
        (lambda g: SymbolicGraphReasoning(g, variant="papr"), "Did you mean 'paper'"),
        (lambda g: SymbolicGraphReasoning(g, variant="paper", return_presence=True), "no concept presence"),
        (lambda g: SymbolicGraphReasoning(g, normalization="sym"), "'symmetric'"),
        (lambda g: SymbolicGraphReasoning(g)(keras.Input((9,))), "needs one feature map"),
        (lambda g: SymbolicGraphReasoning(g)(keras.Input((4, 4, None))), "known number of channels"),
        (lambda g: built(g)(X[..., :5]), "9"),
        (lambda g: GraphReasoning(g)(keras.Input((5, 8))), r"\[batch, 6, features\]"),
        (lambda g: SymbolicGraphReasoning(g, strength=0), "positive number; got 0"),
        (lambda g: SemanticToLocalMapping(g)(X), r"\[x, nodes, votes\]"),
        (lambda g: SemanticToLocalMapping(g)([X, np.zeros((2, 6, 8)), X]), "graph's 4 classes"),
    ],
)
def test_mistakes_are_named(graph, attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt(graph)
