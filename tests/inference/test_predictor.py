from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from sgr_keras import InputError
from sgr_keras.data import from_arrays
from sgr_keras.data.identity import KnownPhotos, photo_key
from sgr_keras.inference import evaluate, evaluation, load_predictor, predictor
from sgr_keras.preprocessing import Preprocessing, plan, resize_image, stitch
from sgr_keras.preprocessing.scores import resize_scores
from sgr_keras.preprocessing.tiles import spans
from sgr_keras.tasks.hierarchy import BackOff, concepts_at_level

CLASSES = ["car", "bus", "tree", "sky"]


def blocks(shape=(4, 6), side=4, seed=0):
    return np.random.default_rng(seed).integers(0, 4, shape).repeat(side, 0).repeat(side, 1)


def scores_of(predictor, photo):
    return next(predictor.score_maps([(photo, *predictor.tiles(photo))]))


class Fixed:
    """A classifier that always gives these probabilities."""

    def __init__(self, graph, probabilities):
        self.description = {"task": "classification", "class_names": CLASSES, "input_size": [8, 8]}
        self.description["graph"], self.logits = graph and graph.to_dict(), np.log([probabilities])

    def __call__(self, batch):
        return self.logits


PHOTO = np.zeros((5, 7, 3), np.uint8)


def test_the_mask_comes_back_at_the_photos_size(colour_model):
    model, mask = colour_model(), blocks(side=13)
    ids = load_predictor(model).predict(model.colours[mask]).ids
    assert model.shapes == [(1, 16, 24, 3)]
    np.testing.assert_array_equal(ids[6::13, 6::13], mask[6::13, 6::13])
    assert (ids == mask).mean() > 0.95


def test_scales_and_flips_average_probabilities(colour_model):
    model = colour_model()

    def lopsided(batch):
        return model(batch) + np.linspace(0, 3, batch.shape[2])[:, None] * [1, 0, 0, -1]

    lopsided.description = model.description
    photo = np.random.default_rng(0).integers(0, 256, (30, 31, 3), np.uint8)
    views = []
    for size in [(8, 12), (24, 36)]:
        batch = resize_image(photo, size)[None].astype("float32")
        views += [lopsided(batch)[0], lopsided(batch[:, :, ::-1])[0, :, ::-1]]
    expected = np.mean([softmax(resize_scores(view, (24, 36)), -1) for view in views], 0)
    scores = scores_of(load_predictor(lopsided, scales=[0.5, 1.5], flip=True), photo)
    np.testing.assert_allclose(softmax(scores, -1), expected, atol=1e-5)


def test_too_many_scores_are_averaged_on_a_coarser_grid(colour_model, monkeypatch):
    monkeypatch.setattr(predictor, "_MOST_AVERAGED_SCORES", 8 * 12 * 4)
    model, mask = colour_model(), blocks()
    scores = scores_of(load_predictor(model, flip=True), model.colours[mask])
    np.testing.assert_array_equal(scores.argmax(-1), mask[::2, ::2])


@given(st.integers(1, 200), st.integers(1, 200), st.integers(16, 64), st.integers(16, 64))
def test_windows_put_every_pixel_back_where_it_was(height, width, window_height, window_width):
    photo = np.arange(height * width).reshape(height, width)
    tiles = Preprocessing(window=(window_height, window_width)).tiles(photo.shape)
    np.testing.assert_array_equal(stitch(tiles, (photo[tile.window] for tile in tiles)), photo)
    for seen, kept in spans(height, window_height)[1:]:
        assert seen.stop <= height
        assert kept.start - seen.start >= window_height // 8


def test_windows_find_detail_that_shrinking_loses(colour_model):
    model, mask = colour_model(), blocks((50, 70), side=1)
    photo = model.colours[mask]
    np.testing.assert_array_equal(load_predictor(model, window=(16, 24)).predict(photo).ids, mask)
    assert (load_predictor(model).predict(photo).ids == mask).mean() < 0.6


def test_a_model_without_a_size_sees_large_photos_in_windows(colour_model, monkeypatch):
    monkeypatch.setattr(plan, "MAX_NATIVE_PIXELS", 2000)
    monkeypatch.setattr(plan, "NATIVE_WINDOW", (32, 32))
    for shape, seen in [((33, 47), (33, 47)), ((50, 70), (32, 32))]:
        model, mask = colour_model(size=None), blocks(shape, side=1)
        np.testing.assert_array_equal(load_predictor(model).predict(model.colours[mask]).ids, mask)
        assert {shape[1:] for shape in model.shapes} == {(*seen, 3)}


@pytest.mark.parametrize("shape", [(4, 2), (1, 6), (4, 6)])
@pytest.mark.parametrize("flip", [False, True])
def test_padding_keeps_the_aspect_and_never_reaches_the_answer(colour_model, shape, flip):
    model, mask = colour_model(), blocks(shape, side=12)
    model.description["preprocessing"] = {"size": [16, 24], "fit": "pad"}
    ids = load_predictor(model, flip=flip).predict(model.colours[mask]).ids
    assert set(model.shapes) == {(1, 16, 24, 3)}
    np.testing.assert_array_equal(ids[6::12, 6::12], mask[6::12, 6::12])
    assert (ids == mask).mean() > 0.95


@pytest.mark.parametrize("shape", [(50, 70), (9, 70), (5, 5)])
def test_a_tiled_model_tiles_by_itself_and_keeps_its_scale(colour_model, shape):
    model, mask = colour_model(), blocks(shape, side=1)
    model.description["preprocessing"] = {"size": [16, 24], "fit": "pad", "window": [16, 24]}
    np.testing.assert_array_equal(load_predictor(model).predict(model.colours[mask]).ids, mask)
    dataset = from_arrays([model.colours[mask]] * 2, [mask] * 2, CLASSES)
    assert evaluate(load_predictor(model), dataset, "train")["miou"] == 1


def test_flipping_swaps_mirror_pairs_back_and_is_refused_for_a_lone_side():
    def by_side(batch):
        """Sure of "left" where the bright half is on the left."""
        is_left = batch[0, 0, 0, 0] > 0
        return np.log([[0.8, 0.1, 0.1] if is_left else [0.1, 0.8, 0.1]])

    names, photo = ["turn_left", "turn_right", "stop"], np.zeros((8, 8, 3), np.uint8)
    by_side.description = {
        "task": "classification",
        "class_names": names,
        "input_size": [8, 8],
        "graph": None,
    }
    photo[:, :4] = 255
    prediction = load_predictor(by_side, flip=True).predict(photo)
    np.testing.assert_allclose(prediction.probabilities, [0.8, 0.1, 0.1], atol=1e-6)
    by_side.description["class_names"] = ["turn_left", "go", "stop"]
    with pytest.raises(InputError, match="turn_left"):
        load_predictor(by_side, flip=True)


def test_a_set_is_scored_in_its_own_classes(colour_model):
    model, mask = colour_model(), blocks()
    coarse = np.array([0, 0, 1, 2])[mask]
    dataset = from_arrays([model.colours[mask]], [coarse], ["vehicle", "tree", "sky"])
    assert evaluate(load_predictor(model), dataset, "train")["per_class_iou"] == {
        "vehicle": 1,
        "tree": 1,
        "sky": 1,
    }


def test_levels_count_from_the_first_that_divides(graph):
    assert concepts_at_level(graph, CLASSES, 1) == ["object", "object", "object", "sky"]
    assert concepts_at_level(graph, ["car", "bus", "Tree", "sky"], 2) == ["vehicle", "vehicle", "Tree", "sky"]
    assert concepts_at_level(graph, CLASSES, 9) == CLASSES


def test_a_level_sums_probabilities_before_choosing(graph):
    prediction = load_predictor(Fixed(graph, [0.3, 0.3, 0.05, 0.35]), level=2).predict(PHOTO)
    assert (prediction.names, prediction.ids) == (("vehicle", "tree", "sky"), 0)
    np.testing.assert_allclose(prediction.probabilities, [0.6, 0.05, 0.35], atol=1e-6)


@pytest.mark.parametrize(
    ("min_confidence", "name", "probability"),
    [(0.4, "car", 0.45), (0.7, "vehicle", 0.8), (0.85, "object", 0.9), (0.95, "(unsure)", 1)],
)
def test_unsure_answers_back_off(graph, min_confidence, name, probability):
    model = Fixed(graph, [0.45, 0.35, 0.1, 0.1])
    prediction = load_predictor(model, min_confidence=min_confidence).predict(PHOTO)
    assert prediction.names[:4] == tuple(CLASSES)
    assert prediction.names[prediction.ids] == name
    assert prediction.probabilities[prediction.ids] == pytest.approx(probability)


def test_without_a_graph_backing_off_goes_straight_to_unsure():
    prediction = load_predictor(Fixed(None, [0.45, 0.35, 0.1, 0.1]), min_confidence=0.7).predict(PHOTO)
    assert prediction.names[prediction.ids] == "(unsure)"


def test_masks_back_off_pixel_by_pixel(graph):
    coarse = np.random.default_rng(0).dirichlet([0.3] * 4, (5, 7)).astype("float32")
    fine = resize_scores(coarse, (23, 31))
    back_off = BackOff(graph, CLASSES, 0.7)
    answers = back_off.answer(coarse, fine.argmax(-1))
    under = {"vehicle": [0, 1], "object": [0, 1, 2], "(unsure)": [0, 1, 2, 3]}
    for answer, p in zip(answers.ravel(), fine.reshape(-1, 4), strict=True):
        options = {CLASSES[p.argmax()]: [p.argmax()], **under}.items()
        assert back_off.names[answer] == next(
            n for n, ids in options if p.argmax() in ids and p[ids].sum() >= 0.7
        )
    assert len(np.unique(answers)) == len(back_off.names)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scales": [0]}, "`scales` must lie"),
        ({"scales": [float("nan")]}, "`scales` must lie"),
        ({"window": (2, 2)}, "at least 16"),
        ({"window": (32, 32)}, "classifier"),
        ({"level": 0}, "positive"),
        ({"level": 1}, "hierarchy"),
        ({"min_confidence": 70}, "between 0 and 1"),
    ],
)
def test_bad_settings_name_the_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_predictor(Fixed(None, [0.25] * 4), **settings)


def test_a_photo_in_0_to_1_is_refused(colour_model):
    with pytest.raises(InputError, match="uint8 RGB"):
        load_predictor(colour_model()).predict(np.zeros((8, 8, 3)))


@pytest.mark.parametrize("photos_in_a_batch", [1, 2, 3])
def test_one_confusion_matrix_at_the_masks_own_sizes(colour_model, monkeypatch, photos_in_a_batch):
    monkeypatch.setattr(predictor, "_PIXELS_IN_A_BATCH", 16 * 24 * photos_in_a_batch)
    model = colour_model()
    masks = [np.full(size, 0) for size in [(10, 10), (50, 20), (7, 3)]]
    masks[1][:2], masks[1][2] = 1, -1  # 40 pixels of a rare class that the model misses, and 20 ignored.
    photos = [model.colours[np.full(mask.shape, 3)] for mask in masks]
    result = evaluate(load_predictor(model), from_arrays(photos, masks, ["SKY", "bus"]), "train")
    assert result["per_class_iou"] == {"car": None, "bus": 0, "tree": None, "sky": 1061 / 1101}
    assert (result["images"], result["miou"]) == (3, 1061 / 1101 / 2)
    assert model.shapes[0][0] == photos_in_a_batch


@pytest.mark.parametrize("names", [["bus", "sky"], ["vehicle", "sky"]])
def test_scoring_at_a_level_takes_fine_or_coarse_labels(colour_model, names):
    model = colour_model("classification")
    dataset = from_arrays([model.colours[np.full((4, 4), i)] for i in (0, 3, 2)], [0, 1, 0], names)
    result = evaluate(load_predictor(model, level=2), dataset, "train")
    assert result["per_class_accuracy"] == {"vehicle": 0.5, "tree": None, "sky": 1}


def noise(count, seed=0):
    return list(np.random.default_rng(seed).integers(0, 256, (count, 16, 24, 3), np.uint8))


def test_the_default_split_is_the_one_that_training_holds_out():
    dataset = from_arrays(noise(20), [np.zeros((16, 24), int)] * 20, CLASSES)
    name, samples, _ = evaluation.choose_split(dataset, None)
    assert (name, samples) == ("val", dataset.with_validation().splits["val"])
    assert evaluation.choose_split(replace(dataset, splits={"test": samples}), None)[0] == "test"
    assert evaluation.choose_split(replace(dataset, splits={"train": samples[:1]}), None)[0] == "train"


def test_a_model_with_no_record_is_scored_on_the_hold_out_of_version_1():
    dataset = from_arrays(noise(20), [np.zeros((16, 24), int)] * 20, CLASSES)
    samples = evaluation.choose_split(dataset, None, has_record=False).samples
    assert [dataset.splits["train"].index(sample) for sample in samples] == [3, 12, 19]


@pytest.mark.parametrize("folder", ["val", "test"])
def test_photos_that_were_trained_on_are_known_by_content_and_left_out(colour_model, folder):
    model, photos = colour_model(), noise(5)
    model.description["trained_on"] = KnownPhotos(map(photo_key, photos[:3])).to_text()
    dataset = from_arrays(photos, [np.zeros((16, 24), int)] * 5, CLASSES)
    renamed = [replace(sample, name=f"other {sample.name}") for sample in dataset.splits["train"]]
    result = evaluate(load_predictor(model), replace(dataset, splits={folder: renamed}))
    assert (result["images"], result["left_out"]) == (2, 3)
    assert evaluate(load_predictor(model), dataset, "train")["images"] == 5
    with pytest.raises(InputError, match="trained on every photo"):
        evaluate(load_predictor(model), replace(dataset, splits={folder: renamed[:3]}))


def test_data_that_does_not_fit_is_refused(colour_model):
    model, mask = load_predictor(colour_model()), np.zeros((5, 7), int)
    good = from_arrays([PHOTO], [mask], CLASSES)
    for dataset, cause in [
        (from_arrays([PHOTO], [mask], ["car", "trees"]), "lacks: 'trees'. Did you mean 'tree'"),
        (from_arrays([PHOTO], [mask.T], CLASSES), "is 5x7 and its mask is 7x5"),
        (from_arrays([PHOTO], [0], CLASSES), "data is for classification"),
        (replace(good, problems=["b.jpg has no mask."]), "b.jpg has no mask"),
    ]:
        with pytest.raises(InputError, match=cause):
            evaluate(model, dataset)
    with pytest.raises(InputError, match="'train'; got 'test'"):
        evaluate(model, good, "test")
