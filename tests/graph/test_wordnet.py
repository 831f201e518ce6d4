import zipfile

import pytest

from sgr_keras import InputError
from sgr_keras.graph import default_graph, from_wordnet, load_graph
from sgr_keras.graph.wordnet.database import WordNet, find_wordnet
from sgr_keras.graph.wordnet.senses import choose_senses


@pytest.fixture(scope="module")
def wordnet():
    if find_wordnet() is None:
        pytest.skip("WordNet is not installed")
    return WordNet()


@pytest.mark.parametrize(
    ("names", "meaning"),
    [
        (["mouse", "keyboard"], "electronic device"),
        (["mouse", "rat"], "rodents"),
        (["crane", "heron", "duck"], "wading bird"),
        (["crane", "truck", "bulldozer"], "lifts"),
        (["bat_(animal)", "ball", "glove"], "mammal"),
        (["car_(sedan)"], "motor vehicle"),
        (["building;edifice"], "roof and walls"),
        (["TrafficLights"], "flow of traffic"),
        (["T-Shirt"], "pullover shirt"),
        (["wall-other"], "partition"),
        (["diningtable"], "meals"),
        (["maple_tree"], "Acer"),
    ],
)
def test_senses_follow_the_other_names(wordnet, names, meaning):
    assert meaning in choose_senses(names, wordnet, {})[0].definition


@pytest.mark.parametrize(("name", "synset"), [("coco-stuff", "mouse.n.04"), ("cifar100", "mouse.n.01")])
def test_mouse_among_both_animals_and_keyboards(wordnet, name, synset):
    graph = load_graph(name)
    assert choose_senses(graph.classes, wordnet, {})[graph.index("mouse")].synset == synset


def test_groups_stand_where_branches_meet_and_classes_stay_leaves(wordnet):
    graph, senses = from_wordnet(["armchair", "chair", "sofa", "background", "class_1"])
    assert graph.parents == {
        "armchair": ("chair (group)",),
        "chair": ("chair (group)",),
        "chair (group)": ("seat",),
        "sofa": ("seat",),
    }
    assert graph.adjacency.sum() == 8
    assert [sense.synset for sense in senses[3:]] == [None, None]


def test_the_user_overrides_a_choice(wordnet):
    chosen = choose_senses(["mouse", "keyboard"], wordnet, {"Mouse": "mouse.n.01", "keyboard": "none"})
    assert [sense.synset for sense in chosen] == ["mouse.n.01", None]
    with pytest.raises(InputError, match=r"no noun 'mouse.n.09'.*mouse.n.04"):
        choose_senses(["mouse"], wordnet, {"mouse": "mouse.n.09"})


def test_the_default_graph_falls_back_on_wordnet(wordnet):
    graph, sentence = default_graph(["gnu", "gazelle", "qwzx"])
    assert graph.parents["gnu"] == graph.parents["gazelle"] == ("antelope",)
    assert "WordNet" in sentence
    assert "qwzx" in sentence


def test_the_command_shows_its_choices(wordnet, sgr_cli, tmp_path):
    names = tmp_path / "classes.txt"
    names.write_bytes(b"\xef\xbb\xbfmouse\r\n\r\nkeyboard\r\nvoid\r\n")
    result = sgr_cli("graph", "wordnet", names, "--out", tmp_path / "graph.json")
    assert "mouse.n.04: a hand-operated" in result.stdout
    assert "or mouse.n.01" in result.stdout
    assert load_graph(tmp_path / "graph.json").classes == ["mouse", "keyboard"]
    assert "mouse     mouse.n.01" in sgr_cli("graph", "wordnet", names, "--sense", "mouse=mouse.n.01").stdout


def test_a_zip_file_in_nltks_layout(tmp_path):
    data, index = "", ""
    for word in ("fruit", "fig", "plum"):
        index += f"{word} n 1 1 @ 1 0 {len(data):08}  \n"
        data += f"{len(data):08} 13 n 01 {word} 0 {'001 @ 00000000 n 0000' if data else '000'} | a {word}\n"
    with zipfile.ZipFile(tmp_path / "wordnet.zip", "w") as archive:
        for name, text in {"index.noun": index, "data.noun": data, "noun.exc": ""}.items():
            archive.writestr(f"wordnet/{name}", text)
    graph, _ = from_wordnet(["figs", "plum"], folder=tmp_path / "wordnet.zip")
    assert graph.parents == {"figs": ("fruit",), "plum": ("fruit",)}
    with pytest.raises(InputError, match="does not hold WordNet"):
        from_wordnet(["fig"], folder=tmp_path)
