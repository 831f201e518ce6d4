import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sgr_keras import InputError
from sgr_keras.graph import (
    default_graph,
    from_hierarchy,
    graph_for_labels,
    label_classes,
    load_graph,
    suggest_place,
)
from sgr_keras.graph.wordnet import database

STREET = from_hierarchy(
    {"background": None, "vehicle": ["car", "bus", {"bike": ["moped", "bicycle"]}], "scene": ["road", "sky"]}
)
CAMVID_RENAMES = {
    "building": "building or wall",
    "road": "roadway",
    "sidewalk": "pavement",
    "tree": "vegetation",
    "car": "motor vehicle",
    "bicyclist": "rider",
}
needs_wordnet = pytest.mark.skipif(database.find_wordnet() is None, reason="WordNet is not installed")


def meanings(graph, labels):
    rows = label_classes(graph, labels)
    return {label: np.compress(row, graph.classes).tolist() for label, row in zip(labels, rows, strict=True)}


@pytest.mark.parametrize("name", ["camvid", "cityscapes"])
def test_a_given_graph_need_not_list_the_background(name):
    given = load_graph(name)
    graph, _ = graph_for_labels([["Background", "car"], ["background", "sky"]], graph=given)
    assert graph.classes == ["Background", "car", "sky"] and not graph.adjacency[0].any()
    assert graph.subgraph(["car", "sky"]) == given.subgraph(["car", "sky"])


@pytest.mark.parametrize("names", [["Sky", "car", "ROAD"], ["bike", "car"]])
def test_one_plain_set_gets_the_subgraph(names):
    assert graph_for_labels([names], graph=STREET) == (STREET.subgraph(names), [])


@pytest.mark.parametrize("names", [["Car", "sky", "road"], ["armchair", "chair", "gnu"], ["ab", "AB", "c"]])
def test_one_plain_set_gets_the_default_graph(names):
    masks = [np.array([[0, 2, -1]])]
    graph, sentence = default_graph(names, masks)
    assert graph_for_labels([names], labels=[masks]) == (graph, [sentence])


def test_a_group_is_a_coarse_label_and_what_nothing_names_is_left_out():
    graph, notes = graph_for_labels(
        [["Vehicle", "sky"], ["road", "SKY", "car"]], ["bus", "Bus", "Car"], STREET
    )
    assert [name.lower() for name in graph.classes] == ["sky", "road", "car", "bus"]
    assert np.flatnonzero(label_classes(graph, ["Vehicle", "sky"])[0]).tolist() == [2, 3]
    assert "coarse labels: 'Vehicle'" in notes[0]
    assert "'moped', 'bicycle', so" in notes[1]


def test_a_set_with_a_group_and_a_member_gets_a_class_for_the_rest():
    sets = [["vehicle", "car", "road"], ["bus", "background"], ["vehicle", "scene"]]
    graph, _ = graph_for_labels(sets, graph=STREET)
    assert graph.classes == ["vehicle (other)", "car", "road", "bus", "background", "scene (other)"]
    assert meanings(graph, sets[0])["vehicle"] == ["vehicle (other)", "bus"]
    assert meanings(graph, sets[1])["background"] == [name for name in graph.classes if name != "bus"]
    assert meanings(graph, sets[2])["vehicle"] == ["vehicle (other)", "car", "bus"]


@given(st.lists(st.lists(st.sampled_from(STREET.names), min_size=1, unique=True), min_size=1, max_size=3))
def test_each_set_divides_the_classes_and_joining_again_changes_nothing(sets):
    graph, _ = graph_for_labels(sets, graph=STREET)
    assert not set(graph.classes) & {parent for (parent,) in graph.parents.values()}
    members = [label_classes(graph, labels) for labels in sets]
    assert all(own.any(axis=1).all() and own.sum(axis=0).max() == 1 for own in members)
    assert np.concatenate(members).any(axis=0).all()
    again, _ = graph_for_labels(sets, graph=graph)
    assert (again.classes, again.parents) == (graph.classes, graph.parents)


def test_a_built_in_graph_is_found_by_its_groups_and_edges_come_from_each_sets_ids():
    sets = [["footwear", "skin", "hair"], ["boots", "heels"]]
    graph, notes = graph_for_labels(sets, labels=[[np.array([[0, 1, 2]])], [np.array([[1, 0]])]])
    assert graph.classes == ["skin", "hair", "boots", "heels"]
    assert np.argwhere(np.triu(graph.adjacency[:4, :4])).tolist() == [[0, 1], [2, 3]]
    assert "clothing" in notes[0]


@needs_wordnet
def test_wordnet_puts_one_sets_labels_under_anothers():
    graph, _ = graph_for_labels([["antelope", "okapi"], ["gnu"]], ["gazelle"])
    assert meanings(graph, ["antelope", "okapi"]) == {"antelope": ["gnu", "gazelle"], "okapi": ["okapi"]}


@needs_wordnet
def test_places_from_wordnet():
    assert suggest_place("moccasin", load_graph("clothing")) == "footwear"
    parts = load_graph("car-parts")
    assert suggest_place("qwzx", parts) is None
    with pytest.raises(InputError, match=r"no node 'goat'.*under 'farm animal'"):
        graph_for_labels([["cat"]], ["goat"], load_graph("voc"))


def test_places_from_vectors(monkeypatch):
    monkeypatch.setattr(database, "find_wordnet", lambda: None)
    assert suggest_place("truck", load_graph("voc")) == "land vehicle"
    assert suggest_place("qwzx", load_graph("voc")) is None


def test_car_parts_has_the_published_classes(real_data):
    file = next((real_data / "car-parts/trainingset").glob("*.json"))
    names = [category["name"] for category in json.loads(file.read_text())["categories"]]
    assert load_graph("car-parts").indices(names) == list(range(19))


def test_camvids_11_classes_cover_the_pixels_of_their_32(real_data):
    fine_names = (real_data / "camvid-32-masks/classes.txt").read_text().split()
    coarse_names = [CAMVID_RENAMES.get(name, name) for name in load_graph("camvid").classes]
    graph, notes = graph_for_labels([[name for name in fine_names if name != "Void"], coarse_names])
    assert "camvid-32" in notes[0]
    assert graph.classes == load_graph("camvid-32").classes
    counts = np.zeros((32, 12))
    for path in sorted((real_data / "camvid-32-masks/train").glob("*.png"))[::4]:
        fine = np.array(Image.open(path), dtype=int)
        coarse = np.array(Image.open(real_data / "camvid/trainannot" / path.name))
        counts += np.bincount((fine * 12 + coarse).ravel(), minlength=counts.size).reshape(counts.shape)
    for name, members in zip(graph.classes, label_classes(graph, coarse_names).T, strict=True):
        if (seen := counts[fine_names.index(name)]).any():
            assert seen.argmax() == (members.argmax() if members.any() else 11), name
