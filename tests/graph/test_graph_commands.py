import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sgr_keras.graph import from_edges, from_hierarchy, load_graph, merge
from sgr_keras.reports.graph_picture import graph_figure
from sgr_keras.reports.graph_tree import tree_text


def test_from_masks_and_a_hierarchy_to_a_graph_with_vectors(sgr_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, pixels in {"images": np.zeros((2, 3, 3)), "masks": np.array([[0, 1, 2]] * 2)}.items():
        (tmp_path / "data" / folder).mkdir(parents=True)
        Image.fromarray(pixels.astype(np.uint8)).save(f"data/{folder}/one.png")
    (tmp_path / "data/classes.txt").write_text("sky\ncar\nroad\n")
    (tmp_path / "tree.yaml").write_text("vehicle: [bus, Car]\nscene: [road, sky]\n")
    for command in (
        "build tree.yaml --classes data --out tree.json",
        "labels data --out labels.json",
        "merge tree.json labels.json --out graph.json",
        "embed graph.json --method factorization --size 3 --out graph.json --overwrite",
    ):
        result = sgr_cli("graph", *command.split())
        assert result.returncode == 0, result.stderr
    graph = load_graph("graph.json")
    assert graph.names == ["sky", "car", "road", "vehicle", "scene"]
    np.testing.assert_allclose(graph.adjacency[1], [0.707, 0, 0.707, 1, 0])
    assert graph.embeddings.shape == (5, 3)


def test_an_existing_file_is_kept(sgr_cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("a: [b]")
    result = sgr_cli("graph", "build", "voc", "--out", tmp_path / "mine.yaml")
    assert (result.returncode, (tmp_path / "mine.yaml").read_text()) == (2, "a: [b]")
    assert "--overwrite" in result.stderr


def test_the_tree_shows_other_parents_and_edges():
    graph = merge(from_hierarchy({"a": [{"b": ["c"]}, "d"], "e": ["c"]}), from_edges([("c", "d", 0.5)]))
    assert tree_text(graph).splitlines() == [
        "a",
        "├─ b",
        "│  └─ c  (also under e)  ~ d 0.5",
        "└─ d  ~ c 0.5",
        "e  ~ c 1",
    ]


def test_names_stay_text(sgr_cli, tmp_path):
    names = ["<b>x</b>", "=1+1", r"$\x$", "../x", "[red]:car:"]
    from_hierarchy({"group": names}).save(tmp_path / "graph.json")
    result = sgr_cli("graph", "show", tmp_path / "graph.json", "--out", tmp_path / "graph.svg")
    assert all(name in result.stdout for name in names)
    assert "<b>" not in (tmp_path / "graph.svg").read_text()


@pytest.mark.parametrize("graph", [from_edges([("a", "b")]), load_graph("coco-stuff")], ids=["2", "215"])
def test_every_name_is_inside_the_picture_and_clear_of_the_others(graph):
    figure = graph_figure(graph)
    figure.draw_without_rendering()
    labels = figure.axes[0].texts[1:]
    assert sorted(label.get_text() for label in labels) == sorted(graph.names)
    assert all(
        figure.bbox.contains(*corner) for label in labels for corner in label.get_window_extent().corners()
    )
    places = np.array([label.get_position() for label in labels])
    distances = np.linalg.norm(places[:, None] - places, axis=-1) + 99 * np.eye(len(places))
    assert distances.min() > labels[0].get_fontsize()


def test_showing_a_graph_imports_no_framework():
    command = [sys.executable, "-X", "importtime", "-m", "sgr_keras", "graph", "show", "camvid"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "bicyclist" in result.stdout
    assert "numpy" in imported
    assert not imported & {"tensorflow", "keras", "gensim", "nltk", "matplotlib"}
