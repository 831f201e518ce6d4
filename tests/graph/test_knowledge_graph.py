import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from sgr_keras import InputError, KnowledgeGraph
from sgr_keras.graph import from_edges, from_hierarchy, from_parents, merge, normalize_adjacency

TREE = {"thing": {"vehicle": ["car", "bus"], "sign": ["traffic light"]}, "nature": ["sky", "tree"]}


@st.composite
def graphs(draw):
    names = draw(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=6, unique=True))
    count = len(names)
    adjacency = draw(arrays(np.float32, (count, count), elements=st.floats(0, 1024, width=32)))
    vectors = draw(st.none() | arrays(np.float32, (count, 3), elements=st.floats(-9, 9, width=32)))
    parents = {names[i]: draw(st.sets(st.sampled_from(names[:i]))) for i in range(1, count)}
    return KnowledgeGraph(names, adjacency, vectors, parents=parents)


@given(graphs())
def test_any_graph_survives_its_file(tmp_path_factory, graph):
    path = tmp_path_factory.mktemp("saved") / "graph.json"
    graph.save(path)
    loaded = KnowledgeGraph.load(path)
    assert (loaded.names, loaded.classes, loaded.parents) == (graph.names, graph.classes, graph.parents)
    np.testing.assert_array_equal(loaded.adjacency, graph.adjacency)
    np.testing.assert_array_equal(loaded.embeddings, graph.embeddings)


@given(graphs(), st.sampled_from(["symmetric", "row", "none"]))
def test_normalisation_follows_its_formula_dense_or_sparse(graph, method):
    loops = graph.adjacency.astype(float) + np.eye(len(graph))
    half = np.diag(loops.sum(axis=0) ** -0.5)
    expected = {
        "none": loops,
        "row": np.diag(1 / loops.sum(axis=1)) @ loops,
        "symmetric": half @ loops @ half,
    }
    np.testing.assert_allclose(normalize_adjacency(graph.adjacency, method), expected[method], 1e-6, 1e-30)
    thin = normalize_adjacency(sparse.csr_matrix(graph.adjacency), method)
    np.testing.assert_allclose(thin.toarray(), expected[method], 1e-6, 1e-30)


def test_the_file_has_one_readable_edge_a_line(tmp_path):
    from_edges([("café", "road", 0.1)]).save(tmp_path / "graph.json")
    assert '    ["café", "road", 0.1]' in (tmp_path / "graph.json").read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"version": "1"}, "without quotes"),
        ({"edgs": []}, "Did you mean 'edges'"),
        ({"edges": [["car", "buss", 1]]}, "Did you mean 'bus'"),
        ({"edges": [["car", "bus"]]}, r"\[name, name, weight\]"),
        ({"vectors": [["car", [1]]]}, "no entry for 'thing'"),
    ],
)
def test_a_wrongly_edited_file_is_refused(tmp_path, change, message):
    (tmp_path / "graph.json").write_text(json.dumps(from_hierarchy(TREE).to_dict() | change))
    with pytest.raises(InputError, match=message):
        KnowledgeGraph.load(tmp_path / "graph.json")


def test_classes_are_matched_by_name_never_by_position():
    graph = from_hierarchy(TREE)
    graph = graph.replace(embeddings=np.arange(len(graph))[:, None])
    part = graph.subgraph(["Traffic_Light", "bus"])
    assert part.names == ["Traffic_Light", "bus", "thing", "vehicle", "sign"]
    assert part.classes == ["Traffic_Light", "bus"]
    assert part.embeddings[:2, 0].tolist() == [graph.names.index("traffic light"), graph.names.index("bus")]
    assert part.parents["Traffic_Light"] == ("sign",)
    assert np.flatnonzero(part.adjacency[1]).tolist() == [3]
    assert np.flatnonzero(part.ancestry()[1]).tolist() == [1, 2, 3]


def test_numeric_ids_are_not_confused():
    assert len(from_edges([("1-2", "12"), ("1.2", "-12")])) == 4


def test_shuffling_moves_classes_and_keeps_the_structure():
    graph = KnowledgeGraph.load("cifar100")
    shuffled = graph.shuffled(1)
    np.testing.assert_array_equal(shuffled.embeddings, graph.embeddings)
    assert sorted(shuffled.parents.values()) == sorted(graph.parents.values())
    assert sum(shuffled.parents[name] != graph.parents[name] for name in graph.classes) > 80
    for name in graph.classes:
        linked = np.flatnonzero(shuffled.adjacency[graph.index(name)]).tolist()
        assert linked == graph.indices(shuffled.parents[name])


def test_removing_edges_keeps_the_classes():
    bare = from_hierarchy(TREE).without_edges()
    assert (bare.parents, bare.adjacency.any()) == ({}, False)
    assert bare.classes == ["car", "bus", "traffic light", "sky", "tree"]


def test_a_graph_does_not_change_with_the_array_it_came_from():
    adjacency = np.zeros((2, 2), np.float32)
    graph = KnowledgeGraph(["a", "b"], adjacency)
    adjacency[0, 1] = 1
    assert not graph.adjacency.any()
    assert not graph.adjacency.flags.writeable


def test_merging_joins_by_name(caplog):
    tree = from_hierarchy({"vehicle": ["car", "bus"]}).replace(embeddings=np.eye(3))
    merged = merge(tree, from_edges([("Bus", "CAR", 0.5), ("car", "vehicle", 0.25)]))
    np.testing.assert_array_equal(merged.adjacency, [[0, 1, 1], [1, 0, 0.5], [1, 0.5, 0]])
    np.testing.assert_array_equal(merged.embeddings, np.eye(3))
    assert merged.parents == tree.parents
    assert merge(tree, from_edges([("car", "road")])).embeddings is None
    assert "no vectors" in caplog.text


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: from_hierarchy(TREE).subgraph(["buss", "lake"]), "'buss'. Did you mean 'bus'.*'lake'"),
        (lambda: from_hierarchy(TREE).subgraph(["bus", "Bus"]), "both name"),
        (lambda: from_parents([("a", "b"), ("b", "c"), ("c", "a")]), "cycle: '.' > '.' > '.' > '.'"),
        (lambda: from_parents([(i, i + 1) for i in range(101)]), "100 levels"),
        (lambda: KnowledgeGraph(["a", "b"], [[0, -1], [0, 0]]), "'a' to 'b' has weight -1"),
        (lambda: KnowledgeGraph(["a", "b"], sparse.csr_array([[0, 0], [np.nan, 0]])), "'b' to 'a'.*nan"),
        (lambda: KnowledgeGraph(["a", "a"], np.eye(2)), "repeats 'a'"),
        (lambda: KnowledgeGraph(["a"], np.eye(2)), "1 names"),
        (lambda: KnowledgeGraph(["a"], [[0]], [[np.inf]]), "infinity for 'a'"),
        (lambda: KnowledgeGraph.unconnected(map(str, range(5001))), "at most 5000"),
        (lambda: KnowledgeGraph.load("coco-stuf"), "Did you mean 'coco-stuff'"),
        (lambda: normalize_adjacency(np.eye(2), "rows"), "Did you mean 'row'"),
    ],
)
def test_errors_name_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()
