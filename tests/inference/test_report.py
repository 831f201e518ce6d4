import base64
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import softmax

from sgr_keras import InputError, inference, tasks
from sgr_keras.data import from_arrays
from sgr_keras.data.identity import KnownPhotos, photo_key
from sgr_keras.data.mask_files import palette
from sgr_keras.graph import from_parents
from sgr_keras.inference import evaluate, examine, load_predictor
from sgr_keras.inference.regions import REGION, RegionMeter
from sgr_keras.inference.suspects import find_suspects
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.reports.page import write_report, writing
from sgr_keras.reports.page.cards import choose_cards
from sgr_keras.reports.page.classes import branches

CLASSES = ["car", "bus", "tree", "sky"]


def stripes(*classes, size=(16, 24)):
    return np.repeat(classes, size[1] // len(classes))[None].repeat(size[0], 0)


def scenes(model, size=(16, 24), names=CLASSES):
    """Nine right masks. Then one whose car is labelled a bus, and one that ignores its first third."""
    shown = stripes(0, 2, 3, size=size)
    masks = [shown] * 9 + [stripes(1, 2, 3, size=size), stripes(-1, 2, 3, size=size)]
    return from_arrays([model.colours[shown]] * 11, masks, names)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.words = path.read_text(encoding="utf-8"), [], []
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.words.append(data)

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.tags if attribute in attrs]

    def section(self, name):
        markup = re.search(f'<section id="{name}">.*?</section>', self.source, re.DOTALL)[0]
        return " ".join(re.sub("<[^>]*>", " ", markup).split())


def report(predictor, dataset, folder, **options):
    write_report(examine(predictor, dataset, "train"), folder / "report.html", **options)
    return Page(folder / "report.html")


def decoded(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGBA"))


@given(st.integers(0, 999), st.integers(17, 50), st.integers(17, 50), st.sampled_from([None, (16, 16)]))
def test_regions_match_plain_numpy_whole_or_in_tiles(seed, height, width, window):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(height, width, 5)).astype("float32") + random.normal(size=5).astype(
        "float32"
    )
    label, answer = random.integers(-1, 3, (height, width)), logits.argmax(-1)
    tiles = Preprocessing(window=window).tiles((height, width))
    meter = RegionMeter(tasks.named("segmentation"), label, 5)
    list(meter.watch(tiles, [logits[tile.window] for tile in tiles]))
    regions, counted = meter.regions(answer), label >= 0
    parts, regions = regions[regions["is_part"]], regions[~regions["is_part"]]
    for part in parts:
        inside = (label == part["label"]) & (answer == part["guesses"][0])
        assert part["guesses"][0] not in label
        assert part["share"] <= inside.sum() / counted.sum() + 1e-6
    assert regions["label"].tolist() == sorted({*label[counted], *answer[counted]})
    for region in regions:
        labelled, answered = label == region["label"], (answer == region["label"]) & counted
        assert region["score"] == pytest.approx((labelled & answered).sum() / (labelled | answered).sum())
        assert region["share"] == pytest.approx(labelled.sum() / counted.sum())
        assert region["wrong"] == pytest.approx((labelled ^ answered).sum() / counted.sum())
        if labelled.any():
            means = softmax(logits, -1)[labelled].mean(0)
            assert region["probability"] == pytest.approx(means[region["label"]], abs=1e-5)
            np.testing.assert_allclose(region["confidences"], np.sort(means)[:-4:-1], atol=1e-5)
            np.testing.assert_allclose(region["confidences"], means[region["guesses"]], atol=1e-5)


@pytest.mark.parametrize(
    "framing", [{"size": (48, 96)}, {"size": (96, 192), "fit": "pad"}, {"size": (32, 32), "window": (32, 32)}]
)
def test_each_photo_has_a_score_and_the_wrong_label_is_the_suspect(colour_model, framing):
    model = colour_model()
    model.description["preprocessing"] = framing
    predictor, dataset = load_predictor(model), scenes(model, (96, 96))
    result = evaluate(predictor, dataset, "train", by_photo=True)
    photos = result.pop("photos")
    assert result == evaluate(predictor, dataset, "train")
    assert [photo["name"] for photo in photos] == [sample.name for sample in dataset.splits["train"]]
    assert [photo["score"] for photo in photos] == pytest.approx([1] * 9 + [2 / 3, 1], abs=1e-5)
    assert [photo["suspicion"] for photo in photos] == pytest.approx([0] * 9 + [0.94, 0], abs=0.02)
    assert [photo["doubted"] for photo in photos[8:10]] == [[], [{"label": "bus", "looks_like": "car"}]]


def test_an_object_that_the_mask_overlooks_is_suspect(colour_model):
    model, shown = colour_model(), stripes(3, 3, 3, 3, 3, 0)
    dataset = from_arrays([model.colours[shown]] * 6, [shown] * 5 + [stripes(3)], CLASSES)
    evaluation = examine(load_predictor(model), dataset, "train")
    right, overlooked = evaluation.figures["photos"][4:]
    assert (right["suspicion"], overlooked["doubted"]) == (0, [{"label": "sky", "looks_like": "car"}])
    assert overlooked["score"] == pytest.approx(5 / 6)
    assert evaluation.photos[5].suspect.doubted["share"] == pytest.approx([1 / 6])
    assert overlooked["suspicion"] > 0.5


def test_a_photo_whose_label_is_all_ignored_has_no_score(colour_model, tmp_path):
    model = colour_model()
    dataset = from_arrays([model.colours[stripes(0)]] * 2, [stripes(-1), stripes(0)], CLASSES)
    photos = evaluate(load_predictor(model), dataset, "train", by_photo=True)["photos"]
    assert [(photo["score"], photo["suspicion"]) for photo in photos] == [(None, 0), (1, 0)]
    page = report(load_predictor(model), dataset, tmp_path)
    assert {"The model made no mistake.", "No label is suspect."} <= set(page.words)


def seen(label, guess, confidence=0.9, share=1.0):
    """A photo of one region, of four classes."""
    region = np.zeros(1, REGION)
    region["label"], region["share"] = label, share
    region["guesses"], region["confidences"] = [guess, 3, 3], [confidence, 1 - confidence, 0]
    return region


def test_a_habit_a_small_region_and_an_unsure_model_all_cast_less_doubt():
    usual = [seen(0, 0)] * 20 + [seen(1, 0)] * 10 + [seen(3, 3, 1)] * 20
    odd = [seen(2, 0), seen(2, 0, share=0.01), seen(2, 0, confidence=0.6)]
    right, habit, sure, small, unsure = (
        find_suspects([*usual, photo], 4)[-1].suspicion for photo in [seen(0, 0), seen(1, 0), *odd]
    )
    assert right == 0
    assert habit < 0.05
    # Of the votes for class 0, the 20 right ones and the starting one are set against 10 from class 1.
    vote = 0.9 / 1.02
    assert sure == pytest.approx(vote * (20 * vote + 1) / (30 * vote + 1), abs=0.01)
    assert small == pytest.approx(sure / 3, rel=0.05)
    assert unsure < 0.75 * sure


def drafted(dataset, count):
    samples = dataset.splits["train"]
    return replace(dataset, splits={"val": [replace(s, drafted=i < count) for i, s in enumerate(samples)]})


def test_drafts_are_left_out_and_counted_unless_asked_for(colour_model):
    model = colour_model()
    predictor, dataset = load_predictor(model), drafted(scenes(model), 9)
    result = evaluate(predictor, dataset, by_photo=True)
    assert [result[key] for key in ("images", "drafts_left_out", "drafts_scored")] == [2, 9, 0]
    assert [photo["name"] for photo in result["photos"]] == [s.name for s in dataset.splits["val"][9:]]
    assert "Left out 9 photos whose label is a model's draft" in result["notes"][0]
    result = evaluate(predictor, dataset, score_drafts=True)
    assert [result[key] for key in ("images", "drafts_left_out", "drafts_scored")] == [11, 0, 9]
    assert "agreement and not accuracy" in result["notes"][0]


@pytest.mark.parametrize("trained_on", ["", KnownPhotos([bytes(8)]).to_text()])
def test_drafts_are_counted_where_the_data_has_no_val_split(colour_model, trained_on):
    model, photos = colour_model(), np.random.default_rng(0).integers(0, 256, (12, 16, 24, 3), np.uint8)
    model.description["trained_on"] = trained_on
    dataset = from_arrays(photos, [stripes(0)] * 12, CLASSES)
    some, only = (replace(dataset, splits={"train": drafted(dataset, n).splits["val"]}) for n in (5, 12))
    result = evaluate(load_predictor(model), some)
    assert (result["images"], result["drafts_left_out"]) == (1, 5)
    assert evaluate(load_predictor(model), some, score_drafts=True)["images"] == 6
    assert evaluate(load_predictor(model), only, score_drafts=True)["images"] == 12


def test_nothing_but_drafts_and_training_photos_is_refused(colour_model):
    model = colour_model()
    everything = drafted(scenes(model), 11).splits["val"]
    with pytest.raises(InputError, match=r"11 photos have only a model's draft.*--score-drafts"):
        evaluate(load_predictor(model), replace(scenes(model), splits={"train": everything}), "train")
    model.description["trained_on"] = KnownPhotos([photo_key(everything[0].image())]).to_text()
    with pytest.raises(InputError, match=r"9 photos have .* trained on the other 2\."):
        evaluate(load_predictor(model), drafted(scenes(model), 9))


def test_the_page_shows_the_label_the_prediction_and_their_difference(colour_model, tmp_path):
    model = colour_model()
    dataset = scenes(model)
    page, name = report(load_predictor(model), dataset, tmp_path), dataset.splits["train"][9].name
    assert (
        f"{name} score 67% Larger Photo Label Prediction Difference bus taken for car 33.3%"
        in page.section("worst")
    )
    assert re.search(
        f"{re.escape(name)} suspicion .* Labelled bus .* looks like car", page.section("suspects")
    )
    assert "vehicle 2 classes, 100% of mistakes inside 45.0 bus 0.0" in page.section("classes")
    assert "the label is car right 90.0% bus 10.0%" in page.section("classes")
    label, prediction, difference = map(decoded, page.values("src")[:3])
    np.testing.assert_array_equal(label[..., :3], palette(4)[stripes(1, 2, 3)])
    np.testing.assert_array_equal(prediction[..., :3], palette(4)[stripes(0, 2, 3)])
    np.testing.assert_array_equal(difference[..., 1] < 100, stripes(True, False, False))
    assert page.source.count("background-image:url") == 1  # The photo is on four cards.


def test_a_classifiers_photo_is_scored_by_the_probability_of_its_label(colour_model, tmp_path):
    model = colour_model("classification")
    dataset = from_arrays([model.colours[stripes(i)] for i in (0, 0, 0, 3, 0)], [0, 0, 0, 3, 2], CLASSES)
    photos = evaluate(load_predictor(model), dataset, "train", by_photo=True)["photos"]
    chances = softmax(model(model.colours[stripes(0)][None].astype("float32"))[0])
    assert [photos[0]["score"], photos[4]["score"]] == pytest.approx(chances[[0, 2]], abs=1e-5)
    assert [photo["suspicion"] > 0.9 for photo in photos] == [False] * 4 + [True]
    page = report(load_predictor(model), dataset, tmp_path)
    assert page.section("worst").endswith("score 0% Larger tree taken for car")
    assert page.values("src") == []


def test_a_classs_worst_photos_have_most_of_its_wrong_pixels(colour_model):
    model = colour_model()
    masks = [stripes(*[1] * wrong, *[0] * (6 - wrong)) for wrong in (2, 0, 5, 1, 4)]
    dataset = from_arrays([model.colours[stripes(0)]] * 5, masks, CLASSES)
    cards = choose_cards(examine(load_predictor(model), dataset, "train").photos)
    assert [card.photo for card in cards.worst] == [2, 4, 0, 3]
    assert {i: [card.photo for card in own] for i, own in cards.of_class.items()} == {
        0: [2, 4, 0],
        1: [2, 4, 0],
    }


def test_names_stay_text_and_nothing_is_fetched(colour_model, tmp_path):
    model, names = colour_model(), ["<b>car</b>", 'bus & "van"', "</style>木", "{sky}"]
    graph = from_parents([("<em>" if i < 2 else "rest", name) for i, name in enumerate(names)], names)
    model.description |= {"class_names": names, "graph": graph.to_dict()}
    dataset = scenes(model, names=names)
    samples = [replace(sample, name="<img src=x>\udcff.jpg") for sample in dataset.splits["train"]]
    page = report(load_predictor(model), replace(dataset, splits={"train": samples}), tmp_path, title="<u>")
    assert {*names, "<em>", "<u>", "<img src=x> .jpg"} <= set(page.words)
    assert not {"em", "u", "script", "link"} & {tag for tag, _ in page.tags}
    assert all(
        url.startswith("data:") for url in page.values("src") + re.findall(r"url\((.*?)\)", page.source)
    )
    assert {link.removeprefix("#") for link in page.values("href")} <= set(page.values("id"))


def test_the_tree_skips_groups_that_tell_nothing_apart(graph):
    def outline(parts):
        return {part.name: outline(part.children) for part in parts}

    ids = {name: i for i, name in enumerate(CLASSES)}
    assert outline(branches(graph, ids)) == {
        "sky": {},
        "object": {"tree": {}, "vehicle": {"car": {}, "bus": {}}},
    }
    assert outline(branches(graph, {"car": 0, "sky": 3})) == {"car": {}, "sky": {}}
    assert outline(branches(graph, {"vehicle": 0, "car": 1, "sky": 2}))["vehicle"] == {
        "vehicle": {},
        "car": {},
    }
    assert outline(branches(None, ids)) == {name: {} for name in CLASSES}


def test_the_page_keeps_to_its_size_and_says_what_it_left_out(colour_model, tmp_path, monkeypatch):
    random, predictor = np.random.default_rng(0), load_predictor(colour_model())
    photos, masks = random.integers(0, 256, (12, 64, 64, 3), np.uint8), random.integers(0, 4, (12, 64, 64))
    dataset = from_arrays(photos, masks, CLASSES)
    whole = report(predictor, dataset, tmp_path).source
    monkeypatch.setattr(writing, "MOST_BYTES", len(whole) // 2)
    cut = report(predictor, dataset, tmp_path).source
    assert len(whole) // 4 < len(cut.encode()) <= len(whole) // 2
    assert ("are left out" in whole, "are left out" in cut) == (False, True)


def test_the_command_writes_the_report_and_checks_its_path_first(
    colour_model, sgr_cli, tmp_path, monkeypatch
):
    model, file = colour_model(), tmp_path / "model.tflite"
    file.write_text("a stand-in")
    monkeypatch.setattr(inference, "load_predictor", lambda *_, **settings: load_predictor(model, **settings))
    monkeypatch.setattr("sgr_keras.data.open_dataset", lambda *_: drafted(scenes(model), 9))
    for path, cause in [(file, "ends in .html"), (file / "report.html", "not a folder")]:
        refused = sgr_cli("evaluate", file, "data", "--report", path)
        assert (refused.returncode, cause in refused.stderr, model.shapes) == (2, True, [])
    done = sgr_cli("evaluate", file, "data", "--json", "--score-drafts", "--report", tmp_path / "new/r.html")
    assert len(json.loads(done.stdout)["photos"]) == 11
    assert "Scored 9 photos against" in done.stderr
    assert "Scored 9 photos against" in (tmp_path / "new/r.html").read_text(encoding="utf-8")
