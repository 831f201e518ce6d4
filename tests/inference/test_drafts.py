"""`sgr predict --format`: drafts read back as predicted, and are told from labels that someone edited."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools import mask as rle

from sgr_keras.data import check_dataset, open_dataset
from sgr_keras.data.drafting import DraftFolder
from sgr_keras.data.splits import prepare_splits
from sgr_keras.errors import InputError
from sgr_keras.inference import loading

NAMES = ["car", "bus", "tree", "sky"]
RGB = np.uint8([[255, 0, 0], [255, 0, 255], [0, 255, 0], [0, 0, 255]])
COCO = Path("drafts/annotations/instances_default.json")
each_format = pytest.mark.parametrize("format", ["masks", "labelme", "coco"])


@pytest.fixture
def predict(sgr_cli, colour_model, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").touch()

    def run(*args, model="model.tflite", task="segmentation"):
        run.loaded = []
        monkeypatch.setattr(loading, "_load", lambda path: run.loaded.append(path) or colour_model(task))
        return sgr_cli("predict", model, *args)

    return run


def scene(path, seed):
    """Saves a photo, and gives the names of its pixels."""
    ids = np.random.default_rng(seed).integers(4, size=(4, 6)).repeat(4, 0).repeat(4, 1)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(RGB[ids]).save(path, lossless=True)
    return np.array(NAMES)[ids]


def read_back(folder="drafts"):
    """Each photo's path, with the names of its pixels and whether they are a draft."""
    dataset = open_dataset(folder)
    assert (dataset.problems, dataset.warnings) == ([], [])
    names = np.array([*dataset.class_names, "void"])
    return {
        sample.photo.resolve().relative_to(Path.cwd()).as_posix(): (names[sample.label()], sample.drafted)
        for sample in dataset.splits["train"]
    }


def assert_agree(found, wanted):
    assert (found == wanted).mean() >= 0.99


def drafted(folder="drafts"):
    return {photo: is_draft for photo, (_, is_draft) in read_back(folder).items()}


def save_again(format, stem, edit=False):
    """As a tool would: other bytes, ids and order, and none of our keys. An edit paints one corner."""
    if format == "masks":
        with Image.open(path := f"drafts/SegmentationClass/{stem}.png") as mask:
            pixels = np.array(mask.convert("RGB"))
        if edit:
            pixels[0, 0] = next(colour for colour in pixels.reshape(-1, 3) if (colour != pixels[0, 0]).any())
        Image.fromarray(pixels).quantize().save(path)
    elif format == "labelme":
        document = json.loads((path := Path(f"drafts/{stem}.json")).read_text())
        del document["origin"]
        if edit:
            document["shapes"][-1]["label"] = NAMES[NAMES.index(document["shapes"][-1]["label"]) - 1]
        path.write_text(json.dumps(document, indent=2))
    else:
        document = json.loads(COCO.read_text())
        for category in document["categories"]:
            category["id"] = 50 - category["id"]
        for item in document["annotations"]:
            item["category_id"] = 50 - item["category_id"]
        if edit:
            (image,) = (image["id"] for image in document["images"] if image["file_name"] == f"{stem}.png")
            document["annotations"].remove(next(a for a in document["annotations"] if a["image_id"] == image))
        document["annotations"].reverse()
        COCO.write_text(json.dumps({key: document[key] for key in ("images", "annotations", "categories")}))


@each_format
def test_drafts_read_back_as_predicted_whatever_their_photos_are_called(predict, format):
    paths = ["in/x.png", "in/x.webp", "in/val/é (1).v2.png", "in/masks/x_mask.png", "other/x.png"]
    wanted = {path: scene(path, seed) for seed, path in enumerate(paths)}
    scene("other/not asked for.png", 9)
    for _ in range(2):
        assert predict("in", "other/x.png", "--format", format).returncode == 0
    found = read_back()
    assert drafted() == dict.fromkeys(paths, True)
    for path in paths:
        assert_agree(found[path][0], wanted[path])
    dataset = open_dataset("drafts")
    assert (dataset.class_names, dataset.unmasked) == (NAMES, [])
    assert check_dataset(dataset).to_dict()["drafted"] == 5


@each_format
def test_an_edited_label_is_kept_and_one_that_was_only_saved_is_drafted_anew(predict, format):
    for seed, stem in enumerate(["edited", "saved", "untouched"]):
        scene(f"in/{stem}.png", seed)
    predict("in", "--format", format)
    save_again(format, "saved"), save_again(format, "edited", edit=True)
    marks = {"in/edited.png": False, "in/saved.png": True, "in/untouched.png": True}
    assert drafted() == marks
    wanted = {path: scene(path, 10 + seed) for seed, path in enumerate(marks)}
    wanted["in/edited.png"] = read_back()["in/edited.png"][0]
    assert "Kept the edited labels of in/edited.png." in predict("in", "--format", format).stdout
    assert drafted() == marks
    for path, (names, _) in read_back().items():
        np.testing.assert_array_equal(names, wanted[path])


@each_format
def test_a_label_that_is_edited_while_drafts_are_written_is_kept(predict, format):
    scene("in/a.png", 0)
    predict("in", "--format", format)
    with DraftFolder(Path("drafts"), format, NAMES, {}) as folder:
        assert folder.may_write(Path("in/a.png"), "a")
        save_again(format, "a", edit=True)
        edited = read_back()["in/a.png"][0]
        folder.write(Path("in/a.png"), "a", np.zeros((16, 24), np.uint8))
    np.testing.assert_array_equal(read_back()["in/a.png"][0], edited)


@each_format
def test_the_description_can_merge_classes_and_accept_a_draft(predict, format):
    wanted = scene("in/a.png", 0), scene("in/b.png", 1)
    predict("in", "--format", format)
    save_again(format, "a")
    with Path("drafts/dataset.yaml").open("a") as description:
        description.write("merge: {vehicle: [car, bus]}\nchecked: ['**/b.png']\n")
    scene("in/b.png", 5), scene("more/c.png", 2)
    predict("in", "more", "--format", format)
    assert drafted() == {"in/a.png": True, "in/b.png": False, "more/c.png": True}
    np.testing.assert_array_equal(read_back()["in/b.png"][0] == "vehicle", np.isin(wanted[1], ["car", "bus"]))


@each_format
def test_a_model_with_other_classes_leaves_earlier_labels_their_meaning(predict, format):
    wanted = scene("in/a.png", 0)
    predict("in", "--format", format)
    scene("in/b.png", 1)
    names, mask = ["sky", *(f"kind {n}" for n in range(299))], np.arange(384, dtype=np.uint16) // 4 * 3
    with DraftFolder(Path("drafts"), format, names, {}) as folder:
        folder.write(Path("in/b.png"), folder.name_for(Path("in/b.png"), Path("b")), mask.reshape(16, 24))
    found = read_back()
    assert_agree(found["in/a.png"][0], wanted)
    np.testing.assert_array_equal(found["in/b.png"][0].ravel(), np.array(names)[mask])
    assert all(drafted().values())


@each_format
def test_the_background_is_a_class_and_moved_photos_are_found_again(tmp_path, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    scene("in/a.png", 0)
    mask = np.ones((16, 24), np.uint8)
    mask[2:14, 2:20], mask[5:9, 5:9] = 0, 1
    with DraftFolder(Path("drafts"), format, ["ring", "Background"], {}) as folder:
        folder.write(Path("in/a.png"), "a", mask)
    Path("in").rename("moved")
    (path := Path("drafts/dataset.yaml")).write_text(path.read_text().replace("../in", "../moved"))
    names, is_draft = read_back()["moved/a.png"]
    assert is_draft
    np.testing.assert_array_equal(np.char.lower(names), np.array(["ring", "background"])[mask])


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_pycocotools_decodes_each_class(predict):
    wanted = scene("in/a.png", 0)
    predict("in", "--format", "coco")
    document = json.loads(COCO.read_text())
    names = {category["id"]: category["name"] for category in document["categories"]}
    assert len(document["annotations"]) == 4
    for item in document["annotations"]:
        inside = wanted == names[item["category_id"]]
        np.testing.assert_array_equal(rle.decode(item["segmentation"]), inside)
        assert item["area"] == inside.sum()


def test_a_mask_may_come_back_as_plain_ids(predict):
    wanted = scene("in/a.png", 0)
    predict("in", "--format", "masks")
    path = "drafts/SegmentationClass/a.png"
    Image.fromarray(np.array(Image.open(path))).save(path)
    names, is_draft = read_back()["in/a.png"]
    assert is_draft
    np.testing.assert_array_equal(names, wanted)


def test_a_labelme_draft_is_still_known_beside_its_photo(predict):
    scene("in/a.png", 0)
    predict("in", "--format", "labelme")
    shutil.copy("drafts/a.json", "in")
    assert drafted("in") == {"in/a.png": True}


def test_a_photo_labelled_from_scratch_joins_and_a_deleted_draft_leaves_an_unmasked_photo(predict):
    for seed, stem in enumerate("abc"):
        scene(f"in/{stem}.png", seed)
    predict("in/a.png", "in/b.png", "--format", "labelme")
    own = json.loads(Path("drafts/b.json").read_text()) | {"imagePath": "../in/c.png", "origin": ""}
    Path("drafts/c.json").write_text(json.dumps(own))
    Path("drafts/b.json").unlink()
    assert drafted() == {"in/a.png": True, "in/c.png": False}
    assert [sample.name for sample in open_dataset("drafts").unmasked] == ["../in/b.png"]
    predict("in", "--format", "labelme")
    assert drafted() == {"in/a.png": True, "in/b.png": True, "in/c.png": False}


def test_drafts_among_the_photos_are_neither_photos_nor_a_class(predict):
    scene("in/day/a.png", 0), scene("in/night/b.png", 1)
    for _ in range(2):
        predict("in", "--format", "masks", "--out", "in/drafts")
    assert drafted("in/drafts") == {"in/day/a.png": True, "in/night/b.png": True}
    assert open_dataset("in").class_names == ["day", "night"]


def test_half_a_line_from_a_killed_command_does_no_harm_and_a_damaged_one_is_refused(predict):
    scene("in/a.png", 0), scene("in/b.png", 1)
    predict("in/a.png", "--format", "coco")
    (ledger := Path("drafts/drafts.jsonl")).write_text(ledger.read_text() + '{"name": "b", "pho')
    predict("in/b.png", "--format", "coco")
    assert drafted() == {"in/a.png": True, "in/b.png": True}
    ledger.write_text(ledger.read_text().replace('"pixels"', "pixels", 1))
    with pytest.raises(InputError, match="line 2 is damaged"):
        open_dataset("drafts")


def test_training_validates_on_edited_labels_and_takes_drafts_as_tagged_photos(predict):
    for seed in range(12):
        scene(f"in/{seed}.png", seed)
    Path("in/tags.csv").write_text("photo,tags\n11.png,sky;car;bus;tree\n")
    predict("in", "--format", "masks", "--tags", "in/tags.csv")
    alone = prepare_splits(open_dataset("drafts")).dataset
    assert (alone.splits, len(alone.unmasked)) == ({}, 12)
    save_again("masks", "0", edit=True)
    with pytest.raises(InputError, match="two labels that are not a model's drafts; found 1"):
        prepare_splits(open_dataset("drafts"))
    save_again("masks", "1", edit=True), save_again("masks", "2", edit=True)
    dataset = open_dataset("drafts")
    settled = prepare_splits(dataset).dataset
    labelled = [sample.photo.stem for samples in settled.splits.values() for sample in samples]
    assert (sorted(labelled), len(settled.splits["val"]), len(settled.unmasked)) == (["0", "1", "2"], 1, 9)
    assert [sample.tags for sample in settled.unmasked if sample.tags] == [("sky", "car", "bus", "tree")]
    assert dataset.with_validation().held_out == settled.held_out


def test_corrected_drafts_may_lack_classes_and_bring_new_ones(predict):
    for seed in range(4):
        scene(f"in/{seed}.png", seed)
    predict("in", "--format", "labelme")
    for path in (Path("drafts/0.json"), Path("drafts/1.json")):
        document = json.loads(path.read_text())
        document["shapes"] = [document["shapes"][-1] | {"label": "tram"}]
        path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"'tram'.*add it to `classes` in dataset.yaml"):
        prepare_splits(open_dataset("drafts"))
    description = yaml.safe_load(Path("drafts/dataset.yaml").read_text())
    description["classes"][len(description["classes"])] = "tram"
    Path("drafts/dataset.yaml").write_text(yaml.safe_dump(description))
    settled = prepare_splits(open_dataset("drafts"))
    assert settled.splits["train"].class_counts[settled.dataset.class_names.index("tram")] > 0
    assert (settled.warnings, len(settled.dataset.unmasked)) == ([], 2)


def test_tags_decide_the_classes_of_the_photos_that_have_them(predict):
    Path("in").mkdir()
    for stem in "ab":
        Image.new("RGB", (24, 16), (255, 0, 120)).save(f"in/{stem}.png")
    Path("tags.csv").write_text("photo,tags\nin/a.png,Bus\nin/b.png,car\n")
    shutil.copy("in/a.png", "in/c.png")
    assert "lacks them: in/c.png." in predict("in", "--tags", "tags.csv").stderr
    rows = csv.DictReader(Path("predictions/predictions.csv").read_text().splitlines())
    assert [(row["class"], row["probability"]) for row in rows] == [
        ("bus", "0.3849"),
        *[("car", "0.6150")] * 2,
    ]


def test_a_photo_with_a_tag_that_the_model_lacks_is_drafted_untagged_and_keeps_its_tags(predict):
    Path("in").mkdir()
    for stem in "ab":
        Image.new("RGB", (24, 16), (255, 0, 120)).save(f"in/{stem}.png")
    Path("tags.csv").write_text("photo,tags\nin/a.png,bus\nin/b.png,bus;tram\n")
    assert "no class for 'tram'" in predict("in", "--tags", "tags.csv", "--format", "masks").stderr
    drafts = open_dataset("drafts")
    found = {s.tags: drafts.class_names[s.label()[0, 0]] for s in drafts.splits["train"]}
    assert found == {("bus",): "bus", ("bus", "tram"): "car"}


@pytest.mark.parametrize("table", [False, True])
def test_a_run_gives_its_teacher_and_the_colours_of_its_data(predict, table):
    scene("data/images/a.png", 0)
    Path("data/masks").mkdir()
    mask = Image.fromarray(np.uint8([[0, 1, 2]]).repeat(16, 0).repeat(8, 1))
    if table:
        Path("data/colors.txt").write_text("10 20 30 heaven\n40 50 60 car\n70 80 90 bus\n")
    else:
        mask.putpalette([10, 20, 30, 40, 50, 60, 70, 80, 90])
        Path("data/classes.txt").write_text("heaven\ncar\nbus\n")
    mask.save("data/masks/a.png")
    Path("data/dataset.yaml").write_text("rename: {heaven: sky}\n")
    Path("run/teacher").mkdir(parents=True)
    Path("run/dataset.yaml").write_text(open_dataset("data").description)
    Path("run/run.json").touch(), Path("run/model.keras").touch()
    assert "has no trained teacher" in predict("data/images", "--teacher", model="run").stderr
    Path("run/teacher/model.keras").touch()
    predict("data/images", "--teacher", "--format", "masks", model="run")
    assert predict.loaded == [Path("run/teacher/model.keras")]
    colours = Image.open("drafts/SegmentationClass/a.png").getpalette()
    assert (colours[:6], colours[9:12]) == ([40, 50, 60, 70, 80, 90], [10, 20, 30])
    assert Path("drafts/labelmap.txt").read_text().startswith("car:40,50,60::\nbus:70,80,90::\n")


def test_plain_predictions_read_back_with_their_names_and_as_drafts(predict):
    wanted = scene("in/a.png", 0)
    predict("in")
    with pytest.raises(InputError, match="--format masks"):
        open_dataset("predictions")
    Path("dataset.yaml").write_text("photos: in\nlabels: predictions\n")
    dataset = open_dataset("dataset.yaml")
    (sample,) = dataset.splits["train"]
    assert (dataset.class_names, sample.drafted) == (NAMES, True)
    np.testing.assert_array_equal(np.array(NAMES)[sample.label()], wanted)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--format", "masks", "--out", "in"], "holds other files"),
        (["--format", "coco"], "in the format masks"),
        (["--format", "masks", "--min-confidence", "0.5"], "a class for every pixel"),
        (["--teacher"], "needs a run folder"),
        (["--tags", "others.csv"], "lists none of these photos"),
        (["--tags", "typo.csv"], "Did you mean 'tree'?"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(predict, args, cause):
    scene("in/a.png", 0), scene("b.png", 1)
    Path("others.csv").write_text("photo,tags\nb.png,sky\n")
    Path("typo.csv").write_text("photo,tags\nin/a.png,trees\n")
    predict("in", "--format", "masks")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    result = predict("in", *args)
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_classifier_has_no_drafts(predict):
    scene("a.png", 0)
    assert "is a classifier" in predict("a.png", "--format", "coco", task="classification").stderr
    assert not Path("drafts").exists()
