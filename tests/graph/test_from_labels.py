import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sgr_keras import InputError
from sgr_keras.graph import default_graph, from_labels, load_graph
from sgr_keras.graph.wordnet import database

NAMES = ["a", "b", "c", "d"]


@given(
    st.lists(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 3)), max_size=3)
)
def test_touching_equals_a_count_of_neighbouring_pixels(masks):
    borders = np.zeros((4, 4))
    for mask in masks:
        for y, x in np.ndindex(mask.shape):
            for other in [*mask[y + 1 : y + 2, x], *mask[y, x + 1 : x + 2]]:
                borders[mask[y, x], other] += other != mask[y, x]
    borders += borders.T
    whole = borders.sum(axis=1).clip(min=1)
    expected = (borders / np.sqrt(np.outer(whole, whole))).round(3)
    adjacency = from_labels(NAMES, masks, cooccurrence=False).adjacency
    np.testing.assert_allclose(adjacency, expected * (expected >= 0.05), atol=1e-6)


@pytest.mark.parametrize(("gap", "weight"), [(5, 1), (20, 0)])
def test_classes_touch_across_an_outline_but_not_across_a_void(gap, weight):
    assert from_labels(NAMES, [np.array([[0, *[-1] * gap, 1]])]).adjacency[0, 1] == weight


def test_a_class_that_is_everywhere_goes_with_nothing():
    adjacency = from_labels(NAMES, [[0, 1, 2]] * 9 + [[0, 3]] * 9).adjacency
    assert np.argwhere(adjacency).tolist() == [[1, 2], [2, 1]]
    assert adjacency[1, 2] == pytest.approx(8 / 10)


def test_an_id_past_the_classes_is_refused():
    with pytest.raises(InputError, match="class id 255"):
        from_labels(NAMES, [np.full((2, 2), 255)])


def test_the_default_takes_the_closest_built_in_graph_and_adds_the_labels():
    graph, sentence = default_graph(["Car", "sky", "road"], iter([np.array([[0, 2]])]))
    assert graph.names[:3] == graph.classes == ["Car", "sky", "road"]
    assert (graph.parents["Car"], graph.adjacency[0, 2]) == (("road user",), 1)
    camvid = load_graph("camvid")
    np.testing.assert_array_equal(graph.embeddings[0], camvid.embeddings[camvid.index("car")])
    assert "camvid" in sentence
    assert "labels" in sentence


def test_a_background_class_does_not_hide_a_built_in_graph():
    graph, sentence = default_graph(["_background_", "zebra", "giraffe"], [np.array(1), np.array(-1)])
    assert graph.parents["zebra"] == ("animal-things",)
    assert "labels" not in sentence


def test_the_default_needs_no_wordnet(monkeypatch):
    monkeypatch.setattr(database, "find_wordnet", lambda: None)
    graph, sentence = default_graph(["okapi", "Okapi", "<b>x</b>"], [np.array([[0, 2]])])
    assert (len(graph), graph.embeddings, graph.adjacency[0, 2]) == (3, None, 1)
    assert "WordNet is not installed" in sentence
