"""Folders that invite a wrong guess. Each is read rightly, or gives the line that settles it."""

import json

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from sgr_keras import InputError
from sgr_keras.data import check_dataset
from sgr_keras.reports.dataset_sheet import save_contact_sheet

DRAWN = np.eye(8, dtype=np.uint8)
SQUARE = [0, 0, 4, 0, 4, 4, 0, 4]


def stems(dataset):
    assert dataset.problems == []
    return {split: "".join(s.photo.stem for s in samples) for split, samples in dataset.splits.items()}


def pairs(folder, names, photos="images", masks="masks"):
    for name in names:
        folder.pair(DRAWN, f"{photos}/{name}.jpg", f"{masks}/{name}.png")
    folder.text("classes.txt", "background\ncrack")


def coco(folder, file, names, shape=(SQUARE,), categories=({"id": 5, "name": "crack"},)):
    for name in names:
        folder.photo(f"images/{name}.jpg", (8, 8))
    images = [{"id": name, "file_name": f"{name}.jpg", "height": 8, "width": 8} for name in names]
    shapes = [{"id": name, "image_id": name, "category_id": 5, "segmentation": shape} for name in names]
    folder.text(file, json.dumps({"images": images, "annotations": shapes, "categories": categories}))


def test_lists_split_coco_and_class_folders(folder, new_folder):
    coco(folder, "all.json", "abc")
    other = new_folder()
    for name in ("cat/a", "dog/b", "dog/c"):
        other.photo(f"{name}.jpg")
    for one in (folder, other):
        one.text("splits/train_list.txt", "b.jpg\na.jpg")
        one.text("splits/val_list.txt", "c.jpg")
        assert stems(one.open()) == {"train": "ba", "val": "c"}


def test_a_column_of_splits(folder):
    pairs(folder, "abc")
    folder.text("metadata.csv", "File Name;Camera;Split\na.jpg;x;Train\nb.jpg;y;validation\nc.jpg;x;train")
    assert stems(folder.open()) == {"train": "ac", "val": "b"}
    assert "'Camera'" in folder.open().warnings[0]
    folder.text("metadata.csv", "image,split\na.jpg,train\nb.jpg,later\nc.jpg,val")
    assert "the split 'later'" in folder.open().problems[0]
    folder.text("metadata.csv", "image,split\na.jpg,0\nb.jpg,1\nc.jpg,0")
    assert "the split '0'" in folder.open().problems[0]
    folder.path("metadata.csv").write_text("image,split\na.jpg,train\nb.jpg,val", "utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        folder.open()


def test_a_table_that_pairs_masks_otherwise_than_their_names(folder):
    pairs(folder, "ab")
    folder.text("train.csv", "image,mask\na.jpg,b.png\nb.jpg,a.png")
    assert "gives images/a.jpg the mask b.png" in folder.open().problems[0]


def test_a_list_holds_photos_out_of_a_train_folder(folder):
    pairs(folder, "abc", "train/images", "train/masks")
    folder.text("val.txt", "b")
    assert stems(folder.open()) == {"train": "ac", "val": "b"}


@pytest.mark.parametrize(("first", "second"), [("train", "later"), ("site_train", "site_test")])
def test_an_odd_folder_is_never_trained_on_unasked(folder, first, second):
    pairs(folder, "ab", f"images/{first}", f"masks/{first}")
    pairs(folder, "c", f"images/{second}", f"masks/{second}")
    assert stems(folder.settle("splits")) == {"train": "ab", "test": "c"}


def test_an_odd_coco_file_and_an_odd_folder_of_classes(folder, new_folder):
    coco(folder, "train.json", "ab")
    coco(folder, "later.json", "c")
    other = new_folder()
    for name in ("train/cat/a", "train/dog/b", "later/dog/c", "docs/figures/d"):
        other.photo(f"{name}.jpg")
    for one in (folder, other):
        assert stems(one.settle("splits")) == {"train": "ab", "test": "c"}


@pytest.mark.parametrize(
    ("file", "key", "expected"),
    [("hard.txt", "splits", {"train": "ab", "test": "c"}), ("hard.csv", "only", {"train": "c"})],
)
def test_a_list_with_no_role(folder, file, key, expected):
    pairs(folder, "abc")
    folder.text("all.txt", "a\nb\nc")
    folder.text(file, "c.jpg")
    assert stems(folder.settle(key)) == expected


def test_a_list_of_the_photos_that_no_split_takes(folder):
    pairs(folder, "abc")
    for name, photo in {"train": "a", "val": "b", "later": "c"}.items():
        folder.text(f"{name}.txt", photo)
    assert stems(folder.settle("splits")) == {"train": "a", "val": "b", "test": "c"}


def test_a_lone_test_list_does_not_drop_the_other_photos(folder):
    pairs(folder, "abc")
    folder.text("test.txt", "b")
    assert stems(folder.settle("splits")) == {"train": "ac", "test": "b"}


def test_trainval_without_train_is_what_val_leaves(folder):
    coco(folder, "trainval.json", "abc")
    coco(folder, "val.json", "b")
    assert stems(folder.open()) == {"train": "ac", "val": "b"}
    coco(folder, "train.json", "a")
    assert stems(folder.open()) == {"train": "a", "val": "b"}


def test_voc_prefers_its_fine_masks_to_the_augmented_ones(folder):
    pairs(folder, "ab", "JPEGImages", "SegmentationClassAug")
    folder.picture("SegmentationClass/a.png", 1 - DRAWN)
    folder.text("ImageSets/Segmentation/trainaug.txt", "a\nb")
    folder.text("ImageSets/Segmentation/train.txt", "a")
    assert stems(folder.open()) == {"train": "ab"}
    assert (folder.label(), folder.label(index=1)) == ((1 - DRAWN).tolist(), DRAWN.tolist())


def test_two_folders_of_masks_need_a_choice(folder):
    pairs(folder, "ab")
    for name in "ab":
        folder.picture(f"segmentations/{name}.png", 1 - DRAWN)
    assert "segmentations/a.png" in folder.settle("labels").warnings[0]
    assert folder.label() == DRAWN.tolist()


def test_a_folder_for_each_photo_is_not_a_class(folder):
    for name in "ab":
        folder.pair(DRAWN, f"case_{name}/scan.png", f"case_{name}/outline.png")
    dataset = folder.settle("photos", "labels")
    assert [sample.name for sample in dataset.splits["train"]] == ["case_a/scan.png", "case_b/scan.png"]
    assert folder.label() == DRAWN.tolist()


def test_a_folder_of_test_photos_is_not_a_class(folder):
    for name in ("cat/a", "dog/b", "test/c"):
        folder.photo(f"{name}.jpg")
    assert folder.settle("exclude").class_names == ["cat", "dog"]


def test_a_chart_among_the_annotations_is_not_a_mask(folder):
    coco(folder, "annotations/all.json", "ab")
    folder.picture("annotations/chart.png", DRAWN)
    assert stems(folder.open()) == {"train": "ab"}
    folder.path("annotations/all.json").unlink()
    with pytest.raises(InputError, match="no photo has its name"):
        folder.open()


def test_a_class_list_is_named_only_if_it_is_not_read(folder, new_folder):
    pairs(folder, "a")
    folder.text("legend.txt", "wall\ncrack")
    folder.text("dataset.yaml", "classes: legend.txt")
    assert (folder.open().class_names, folder.open().warnings) == (["wall", "crack"], [])
    other = new_folder()
    other.photo("a.jpg")
    other.text("labels.csv", "image,label\na.jpg,cat")
    assert other.open().warnings == ["Not read: labels.csv."]


def test_masks_whose_photos_lie_in_an_odd_folder(folder):
    pairs(folder, "a", "train/images", "train/masks")
    pairs(folder, "b", "val/pics", "val/masks")
    assert "val/pics/b.jpg and val/masks/b.png look like a photo and its mask" in folder.open().problems[0]


def test_labels_of_two_formats_need_a_choice(folder):
    pairs(folder, "ab")
    coco(folder, "export.json", "ab")
    assert folder.settle("format").warnings == ["Not read: export.json."]


def test_a_backup_of_the_annotations_needs_a_choice(folder):
    coco(folder, "annotations.json", "ab")
    coco(folder, "backup/v1.json", "b", categories=[{"id": 5, "name": "split"}])
    assert folder.settle("exclude").class_names == ["background", "crack"]


def test_harmless_leftovers_are_named_and_stop_nothing(folder):
    pairs(folder, "ab")
    folder.photo("figures/a.jpg")
    folder.text("train_log.txt", "epoch 1")
    folder.text("cameras.csv", "image,camera\na.jpg,x")
    folder.text("README.txt", "Cracks")
    for one, other in ("xy", "yx", "xz", "zx", "yz", "zy"):
        folder.path(f"links/{one}/{other}").symlink_to(f"../{other}")
    assert stems(folder.open()) == {"train": "ab"}
    assert folder.open().warnings == [
        "Left out, being neither a labelled photo nor its mask: figures/a.jpg.",
        "Not read: cameras.csv, train_log.txt.",
    ]


def test_our_own_output_is_not_data(folder):
    for name in ("ant/a", "bee/b", "saved_models/run/curves", "compared/default/curves"):
        folder.photo(f"{name}.png")
    folder.text("saved_models/run/run.json", '{"version": 1, "format": "sgr-keras run"}')
    folder.text("compared/comparison.json", '{"version": 1, "identity": {}}')
    stamp = PngImagePlugin.PngInfo()
    stamp.add_text("comment", "sgr-keras prediction 1 0 0")
    for where in ("predictions", "ant"):
        folder.text(f"{where}/predictions.csv", "photo,mask\nant/a.png,x.png")
        folder.picture(f"{where}/x.png", DRAWN, pnginfo=stamp)
    for sheet in ("bee/sheet.jpg", "sheets/sheet.png"):
        save_contact_sheet(check_dataset(folder.open()), folder.path(sheet))
    assert (folder.open().class_names, stems(folder.open())) == (["ant", "bee"], {"train": "ab"})

    folder.photo("new/x.jpg", (8, 8))
    folder.text("dataset.yaml", "photos: new\nlabels: predictions")
    assert folder.label() == DRAWN.tolist()


@pytest.mark.parametrize(
    ("file", "text", "what"),
    [
        ("annotations.xml", "<annotations><version>1.1</version><meta/></annotations>", "CVAT.*COCO 1.0"),
        ("ds/ann/a.jpg.json", '{"objects": [{"classTitle": "cat"}]}', "Supervisely.*export as COCO"),
        ("one/a.xml", "<annotation><object><bndbox></bndbox></object></annotation>", "VOC boxes"),
        ("labels/a.txt", "0 0.5 0.5 0.2 0.1\n", "YOLO boxes"),
        ("export.json", '[{"id": 1, "annotations": [{"result": [{"from_name": "x"}]}]}]', "Label Studio"),
    ],
)
def test_exports_that_are_not_read_are_named(folder, file, text, what):
    folder.photo("one/a.jpg")
    folder.photo("two/b.jpg")
    folder.text(file, text)
    with pytest.raises(InputError, match=what):
        folder.open()


def test_a_published_layout_with_the_users_own_ids(folder):
    folder.pair([[0, 7]], "leftImg8bit/train/x/a_leftImg8bit.jpg", "gtFine/train/x/a_gtFine_labelIds.png")
    folder.text("labels.txt", "0 soil\n7 weed")
    assert (folder.open().class_names, folder.label()) == (["soil", "weed"], [[0, 1]])


@pytest.mark.parametrize(
    "table", ["name,code\nc,2\na,0\nb,1", "name,train_id,id\nc,2,7\na,0,8\nb,1,9\nd,255,3\ne,255,4"]
)
def test_a_column_that_may_be_the_ids(folder, table):
    folder.pair([[0, 1, 2]])
    folder.text("classes.csv", table)
    assert folder.settle("id_column").class_names == ["a", "b", "c"]


def test_a_first_line_is_a_header_only_if_the_masks_agree(folder):
    folder.text("classes.txt", "label\ncap\nbottle")
    folder.pair([[0, 1]])
    assert folder.open().class_names == ["cap", "bottle"]
    folder.pair([[0, 2]])
    assert folder.open().class_names == ["label", "cap", "bottle"]


def test_a_first_line_that_may_be_a_title(folder):
    folder.pair([[0, 1]])
    folder.text("classes.txt", "Harbour\nsea\nboat")
    assert folder.settle("classes").class_names == ["Harbour", "sea", "boat"]


def test_numbers_in_names_are_not_ids(folder):
    folder.pair([[0, 1, 2]])
    folder.text("classes.txt", "Background\n50 cent\n20 cent")
    assert (folder.open().class_names, folder.label()) == (["Background", "50 cent", "20 cent"], [[0, 1, 2]])


@pytest.mark.parametrize(("key", "label"), [("rename", [[0, 0, 1, 2]]), ("ignore", [[-1, -1, 0, 1]])])
def test_a_void_that_may_be_the_background(folder, key, label):
    folder.pair([[0, 0, 1, 2]])
    folder.text("classes.txt", "Void\nnut\nbolt")
    folder.settle(key)
    assert folder.label() == label


def test_palettes_that_differ(folder):
    for name, ids, colours in [("a", [[0, 1]], [0, 0, 0, 255, 0, 0]), ("b", [[1, 0]], [255, 0, 0, 0, 0, 0])]:
        mask = Image.fromarray(np.array(ids, np.uint8))
        mask.putpalette(colours)
        folder.pair(mask, f"images/{name}.jpg", f"masks/{name}.png")
    folder.settle("channel")
    assert folder.label(index=1) == [[1, 0]]
    folder.text("dataset.yaml", 'classes: {"#000000": wall, "#ff0000": crack}')
    assert folder.label() == folder.label(index=1) == [[0, 1]]


def test_a_category_that_only_heads_others_is_no_class(folder):
    rows = [(1, "faults", "none"), (5, "crack", "faults"), (6, "rust", "rust")]
    coco(
        folder,
        "a.json",
        "a",
        categories=[dict(zip(("id", "name", "supercategory"), r, strict=True)) for r in rows],
    )
    assert folder.open().class_names == ["background", "crack", "rust"]


@pytest.mark.parametrize(
    "shape",
    [SQUARE, np.reshape(SQUARE, (4, 2)).tolist(), [np.reshape(SQUARE, (4, 2)).tolist()], [[], SQUARE]],
)
def test_coco_polygons_however_they_are_nested(folder, shape):
    coco(folder, "a.json", "a", shape)
    assert folder.label() == np.pad(np.ones((4, 4)), (0, 4)).tolist()


def test_an_unfinished_shape_is_named_and_makes_no_class(folder):
    folder.photo("a.jpg", (8, 8))
    shapes = [{"label": "crack", "points": [[0, 0], [7, 0], [7, 7]]}, {"label": "oops", "points": [[1, 1]]}]
    folder.text("a.json", json.dumps({"shapes": shapes}))
    summary = folder.check()
    assert (summary.dataset.class_names, summary.problems) == (["background", "crack"], [])
    assert "a.json" in summary.warnings[0]
    folder.text("a.json", json.dumps({"shapes": [shapes[0], {**shapes[0], "label": "Crack"}]}))
    assert folder.settle("merge").class_names == ["background", "crack"]


def test_a_mask_of_several_pages_is_refused_unless_they_are_previews(folder):
    pairs(folder, "a")
    folder.path("masks/a.png").unlink()
    folder.picture("masks/a.tiff", DRAWN, save_all=True, append_images=[Image.fromarray(1 - DRAWN)])
    assert "several pages" in folder.check().problems[0]
    folder.picture("masks/a.tiff", DRAWN, save_all=True, append_images=[Image.fromarray(DRAWN[:4, :4])])
    assert folder.label() == DRAWN.tolist()
