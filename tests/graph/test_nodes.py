import csv
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from sgr_keras import InputError
from sgr_keras.graph import normalize_adjacency
from sgr_keras.training.nodes import NodeClassifier, classify_nodes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_network_is_two_graph_convolutions(form):
    random = np.random.default_rng(0)
    adjacency, features = random.random((5, 5)), random.normal(size=(5, 7))
    model = NodeClassifier(form(adjacency), 3, form(features))
    p, (first, second) = normalize_adjacency(adjacency), model.get_weights()
    expected = p @ np.maximum(p @ features @ first, 0) @ second
    np.testing.assert_allclose(model(np.array([4, 1])), expected[[4, 1]], atol=1e-5)


def test_plain_fit_equals_the_quick_one():
    nodes, labels = np.array([0, 3]), np.array([0, 1])
    plain, quick, untrained = (NodeClassifier(np.eye(4, k=1), 2) for _ in range(3))
    plain.fit(nodes, labels, epochs=5, verbose=0)
    quick.fit_quickly(nodes, labels, epochs=5)
    np.testing.assert_allclose(plain.get_weights()[0], quick.get_weights()[0], atol=1e-5)
    assert np.abs(plain.get_weights()[0] - untrained.get_weights()[0]).max() > 0.01


def test_the_karate_club_example(tmp_path, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/karate_club.py"))["main"](tmp_path / "club.png")
    assert int(capsys.readouterr().out.split()[0]) >= 32
    assert (tmp_path / "club.png").read_bytes().startswith(b"\x89PNG")


def test_cora(real_data):
    cora = np.load(real_data / "cora.npz")
    features = sparse.csr_array(cora["features"] / cora["features"].sum(axis=1, keepdims=True))
    edges = sparse.coo_array((np.ones(len(cora["edges"])), cora["edges"].T), shape=(2708, 2708))
    found = classify_nodes(
        edges + edges.T, {node: cora["labels"][node] for node in cora["train_idx"]}, features
    )
    assert np.mean([found[node].label == cora["labels"][node] for node in cora["val_idx"]]) > 0.77


def test_the_command_labels_what_it_can_reach(sgr_cli, tmp_path):
    pairs = [f"{side}{i},{side}{j}" for side in "ab" for i in range(5) for j in range(i)]
    (tmp_path / "edges.csv").write_text("\n".join(["source,target", *pairs, "a4,b4", "=1+1,../x"]))
    (tmp_path / "labels.csv").write_text("node;label\nb0;right\nA0;left\na1;\n")
    out = tmp_path / "out.csv"
    result = sgr_cli("graph", "classify", tmp_path / "edges.csv", tmp_path / "labels.csv", "--out", out)
    labels = {row["node"]: row["label"] for row in csv.DictReader(out.read_text().splitlines())}
    expected = {f"{side}{i}": label for side, label in {"a": "left", "b": "right"}.items() for i in range(5)}
    assert labels == expected | {"'=1+1": "", "../x": ""}
    assert "2 nodes are left blank" in result.stdout


@pytest.mark.parametrize(("labels", "message"), [({0: "a"}, "two classes"), ({0: "a", 9: "b"}, "no node 9")])
def test_unusable_labels(labels, message):
    with pytest.raises(InputError, match=message):
        classify_nodes(np.ones((3, 3)), labels)
