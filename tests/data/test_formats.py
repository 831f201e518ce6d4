"""Each format on generated files whose right reading is known."""

import base64
import json

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis.extra.numpy import arrays
from pycocotools import mask as rle

from sgr_keras import InputError, KnowledgeGraph
from sgr_keras.data import IGNORE


def named(folder, format, split="train"):
    dataset = folder.open()
    assert (dataset.format, list(dataset.problems)) == (format, [])
    return np.array([*dataset.class_names, "-"])[dataset.splits[split][0].label()].ravel().tolist()


def test_voc(folder):
    folder.pair(
        [[0, 1, 15, 20, 255]],
        "VOC2012/JPEGImages/2007_000001.jpg",
        "VOC2012/SegmentationClass/2007_000001.png",
    )
    folder.picture("VOC2012/SegmentationObject/2007_000001.png", [[0, 1, 2, 3, 255]])
    folder.photo("VOC2012/JPEGImages/2007_000002.jpg")
    folder.text("VOC2012/ImageSets/Main/train.txt", "2007_000002")
    folder.text("VOC2012/ImageSets/Segmentation/val.txt", "2007_000001")
    folder.text("VOC2012/ImageSets/Segmentation/trainval.txt", "2007_000001")
    assert named(folder, "voc", "val") == ["background", "aeroplane", "person", "tvmonitor", "-"]
    assert list(folder.open().splits) == ["val"]


def test_voc_layout_with_the_users_own_classes(folder):
    folder.pair([[[9, 9, 0], [0, 0, 0]]], "JPEGImages/a.jpg", "SegmentationClass/a.png")
    folder.text("labelmap.txt", "background:0,0,0::\nweed:9,9,0::")
    assert named(folder, "voc") == ["weed", "background"]


def test_vocs_classes_are_not_given_to_other_photos_unasked(folder):
    folder.pair([[0, 1]], "JPEGImages/weed.jpg", "SegmentationClass/weed.png")
    assert folder.settle("format").class_names[:2] == ["background", "aeroplane"]


def test_ade20k_counts_from_1_and_ignores_0(folder):
    folder.pair([[0, 1, 3, 150]], "images/training/ADE_train_1.jpg", "annotations/training/ADE_train_1.png")
    assert named(folder, "ade20k") == ["-", "wall", "sky", "flag"]


def test_coco_stuff_counts_from_0_whatever_its_list_says(folder):
    stem = "train2017/000000000009"
    folder.pair([[0, 1, 181, 255]], f"images/{stem}.jpg", f"annotations/{stem}.png")
    names = ["unlabeled", *KnowledgeGraph.load("coco-stuff").classes]
    folder.text("labels.txt", "\n".join(f"{i}: {name}" for i, name in enumerate(names)))
    assert named(folder, "coco-stuff") == ["person", "bicycle", "wood", "-"]
    folder.text("labels.txt", "\n".join(f"c{i}" for i in range(182)))
    assert named(folder, "masks") == ["c0", "c1", "c181", "-"]
    folder.text("labels.txt", "0 sea\n1 boat\n181 buoy")
    assert named(folder, "masks") == ["sea", "boat", "buoy", "-"]


@pytest.mark.parametrize(
    ("kind", "ids"), [("labelIds", [0, 7, 9, 26, 33]), ("labelTrainIds", [255, 0, 255, 13, 18])]
)
def test_cityscapes(folder, kind, ids):
    for split, mask in (("train", ids), ("test", ids[:1])):
        stem = f"{split}/ulm/ulm_000001_000019"
        folder.pair([mask], f"leftImg8bit/{stem}_leftImg8bit.png", f"gtFine/{stem}_gtFine_{kind}.png")
        folder.photo(f"gtFine/{stem}_gtFine_color.png")
    assert named(folder, "cityscapes") == ["-", "road", "-", "car", "bicycle"]
    assert list(folder.open().splits) == ["train"]


def test_pascal_context_in_both_forms(folder):
    expected = ["-", "aeroplane", "bag", "person", "sky", "wood"]
    folder.pair([[0, 1, 2, 37, 47, 59]], "JPEGImages/a.jpg", "SegmentationClassContext/a.png")
    folder.text("ImageSets/Main/train.txt", "a")
    assert named(folder, "pascal-context") == expected
    scipy.io.savemat(
        folder.path("trainval/a.mat"), {"LabelMap": np.array([[431, 2, 9, 284, 360, 458]], "u2")}
    )
    assert named(folder, "pascal-context") == expected
    assert folder.open().class_names == sorted(folder.open().class_names)


def write_coco(folder, size, annotations, categories, name="annotations/instances_train.json"):
    folder.photo("train/a.jpg", size)
    document = {
        "images": [{"id": 7, "file_name": "a.jpg", "height": size[0], "width": size[1]}],
        "annotations": [
            {"id": 1, "image_id": 7, "category_id": c, "segmentation": s} for c, s in annotations
        ],
        "categories": [{"id": number, "name": name} for number, name in categories.items()],
    }
    folder.text(name, json.dumps(document))


def box(left, top, right, bottom):
    return [[left, top, right, top, right, bottom, left, bottom]]


@given(arrays(bool, (5, 7)))
def test_both_kinds_of_coco_runs(new_folder, inside):
    edges = np.flatnonzero(np.diff(np.r_[False, inside.ravel("F")]))
    plain = np.diff(np.r_[0, edges, inside.size]).tolist()
    packed = rle.encode(np.asfortranarray(inside, np.uint8))["counts"].decode()
    for counts in (plain, packed):
        folder = new_folder()
        write_coco(folder, (5, 7), [(90, {"size": [5, 7], "counts": counts})], {90: "cat", 3: "ant"})
        assert folder.label() == (2 * inside).tolist()


def test_a_background_is_not_added_beside_another_spelling_of_it(folder):
    write_coco(folder, (1, 2), [(1, box(0, 0, 1, 1))], {1: "cat", 2: "back-ground"})
    assert folder.open().class_names == ["back-ground", "cat"]


def test_coco_puts_small_objects_over_large_ones_and_objects_over_stuff(folder):
    write_coco(folder, (1, 6), [(32, box(1, 0, 2, 1)), (1, box(0, 0, 3, 1))], {1: "person", 32: "tie"})
    assert named(folder, "coco") == ["person", "tie", "person", "background", "background", "background"]
    stuff = [(92, box(2, 0, 4, 1)), (183, box(4, 0, 5, 1))]
    write_coco(folder, (1, 6), stuff, {92: "banner", 183: "other"}, "annotations/stuff_train.json")
    assert named(folder, "coco") == ["person", "tie", "person", "banner", "-", "-"]


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ((1, []), "a box is not enough"),
        ((2, box(0, 0, 1, 1)), "category 2, which is not listed"),
        ((1, {"size": [2, 3], "counts": [1, 99]}), "does not fill"),
        ((1, {"size": [3, 2], "counts": [1, 5]}), "has the size"),
        ((1, {"size": [2, 3]}), "'counts' is missing"),
        ((1, box(0, 0, 1e9, 1)), "far outside"),
    ],
)
def test_bad_coco_annotations(folder, annotation, cause):
    write_coco(folder, (2, 3), [annotation], {1: "cat"})
    assert cause in folder.check().problems[0]


def write_labelme(folder, shapes, name="a.json", **fields):
    shapes = [dict(zip(("label", "shape_type", "points", "mask"), shape, strict=False)) for shape in shapes]
    folder.text(name, json.dumps({"shapes": shapes, "imageHeight": 20, "imageWidth": 30, **fields}))


def test_labelme_shapes(folder, tmp_path):
    folder.photo("photos/b.jpg", (20, 30))
    stamp = base64.b64encode(folder.picture("../stamp.png", [[255, 0], [255, 255]]).read_bytes()).decode()
    shapes = [
        ("wall", "rectangle", [[9, 9], [0, 0]]),
        ("__ignore__", "polygon", [[2, 2], [4, 2], [4, 4], [2, 4]]),
        ("ball", "circle", [[20, 10], [23, 10]]),
        ("ball", "mask", [[1, 15], [2, 16]], stamp),
    ]
    write_labelme(folder, shapes, "json/a.json", imagePath="..\\photos\\b.jpg")
    assert folder.open().class_names == ["background", "ball", "wall"]
    label = np.array(folder.label())
    expected = np.zeros((20, 15))
    expected[:10, :10], expected[2:5, 2:5], expected[15:17, 1:3] = 2, IGNORE, [[1, 0], [1, 1]]
    assert np.array_equal(label[:, :15], expected)
    assert label[10, 16:25].tolist() == [0, *[1] * 7, 0]


def test_labelme_with_the_photo_inside_and_a_list_of_labels(folder):
    photo = base64.b64encode(folder.photo("../a.png", (20, 30)).read_bytes()).decode()
    write_labelme(folder, [("ant", "rectangle", [[0, 0], [29, 19]])], imagePath="gone.png", imageData=photo)
    folder.text("labels.txt", "__ignore__\n_background_\nbee\nant")
    assert folder.open().class_names == ["background", "bee", "ant"]
    assert folder.check().splits["train"].class_counts.tolist() == [0, 0, 600]
    write_labelme(folder, [("bees", "point", [[1, 1]])], "b.json", imageData=photo)
    folder.text("c.json", '{"shapes": [')
    folder.photo("d.jpg")
    with pytest.raises(
        InputError, match=r"(?s)c\.json is not valid.*d\.jpg has no LabelMe.*Did you mean 'bee'"
    ):
        folder.check().raise_problems()


def test_tfrecords_as_tensorflow_writes_them(folder):
    import tensorflow as tf

    photo, path = folder.photo("../a.png", (1, 3)), folder.path("val-00000-of-00001.tfrecord")
    with tf.io.TFRecordWriter(str(path)) as writer:
        for ids in ([[0, 2, 255]], [[1, 1, 0]]):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image/height"].int64_list.value.append(1)
            feature["image/encoded"].bytes_list.value.append(photo.read_bytes())
            mask = folder.picture("../mask.png", ids).read_bytes()
            feature["image/segmentation/class/encoded"].bytes_list.value.append(mask)
            writer.write(example.SerializeToString())
    folder.text("classes.txt", "sky\nroad\ncar")
    assert named(folder, "tfrecord", "val") == ["sky", "car", "-"]
    assert folder.label("val", 1) == [[1, 1, 0]]
    assert np.array_equal(folder.open().splits["val"][1].image(), tf.io.decode_png(photo.read_bytes()))
    path.write_bytes(path.read_bytes()[:-9])
    assert "cut off" in folder.check().problems[0]
