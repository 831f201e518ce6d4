import contextlib
import csv
import json

import networkx as nx
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_keras import InputError
from sgr_keras.graph import from_edges, from_hierarchy, from_networkx, from_parents, load_graph
from sgr_keras.graph.names import name_key

NAMES = st.text("abcXY é,;\"'<=$/:-01", min_size=1, max_size=6).map(str.strip).filter(bool)
NAMES |= st.sampled_from(["no", "on", "null", "1", "1.0", "~", "=1+1", "../x"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")

    def write_and_load(name, text, **options):
        (folder / name).write_bytes(text.encode())
        return load_graph(folder / name, **options)

    return write_and_load


def edges_of(graph):
    rows, columns = np.nonzero(graph.adjacency)
    return {
        (graph.names[i], graph.names[j]): graph.adjacency[i, j] for i, j in zip(rows, columns, strict=True)
    }


@st.composite
def edge_lists(draw):
    names = draw(st.lists(NAMES, min_size=2, max_size=6, unique_by=name_key))
    pairs = st.sampled_from([(a, b) for a in names for b in names if a != b])
    return draw(st.dictionaries(pairs, st.sampled_from([0.25, 0.5, 1, 3]), min_size=1))


@st.composite
def parent_maps(draw):
    names = draw(st.lists(NAMES, min_size=2, max_size=8, unique_by=name_key))
    return {names[i]: draw(st.sampled_from(names[:i])) for i in range(1, len(names))}


def table(rows, **dialect):
    lines = []
    csv.writer(type("Sink", (), {"write": staticmethod(lines.append)}), **dialect).writerows(rows)
    return "".join(lines)


@settings(max_examples=100)
@given(
    edge_lists(), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\n\n"]), st.permutations(range(3))
)
def test_any_edge_list_reads_back_in_any_dialect(read, edges, delimiter, newline, order):
    mark = "," if delimiter == ";" else "."
    rows = [
        ("Source", "Target", "Weight"),
        *((*ends, str(w).replace(".", mark)) for ends, w in edges.items()),
    ]
    text = table([[row[i] for i in order] for row in rows], delimiter=delimiter, lineterminator=newline)
    assert edges_of(read("edges.csv", "\ufeff" + text, directed=True)) == edges


@given(edge_lists())
def test_any_graphml_reads_back(read, edges):
    network = nx.DiGraph((*ends, {"weight": float(weight)}) for ends, weight in edges.items())
    assert edges_of(read("graph.graphml", "\n".join(nx.generate_graphml(network)))) == edges


@given(parent_maps())
def test_any_hierarchy_reads_the_same_from_every_format(read, parents):
    def nested(name):
        below = [nested(child) for child, parent in parents.items() if parent == name]
        return {name: below} if below else name

    tree = nested(next(iter(parents.values())))
    files = {
        "tree.yaml": yaml.safe_dump(tree),
        "tree.json": json.dumps(tree),
        "records.json": json.dumps([{"name": child, "parent": parent} for child, parent in parents.items()]),
        "tree.csv": table([("child", "parent"), *parents.items()]),
    }
    for name, text in files.items():
        graph = read(name, text)
        assert graph.parents == {child: (parent,) for child, parent in parents.items()}
        assert edges_of(graph).keys() == {*parents.items(), *(pair[::-1] for pair in parents.items())}


@settings(max_examples=200)
@given(
    st.sampled_from(["yaml", "json", "csv", "graphml"]),
    st.lists(st.sampled_from([*'ab1-:,;"[]{}&*?!# \n\t\0', "parent,child\n", "hierarchy: ", "classes: "])),
)
def test_any_text_gives_a_graph_or_a_message(read, suffix, pieces):
    with contextlib.suppress(InputError):
        assert len(read(f"noise.{suffix}", "".join(pieces))) > 0


@pytest.mark.parametrize(
    "text",
    [
        "car,road,0.5\nroad,sky,2\n",
        "# a comment\ncar road 0.5\nroad  sky 2\n",
        "sep=;\r\nMy edges;;\r\n;;\r\nFROM;To;Weight;\r\ncar;road;0,5;\r\n\r\nRoad;sky;2;\r\n",
        'note,target,source,weight\nx, road, car,"0,5"\n,sky,road,2\n,car,road,0.5\n',
    ],
)
def test_edge_lists_as_people_save_them(read, text):
    graph = read("edges.csv", text)
    assert graph.names == ["car", "road", "sky"]
    np.testing.assert_array_equal(graph.adjacency, [[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]])


def test_loose_readings_are_said_aloud(read, caplog):
    read("edges.csv", "a,b,1\nA,b,2\n")
    assert all(words in caplog.text for words in ("no header", "other spellings", "largest"))


def test_yaml_scalars_stay_names(read):
    graph = read("tree.yaml", "no: [on, null, 1, 010]\nnull:\n  - 1.50\nalone:\nno: [yes]\n")
    assert graph.names == ["no", "on", "null", "1", "010", "yes", "1.50", "alone"]


def test_hierarchies_with_ids_or_children_fields(read):
    by_id = read("tree.csv", "id,name,parent_id\n7,vehicle,\n8,car,7\n")
    by_field = read("tree.json", '{"name": "vehicle", "children": [{"name": "car", "size": 3}]}')
    assert by_id.parents == by_field.parents == {"car": ("vehicle",)}


@pytest.mark.parametrize(
    "text",
    [
        '[{"id": 2, "name": "car", "parent": "vehicle"}, {"id": 3, "name": "sky", "parent": "scene"}]',
        "[{name: car, parentId: 1.0}, {id: 1, name: vehicle, parentId: -1}, {name: sky, parents: [scene]}]",
        "[{name: vehicle, children: [5]}, {id: 5, name: car}, {name: sky, Parent: scene}]",
        "images: [{id: 1}]\ncategories: [{name: car, supercategory: vehicle},"
        " {name: sky, supercategory: scene}, {name: scene, supercategory: scene},"
        " {name: vehicle, supercategory: none}]",
        "classes: [{label: car, superclass: vehicle}, {label: sky, superclass: scene}]",
        "car: {parent: vehicle, size: 3}\nscene: {children: [sky]}",
        "1: {name: vehicle}\n2: {name: car, parent: 1}\n3: {name: sky, parent: scene}",
        "name: my hierarchy\nvehicle: [car]\nscene: [sky]",
        "title: Streets\ndescription: Cars, and more\ngroups: {vehicle: [car], scene: [sky]}",
        "name: my hierarchy\nhierarchy: {vehicle: [car], scene: [sky]}",
        "- {name: vehicle, subclasses: [{name: car}]}\n- {LabelName: scene, Subcategory: [sky]}",
    ],
)
def test_hierarchies_as_people_write_them(read, text):
    graph = read("tree.yaml", text)
    assert (graph.parents, len(graph)) == ({"car": ("vehicle",), "sky": ("scene",)}, 4)


def test_unread_fields_are_named_and_a_group_may_be_called_children(read, caplog):
    read("tree.yaml", "name: a\nchildren: [{name: b, sorts: [c]}]")
    assert "fields 'sorts'" in caplog.text
    assert read("tree.yaml", "people: {adults: [man], children: [boy]}").parents["boy"] == ("children",)


def test_the_classes_show_which_way_up_plain_pairs_are(read):
    assert read("tree.yaml", "vehicle: car\nscene: sky", classes=["car", "sky"]).parents["car"] == (
        "vehicle",
    )
    with pytest.raises(InputError, match="parent first"):
        read("tree.yaml", "car: vehicle\nsky: scene", classes=["car", "sky"])


def test_cocos_own_file_is_a_hierarchy(real_data):
    graph = load_graph(next((real_data / "formats/coco").rglob("instances*.json")))
    assert (len(graph.classes), graph.parents["bus"], "person" in graph.parents) == (80, ("vehicle",), False)


def test_triples_add_up_and_make_a_hierarchy(read):
    rows = "car,on,road,60\nroad,under,car,20\nman,on,road,10\nman,in,car,20\ncar,is a,vehicle,1\n"
    graph = read("triples.csv", "subject,predicate,object,count\n" + rows)
    weights = edges_of(graph)
    assert [weights["car", "road"], weights["road", "man"], weights["man", "car"]] == [1, 0.5, 1]
    assert graph.parents == {"car": ("vehicle",)}


def test_a_label_set_can_be_cut_from_a_table_past_the_limit(read):
    text = "parent,child\n" + "".join(f"group {i % 7},item {i}\n" for i in range(6000))
    with pytest.raises(InputError, match="at most 5000"):
        read("large.csv", text)
    assert read("large.csv", text, classes=["item 8", "item 1"]).names == ["item 8", "item 1", "group 1"]


def test_networkx_nodes_go_by_their_labels():
    network = nx.Graph([("n0", "n1")])
    nx.set_node_attributes(network, {"n0": "car", "n1": "road"}, "label")
    assert edges_of(from_networkx(network)) == {("car", "road"): 1, ("road", "car"): 1}


ALIASES = "a0: &a0 [x, y]\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{p{i}: *a{i}, q{i}: *a{i}}}\n" for i in range(40)
)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("e.csv", "source,target,weight\na,b,-1\n", "'a' to 'b' has weight -1"),
        ("e.csv", "source,target,weight\na,b,NaN\n", "'a' to 'b' has weight nan"),
        ("e.csv", "source,target,weight\na,b,0,5\n", "line 2 has 4"),
        ("e.csv", "source;target;weight\na;b;1.200\n", "thousands or a decimal"),
        ("e.csv", 'source,target\na,"b\nc,d\n', "quote"),
        ("e.csv", "source,target,weight\na,b,1\nTotal,,1\n", "Line 3 has no target"),
        ("e.csv", "target,weight\na,1\n", "looks like a header"),
        ("t.yaml", "a: [b]\nb: [a]\n", "cycle"),
        ("t.yaml", "vehicle: car, bus\n", "brackets"),
        ("t.yaml", "vehicle:\n  car\n  bus\n", "several lines"),
        ("t.yaml", "car: vehicle\nbus: vehicle\n", "parent first"),
        pytest.param("t.yaml", "[" * 3000, "nested too deeply", id="deep"),
        pytest.param("t.yaml", ALIASES, "aliases written out", id="aliases"),
        ("t.yaml", "car: vehicle\nsky: scene\nroad:\n", "parent first"),
        ("t.yaml", "- car: vehicle\n- sky: scene\n", "parent first"),
        ("t.yaml", "car: [vehicle]\nbus: [vehicle]\n", "parent first"),
        ("t.json", '[{"name": "car", "goes_under": "vehicle"}]', "'goes_under' could not be read"),
        ("t.json", '[{"id": 1, "name": "car", "parent": 7}]', "id 7, which nothing has"),
        ("t.json", '[{"id": 1, "name": "car"}, {"id": 1, "name": "bus"}]', "both have the id 1"),
        ("t.json", r'{"a": ["b", "c\ud800"]}', "lone surrogate"),
        ("t.json", r'{"format": "sgr-graph", "version": 1, "nodes": ["\udc00"]}', "lone surrogate"),
        ("t.json", '[["a", "b", 0.5]]', "list inside a list"),
        ("t.json", '{"nodes": [], "links": []}', "not a saved graph"),
        ("g.graphml", "<graphml", "Not valid GraphML"),
        ("g.gml", "graph []", "ends in"),
    ],
)
def test_bad_files_name_the_file_and_the_cause(read, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, text)


@pytest.mark.parametrize("blank", [None, "", " ", float("nan"), np.float64("nan")])
def test_an_empty_cell_is_no_node(blank):
    records = [{"name": "vehicle", "parent": blank}, {"name": "car", "parent": "vehicle"}]
    pairs = [(record["parent"], record["name"]) for record in records]
    assert from_hierarchy(records).names == from_parents(pairs).names == ["vehicle", "car"]
    with pytest.raises(InputError, match="blank"):
        from_edges([("car", blank)])
