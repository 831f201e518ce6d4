import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sgr_keras import InputError, KnowledgeGraph
from sgr_keras.inference import Scorer
from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.preprocessing import scores as resampling
from sgr_keras.reports.scores import print_scores
from sgr_keras.tasks.scorer import SetScorers

seeds, small, large = st.integers(0, 2**32 - 1), st.integers(1, 9), st.integers(1, 150)


def scipy_resize(scores, size):
    zoom = size[0] / scores.shape[0], size[1] / scores.shape[1]
    planes = [
        ndimage.zoom(p, zoom, order=1, mode="nearest", grid_mode=True) for p in scores.transpose(2, 0, 1)
    ]
    return np.stack(planes, -1)


@given(seeds, small, small, st.sampled_from([1, 2, 7, 59]), large, large)
def test_upsampled_argmax_picks_the_largest_bilinear_score(seed, h, w, classes, height, width):
    scores = np.random.default_rng(seed).normal(size=(h, w, classes)).astype("float32")
    expected = scipy_resize(scores, (height, width))
    np.testing.assert_allclose(resampling.resize_scores(scores, (height, width)), expected, atol=1e-5)
    ids = resampling.upsampled_argmax(scores, (height, width))
    np.testing.assert_allclose(
        np.take_along_axis(expected, ids[..., None], -1)[..., 0], expected.max(-1), atol=1e-5
    )


def test_a_class_that_leads_at_no_corner_can_win_between_them():
    scores = np.float32([[[10, 0, 7], [0, 10, 7]]])
    assert resampling.upsampled_argmax(scores, (1, 10)).tolist() == [[0, 0, 0, 0, 2, 2, 1, 1, 1, 1]]


def test_ties_go_to_the_lowest_id_and_ids_may_pass_255(monkeypatch):
    monkeypatch.setattr(resampling, "_VALUES_AT_ONCE", 1)  # One row of cells at a time.
    scores = np.random.default_rng(0).integers(0, 60, (5, 6, 300)).astype("float32")
    ids = resampling.upsampled_argmax(scores, (20, 24))
    assert ids.max() > 255
    np.testing.assert_array_equal(ids, scipy_resize(scores, (20, 24)).argmax(-1))


def test_upsampling_needs_a_few_bytes_a_pixel_whatever_the_classes():
    scores = np.random.default_rng(0).normal(size=(8, 12, 182)).astype("float32")
    tracemalloc.start()
    resampling.upsampled_argmax(scores, (1000, 1500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # The resized scores would take 1.1 GB.


@given(seeds, st.sampled_from(["uint8", "int32", "int64"]))
def test_counts_equal_a_loop(seed, dtype):
    rng = np.random.default_rng(seed)
    labels = rng.choice([-1, 0, 1, 19, 20, 255], 60).repeat(2).astype(dtype)
    predictions = rng.integers(0, 20, 40).repeat(3).astype(dtype)
    matrix, expected = ConfusionMatrix(map(str, range(20))), np.zeros((20, 20), int)
    matrix.update(labels, predictions)
    for label, prediction in zip(labels, predictions, strict=True):
        if 0 <= label < 20:
            expected[label, prediction] += 1
    np.testing.assert_array_equal(matrix.counts, expected)


def test_more_than_2_to_the_24_pixels_are_counted_exactly():
    matrix, pixels = ConfusionMatrix("ab"), np.zeros(2**24 + 1, np.uint8)
    matrix.update(pixels, pixels)
    matrix.update([0, 0, 0], [0, 0, 1])
    assert matrix.counts.tolist() == [[2**24 + 3, 1], [0, 0]]


def test_an_absent_class_is_left_out_and_shown_as_absent(capsys):
    scorer = Scorer("segmentation", ["[b]road", "absent one", "only predicted"])
    scorer.update(np.eye(3)[[[0, 0, 0, 2]]], [[0, 0, 0, 0]])
    result = json.loads(json.dumps(scorer.result(), allow_nan=False))
    assert result["per_class_iou"] == {"[b]road": 0.75, "absent one": None, "only predicted": 0}
    assert (result["miou"], result["pixel_accuracy"]) == (0.375, 0.75)
    print_scores(result)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1:3] == ["[b]road 75.0 85.7 100.0 75.0 4", "absent one absent – – – 0"]


def test_top_5_and_how_far_mistakes_land(graph):
    scorer = Scorer("classification", ["Sky", "car", "bus", "tree", "vehicle", "object"], graph)
    scorer.update([0, 5, 4, 3, 2, 1], 1)  # Right.
    scorer.update([0, 5, 4, 3, 2, 1], 2)  # bus, vehicle, car: 2 links.
    scorer.update([0, 5, 4, 3, 2, 1], 2)
    scorer.update([0, 5, 4, 3, 2, 1], 0)  # sky, entity, object, vehicle, car: 4 links, and ranked sixth.
    scorer.update([0, 5, 4, 3, 2, 1], -1)
    result = scorer.result()
    assert (result["accuracy"], result["top5_accuracy"], result["mistake_distance"]) == (0.25, 0.75, 8 / 3)


@pytest.mark.parametrize(
    ("parents", "distance"),
    [({}, None), ({"a": ["x"]}, 3), ({"a": ["x", "y"], "b": ["y"]}, 2), ({"a": ["b"]}, 1)],
)
def test_mistake_distance_in_forests_and_with_several_parents(parents, distance):
    scorer = Scorer("classification", "ab", KnowledgeGraph(list("abxy"), np.zeros((4, 4)), parents=parents))
    scorer.update([0, 1], 0)
    assert scorer.result()["mistake_distance"] == distance


def test_states_add_up_across_workers():
    rng = np.random.default_rng(0)
    whole, *workers, merged = (Scorer("classification", "abcdefg") for _ in range(4))
    for i in range(21):
        scores, label = rng.normal(size=7), rng.integers(7)
        whole.update(scores, label)
        workers[i % 2].update(scores, label)
    merged.load_state({key: sum(worker.state()[key] for worker in workers) for key in whole.state()})
    assert merged.result() == whole.result()


def test_what_cannot_be_scored_is_refused():
    scorer = Scorer("segmentation", "ab")
    with pytest.raises(InputError, match="NaN"):
        scorer.update(np.full((1, 1, 2), np.nan), [[0]])
    with pytest.raises(InputError, match="3 axes and 2 classes"):
        scorer.update(np.zeros((1, 1, 3)), [[0]])
    with pytest.raises(InputError, match=r"0\.\.1"):
        scorer.confusion.update([0], [2])
    scorer.update(np.zeros((1, 1, 2)), [[-1]])
    with pytest.raises(InputError, match="Nothing to score"):
        scorer.result()


def test_a_set_with_very_few_photos_counts_for_less():
    scorers = {name: Scorer("classification", ["a", "b"], None) for name in ("many", "one")}
    scorers["many"].load_state({"counts": [[20, 0], [0, 20]], "tallies": [40, 0]})
    scorers["one"].load_state({"counts": [[0, 1], [0, 0]], "tallies": [1, 0]})
    assert SetScorers(scorers).headline == pytest.approx(10 / 11)
