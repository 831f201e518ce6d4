"""Photos with only tags, or with no labels."""

import json

import numpy as np
import pytest

from sgr_keras import InputError
from sgr_keras.data import open_dataset, read_tags


def tags(dataset):
    assert dataset.problems == []
    return {sample.name: sample.tags for sample in dataset.unmasked}


@pytest.mark.parametrize(
    "text",
    [
        "photo,tags\nmy a.jpg,cat;red sofa\nb.jpg,\n",
        '\ufeffsep=;\r\nPhoto;Tags\r\nmy a.jpg;"cat; red sofa;"\r\nb.jpg;\r\n;\r\n',
        "My pets\n\nphoto;tags\nmy a;cat;red sofa\nB.JPG\n",
        "tags\tFile name\tnote\ncat\tC:\\pets\\my a.jpg\nred  sofa;cat\tmy a.jpg\n\tb.jpg\tblurred",
    ],
    ids=range(4),
)
def test_tags_as_people_save_them(folder, text):
    a, b, _ = (folder.photo(f"{name}.jpg") for name in ("my a", "b", "c"))
    assert read_tags(folder.text("tags.csv", text)) == {a.resolve(): ("cat", "red sofa"), b.resolve(): ()}
    dataset = folder.open()
    assert tags(dataset) == {"my a.jpg": ("cat", "red sofa"), "b.jpg": (), "c.jpg": None}
    assert (dataset.task, dataset.splits, dataset.class_names) == ("segmentation", {}, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,cat", "needs the header"),
        ("photo,tags\nb.jpg,cat", "'b.jpg', which names no"),
        ('photo,tags\na.jpg,"cat, dog"', "Put `;` between"),
    ],
)
def test_bad_tables(folder, text, cause):
    folder.photo("a.jpg")
    with pytest.raises(InputError, match=cause):
        read_tags(folder.text("tags.csv", text))


def test_tagged_photos_among_drawn_ones(folder):
    for name in "abc":
        folder.photo(f"{name}.jpg")
    folder.text("a.json", json.dumps({"shapes": [{"label": "cat", "points": [[0, 0], [5, 0], [5, 5]]}]}))
    folder.text("tags.csv", "photo,tags\na.jpg,cat\nb.jpg,kitten;cat;blur;dog")
    assert folder.open().problems[0].startswith("c.jpg has no LabelMe file")
    folder.text("dataset.yaml", "unlabelled: .\nrename: {kitten: cat}\nignore: blur")
    assert tags(folder.open()) == {"b.jpg": ("cat", "dog"), "c.jpg": None}
    assert [sample.name for sample in folder.open().splits["train"]] == ["a.jpg"]


def test_a_few_masks_beside_many_tagged_photos(folder):
    folder.pair(np.eye(8, dtype=np.uint8), "a.jpg", "a.png")
    for name in ("b", "c", "monday/d", "tuesday/e"):
        folder.photo(f"{name}.jpg")
    folder.text("tags.csv", "photo,tags\nb,x\nc,x\nd,x\ne,y")
    assert (folder.open().format, list(tags(folder.open()).values())) == ("masks", [("x",)] * 3 + [("y",)])


def test_held_out_photos_are_not_learned_from(folder):
    for name in ("train/a", "val/b", "test/c"):
        folder.photo(f"{name}.jpg")
    assert tags(folder.open()) == {"train/a.jpg": None}
    folder.text("tags.csv", "photo,tags\na,x\nb,x\nc,x")
    assert tags(folder.open()) == {"train/a.jpg": ("x",)}


def test_masks_alone_are_not_photos(folder):
    folder.picture("train/a.png", np.eye(8, dtype=np.uint8))
    with pytest.raises(InputError, match="look like masks"):
        folder.open()


def test_inspect_counts_the_tags(folder, sgr_cli, tmp_path):
    for name in "abc":
        folder.photo(f"{name}.jpg")
    folder.text("tags.csv", "photo,tags\na,[red]cat;dog\nb,dog")
    report = json.loads(sgr_cli("inspect", folder.root, "--json").stdout)
    assert (report["unmasked"], report["tags"]) == (3, {"dog": 2, "[red]cat": 1})
    result = sgr_cli("inspect", folder.root, "--sheet", tmp_path / "sheet.png")
    assert result.returncode == 0 and "[red]cat" in result.stdout and (tmp_path / "sheet.png").exists()


def test_real_tags_and_masks_for_only_some_photos(real_data, tmp_path):
    rows = [line.split(",") for line in (real_data / "clothing-tagged/tags.csv").read_text().splitlines()[1:]]
    assert tags(open_dataset(real_data / "clothing-tagged")) == {
        name: tuple(dict.fromkeys(t.split(";"))) for name, t in rows
    }
    photos, masks = real_data.resolve() / "camvid", real_data.resolve() / "camvid-32-masks"
    (tmp_path / "fine.yaml").write_text(
        f"photos: [{photos}/train, {photos}/val, {photos}/test]\nlabels: {masks}\nonly: {masks}"
    )
    dataset = open_dataset(tmp_path / "fine.yaml")
    assert ([len(samples) for samples in dataset.splits.values()], dataset.problems) == ([231, 77, 161], [])
    assert len(dataset.class_names) == 31
