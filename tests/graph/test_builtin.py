import csv

import numpy as np
import pytest
import yaml

from sgr_keras.graph import BUILTIN_GRAPHS, from_hierarchy, load_graph


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("name", "count"),
    list(zip(BUILTIN_GRAPHS, [182, 150, 59, 21, 19, 11, 100, 59, 19, 31, 289], strict=True)),
)
def test_each_is_a_credited_tree_with_its_classes_as_leaves(name, count):
    graph = load_graph(name)
    assert len(graph.classes) == count
    assert all(len(above) == 1 and above[0] not in graph.classes for above in graph.parents.values())
    assert graph.source
    np.testing.assert_allclose(np.linalg.norm(graph.embeddings, axis=1), 1, atol=0.01)


def test_vectors_carry_meaning_from_one_graph_to_another():
    voc, ade = load_graph("voc"), load_graph("ade20k")
    for name, nearest in {"aeroplane": "airplane", "pottedplant": "plant", "car": "car"}.items():
        assert ade.names[(ade.embeddings[:150] @ voc.embeddings[voc.index(name)]).argmax()] == nearest


@pytest.mark.parametrize("name", ["coco-stuff", "ade20k", "pascal-context"])
def test_universal_holds_each_of_its_parts(name):
    part = load_graph(name)
    assert load_graph("universal", part.classes).parents == part.parents


def test_names_and_order_are_the_published_ones(real_data):
    labels = real_data / "labels"
    cityscapes = [
        row for row in rows(labels / "cityscapes_labels.csv") if row["train_id"] not in ("255", "-1")
    ]
    cifar = rows(labels / "cifar100_fine_to_coarse.csv")
    context = (labels / "pascal-context-60_names.txt").read_text().split()
    published = {
        "coco-stuff": [n.split(": ")[1] for n in (labels / "cocostuff_labels.txt").read_text().splitlines()][
            1:
        ],
        "pascal-context": [name for name in context if name != "background"],
        "voc": (labels / "voc2012_names.txt").read_text().split(),
        "cityscapes": [row["name"] for row in cityscapes],
        "cifar100": [row["fine"] for row in cifar],
        "camvid": (real_data / "camvid/classes.txt").read_text().split()[:-1],
        "camvid-32": [
            n for n in (real_data / "camvid-32-masks/classes.txt").read_text().split() if n != "Void"
        ],
        "clothing": (real_data / "clothing/classes.txt").read_text().split(),
    }
    assert {name: load_graph(name).classes for name in published} == published
    for name, row in zip(
        load_graph("ade20k").classes, rows(labels / "ade20k_objectInfo150.csv"), strict=True
    ):
        assert f"{row['Name']};".startswith(name.replace(" ", ";") + ";")

    coco = from_hierarchy(yaml.safe_load((labels / "cocostuff_hierarchy.yaml").read_text()))
    assert load_graph("coco-stuff").parents == coco.parents
    assert load_graph("cifar100").parents.items() >= {(row["fine"], (row["coarse"],)) for row in cifar}
    assert load_graph("cityscapes").parents == {
        row["name"]: (row["category"],) for row in cityscapes if row["name"] != "sky"
    }
