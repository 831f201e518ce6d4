import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras.graph import from_hierarchy
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.tasks.tags import Tagging

CLASSES = ["background", "shoes", "boots", "sandals", "hat"]
GRAPH = from_hierarchy({"background": None, "worn": {"footwear": CLASSES[1:4], "hat": None}}, CLASSES)
SHOWN = np.array([9, 9, 0, 9, 9])


def infer(answers, tags, vocabulary=CLASSES[1:], kinship=GRAPH):
    """`answers` is a row of classes that the teacher is sure of. Its guess at boots is noise."""
    logits = 8 * np.eye(len(CLASSES), dtype=np.float32)[[[CLASSES.index(name) for name in answers]]]
    logits[..., 2] = -12
    logits[0, 0, 2] = -10
    tiles = Preprocessing().tiles((1, len(answers)))
    mask = Tagging(GRAPH, CLASSES, vocabulary, SHOWN, kinship).mask(tiles, [logits], tags)
    return [CLASSES[i] for i in mask[0]]


SCENE = ["background", "shoes", "hat", "background"]


def test_a_tagged_class_takes_the_region_of_its_absent_sibling():
    assert infer(SCENE, ["boots", "hat"]) == ["background", "boots", "hat", "background"]


def test_without_the_hierarchy_it_lands_on_the_teachers_noise():
    assert infer(SCENE, ["boots", "hat"], kinship=GRAPH.without_edges())[0] == "boots"


def test_a_sibling_that_is_tagged_too_keeps_its_own_region():
    assert infer(["shoes", "sandals", "background"], ["shoes", "boots"]) == ["shoes", "boots", "background"]


def test_classes_that_are_never_tagged_may_be_in_any_photo_and_lend_to_a_new_one():
    assert infer(SCENE, [], vocabulary=["boots"]) == SCENE
    assert infer(SCENE, ["boots"], vocabulary=["boots"]) == ["background", "boots", "hat", "background"]


def test_a_tag_for_a_group_leaves_the_choice_within_it_to_the_teacher():
    assert infer(SCENE, ["footwear"], vocabulary=["footwear", "hat"])[:2] == ["background", "shoes"]


def test_a_photo_with_unknown_tags_gets_the_teachers_answer():
    assert infer(SCENE, None) == SCENE


@pytest.mark.parametrize("window", [None, (4, 4)])
@given(st.integers(0, 999), st.sets(st.sampled_from(CLASSES[1:]), max_size=2))
def test_the_mask_shows_only_the_tags_and_each_peaks_at_1(window, seed, tags):
    rng, tiles = np.random.default_rng(seed), Preprocessing(window=window).tiles((6, 7))
    maps = [rng.normal(size=(*tile.size, len(CLASSES))).astype(np.float32) for tile in tiles]
    tagging = Tagging(GRAPH, CLASSES, CLASSES[1:], SHOWN, GRAPH)
    assert {CLASSES[i] for i in tagging.mask(tiles, maps, sorted(tags)).ravel()} <= {"background", *tags}
    _, scores = tagging.scores(tiles, maps, sorted(tags))
    np.testing.assert_allclose(np.max(scores, axis=(0, 1, 2))[1:], 1, rtol=1e-5)
