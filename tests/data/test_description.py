"""dataset.yaml: what each key does, and that the proposed one reads as the folder did."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgr_keras import InputError
from sgr_keras.data import IGNORE, check_dataset, open_dataset


def meanings(dataset):
    """Each photo's split, and the name of each of its pixels."""
    names = np.array([*dataset.class_names, "-"])
    return {
        sample.name: (split, np.ravel(names[sample.label()]).tolist())
        for split, samples in dataset.splits.items()
        for sample in samples
    }


def write_masks(folder):
    folder.pair([[0, 1, 2, 3]])
    folder.text("classes.txt", "background\nboot\nshoe\nlace")


def write_coco(folder):
    folder.photo("a.jpg", (1, 4))
    shapes = [
        {"image_id": 1, "category_id": x, "segmentation": [[x, 0, x + 1, 0, x + 1, 1, x, 1]]}
        for x in (1, 2, 3)
    ]
    categories = [{"id": x, "name": name} for x, name in enumerate(["boot", "shoe", "lace"], 1)]
    images = [{"id": 1, "file_name": "a.jpg", "height": 1, "width": 4}]
    folder.text("coco.json", json.dumps({"images": images, "annotations": shapes, "categories": categories}))


def write_labelme(folder):
    folder.photo("a.jpg", (1, 4))
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [[x, 0], [x, 0]]}
        for x, name in enumerate(["boot", "shoe", "lace"], 1)
    ]
    folder.text("a.json", json.dumps({"shapes": shapes}))


def write_yolo(folder):
    folder.photo("images/a.jpg", (1, 4))
    folder.text(
        "labels/a.txt",
        "".join(f"{x - 1} {x / 4} 0 {x / 4 + 0.25} 0 {x / 4 + 0.25} 1 {x / 4} 1\n" for x in (1, 2, 3)),
    )
    folder.text("data.yaml", "train: images\nnames: [boot, shoe, lace]")


@pytest.mark.parametrize("write", [write_masks, write_coco, write_labelme, write_yolo])
def test_classes_are_renamed_merged_and_ignored_in_every_format(folder, write):
    write(folder)
    before = folder.open()
    assert [*meanings(before).values()] == [("train", ["background", "boot", "shoe", "lace"])]
    folder.text("dataset.yaml", before.description)
    assert (folder.open().fingerprint(), folder.open().description) == (
        before.fingerprint(),
        before.description,
    )

    folder.text("dataset.yaml", "rename: {background: floor}\nmerge: {footwear: [boot, shoe]}\nignore: lace")
    dataset = folder.open()
    assert dataset.class_names == ["floor", "footwear"]
    assert [*meanings(dataset).values()] == [("train", ["floor", "footwear", "footwear", "-"])]
    assert dataset.fingerprint() != before.fingerprint()
    folder.text("dataset.yaml", "ignore: background")
    assert [*meanings(folder.open()).values()] == [("train", ["-", "boot", "shoe", "lace"])]


def test_class_folders_are_merged_and_ignored(folder):
    for name in ("train/boot", "train/hat", "train/junk", "train/shoe", "val/shoe"):
        folder.photo(f"{name}/1.jpg")
    folder.text("dataset.yaml", "rename: {boot: shoe}\nignore: [junk]")
    dataset = folder.open()
    assert [*meanings(dataset).values()] == [("train", [n]) for n in ("shoe", "hat", "shoe")] + [
        ("val", ["shoe"])
    ]
    assert (dataset.problems, dataset.warnings) == ([], [])


def test_loveda(folder):
    for value, place in enumerate(["Train/Rural", "Train/Urban", "Val/Urban"]):
        folder.pair([[0, 1 + value] * 4], f"{place}/images_png/7.png", f"{place}/masks_png/7.png")
    folder.photo("Test/Rural/images_png/9.png")
    with pytest.raises(InputError, match=r"`photos: .*/images_png.*` and `labels: '\*\*/masks_png'`"):
        folder.open()
    folder.text(
        "dataset.yaml",
        'photos: "*/*/images_png"\nlabels: "*/*/masks_png"\n'
        "classes: [no-data, background, building, road]\nignore: no-data",
    )
    assert folder.open().problems == []
    assert meanings(folder.open()) == {
        "Train/Rural/images_png/7.png": ("train", ["-", "background"] * 4),
        "Train/Urban/images_png/7.png": ("train", ["-", "building"] * 4),
        "Val/Urban/images_png/7.png": ("val", ["-", "road"] * 4),
    }


def test_isaid(folder):
    for split, name, colour in [("train", "P0000", 63), ("train", "P0001", 127), ("val", "P0003", 63)]:
        mask = f"{split}/Semantic_masks/images/{name}_instance_color_RGB.png"
        folder.pair([[[0, 0, 0], [0, 0, colour]] * 4], f"{split}/images/{name}.png", mask)
        folder.picture(f"{split}/Instance_masks/images/{name}_instance_id_RGB.png", [[[9, 0, 0]] * 8])
    with pytest.raises(InputError, match="seem to be masks"):
        folder.open()
    folder.text(
        "dataset.yaml",
        'photos: "*/images"\nlabels: "**/*_instance_color_RGB.png"\nexclude: "*/Instance_masks"\n'
        'classes: {0 0 0: background, 0 0 63: ship, "#00007f": vehicle}',
    )
    dataset = folder.open()
    assert (dataset.format, dataset.problems, dataset.warnings) == ("colour-masks", [], [])
    found = [(split, names[1]) for split, names in meanings(dataset).values()]
    assert found == [("train", "ship"), ("train", "vehicle"), ("val", "ship")]


def test_ids_in_one_colour_channel(folder):
    folder.pair([[[0, 0, 0], [0, 2, 0], [0, 1, 0], [0, 255, 0]]])
    folder.text("classes.txt", "sky\nroad\ncar")
    assert "channel: green" in folder.settle("channel").description
    assert folder.label() == [[0, 2, 1, IGNORE]]


def test_a_description_kept_elsewhere_takes_only_the_photos_that_have_masks(folder, tmp_path):
    for name in ("train/a", "train/b", "val/c", "val/d"):
        folder.photo(f"dev/set/{name}.jpg", (1, 2))  # "dev" would name a split inside a data set
    folder.picture("fine/train/a.png", [[0, 1]])
    folder.picture("fine/val/d.png", [[1, 1]])
    folder.text("fine/classes.txt", "sky\nroad")
    folder.photo("notes/unrelated.jpg")
    text = f"photos: {folder.root}/dev/set\nlabels: ../fine\nclasses: ../fine/classes.txt\n"
    assert len(open_dataset(folder.text("notes/mine.yaml", text)).problems) == 2
    dataset = open_dataset(folder.text("notes/mine.yaml", text + "only: ../fine"))
    assert (dataset.problems, dataset.warnings) == ([], [])
    assert [*meanings(dataset).values()] == [("train", ["sky", "road"]), ("val", ["road", "road"])]
    assert (
        open_dataset(folder.text("notes/all.yaml", dataset.description)).fingerprint()
        == dataset.fingerprint()
    )

    dataset = open_dataset(folder.text("notes/mine.yaml", text + f"unlabelled: {folder.root}/dev/set"))
    assert [sample.photo.name for sample in dataset.unmasked] == ["b.jpg"]  # never c, which is for validation


def test_only_and_exclude_choose_photos(folder):
    for name in "abcd":
        folder.pair([[0, 1]], f"images/{name}.jpg", f"masks/{name}.png")
    folder.text("few.txt", "a\nb\nc")
    folder.text("dataset.yaml", "only: few.txt\nexclude: images/b.jpg")
    assert (list(meanings(folder.open())), folder.open().problems) == (["images/a.jpg", "images/c.jpg"], [])


def test_groups_and_mirror_pairs_are_given_only_by_the_description(folder):
    for name in ("ann_1", "ann_2", "bo_b_1", "logo"):
        folder.pair([[0, 1]], f"images/{name}.jpg", f"masks/{name}.png")
    folder.text("classes.txt", "port\nstarboard")

    def groups():
        return [sample.group for sample in folder.open().splits["train"]]

    assert (groups(), folder.open().mirror_pairs) == ([None] * 4, None)
    folder.text("dataset.yaml", 'groups: "{group}_*"\nmirror: [[port, starboard]]')
    assert (groups(), folder.open().mirror_pairs) == (["ann", "ann", "bo_b", None], [("port", "starboard")])
    folder.text("people.csv", "photo;group\nlogo.jpg;x\nann_2;x")
    folder.text("dataset.yaml", "groups: people.csv\nmirror: []")
    assert (groups(), folder.open().mirror_pairs) == ([None, "x", None, "x"], [])


def test_a_description_in_a_wrapped_download(folder, tmp_path):
    folder.pair([[0, 1]], "set/v1/images/a.jpg", "set/v1/masks/a.png")
    assert "root: set/v1" in folder.open().description
    for where in ("dataset.yaml", "set/v1/dataset.yaml"):
        path = folder.text(where, "photos: images\nclasses: [sky, sea]")
        archive = shutil.make_archive(tmp_path / str(len(where)), "zip", folder.root)
        assert meanings(open_dataset(archive)) == {"images/a.jpg": ("train", ["sky", "sea"])}
        path.unlink()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version: 2\nfuture: x", "version 2.*Upgrade"),
        ("exlude: x", "Did you mean 'exclude'"),
        ("rename: {bot: x}", "`rename`.*Did you mean 'boot'"),
        ("rename: {boot: x}\nmirror: [[boot, shoe]]", "`mirror`.*'boot'"),
        ("rename: {boot: x}\nmerge: {y: [boot]}", "more than one new name"),
        ("splits: {holdout: images}", "`splits` cannot hold 'holdout'"),
        ("labels: mask", "matches no file.*Did you mean 'masks'"),
        ("classes: {0: a, 1 2 3: b}", "must name ids"),
        ("groups: clip*", "one .group."),
        ("photos: '*a*a*a*a*a*a*'", "at most 5 wildcards"),
        ("- images", "must hold lines"),
        (
            "a: &a [x, x, x, x]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "aliases",
        ),
    ],
    ids=range(12),
)
def test_a_bad_description_names_the_cause(folder, text, cause):
    write_masks(folder)
    folder.text("dataset.yaml", text)
    with pytest.raises(InputError, match=cause):
        folder.open()


def test_describe_prints_only_yaml_and_reports_problems(folder, sgr_cli):
    write_masks(folder)
    result = sgr_cli("inspect", folder.root, "--describe")
    assert (result.returncode, result.stdout) == (0, folder.open().description)
    assert result.stdout.startswith("version: 1\nformat: masks\nphotos: [images]\nlabels: [masks]\n")
    folder.photo("images/b.jpg")
    result = sgr_cli("inspect", folder.text("mine.yaml", result.stdout), "--describe")
    assert result.returncode == 2 and "b.jpg has no mask" in result.stderr


LAYOUTS = [
    ("images/{split}/{name}.jpg", "masks/{split}/{name}.png"),
    ("{split}/img/{name}.png", "{split}/gt/{name}_gt.png"),
    ("{split}/{name}.jpg", "{split}/{name}_mask.png"),
    ("{split}_images/{name}.jpg", "{split}_labels/{name}.png"),
    ("{split}/shots/{name}.jpg", "{split}/drawn/{name}.png"),
    ("images/{name}.jpg", "masks/{name}.png"),  # with a list for each split
]
SPELLINGS = {
    "train": ["train", "Training", "train2017", "learn", "set_a_train"],
    "val": ["val", "valid", "dev", "val_easy", "tuning"],
    "test": ["test", "Testing", "holdout", "testB", "unseen", "final"],
}
STRAYS = [
    "README.txt",
    "notes.txt",
    "preview/0.jpg",
    "logo.png",
    "old/sample.jpg",
    "train_log.txt",
    "stats.json",
]


@settings(max_examples=100)
@given(st.data())
def test_any_layout_gives_the_truth_or_a_problem(new_folder, data):
    folder, pick = new_folder(), lambda options: data.draw(st.sampled_from(options))
    photo, mask = pick(LAYOUTS)
    spelled = {split: pick(names) for split, names in SPELLINGS.items()}
    if spelled["train"] == "learn":  # With no telling name at all, folders could as well be days or cameras.
        spelled["test"] = "holdout"
    classes = ["background", *data.draw(st.permutations(["leaf", "stem", "1 euro"]))]
    truth = {}
    for number, split in enumerate(["train", "train", "val", "test"]):
        ids = np.roll([0, 0, 0, 0, 0, 1, 2, 3], number)
        names = {"split": spelled[split], "name": f"p{number}"}
        folder.pair([ids.tolist()], photo.format(**names), mask.format(**names))
        truth[photo.format(**names)] = split, [classes[value] for value in ids]
        if "{split}" not in photo:
            with folder.path(f"{spelled[split]}.txt").open("a") as names_file:
                names_file.write(f"p{number}\n")
    rows = data.draw(st.permutations(list(enumerate(classes))))
    folder.text(
        *pick(
            [
                ("classes.txt", "\n".join([*pick([[], ["Plants of my garden"], ["label"]]), *classes])),
                ("labels.txt", "\n".join(f"{value}: {name}" for value, name in rows)),
                (
                    "classes.csv",
                    f"name,{pick(['id', 'trainId', 'code'])}\n" + "\n".join(f"{n},{v}" for v, n in rows),
                ),
            ]
        )
    )
    for stray in data.draw(st.sets(st.sampled_from(STRAYS))):
        folder.photo(stray) if stray.endswith("g") else folder.text(stray, "{}")
    try:
        dataset = folder.open()
    except InputError as error:
        assert "dataset.yaml" in str(error)
        return
    if problems := check_dataset(dataset).problems:
        assert "dataset.yaml" in problems[0]
    else:
        assert meanings(dataset) == truth
        folder.text("dataset.yaml", dataset.description)
        assert (meanings(folder.open()), folder.open().problems) == (truth, [])
