"""What labels and tags mean to a run. The photos are generated noise, and nothing is trained."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from sgr_keras import InputError
from sgr_keras.data import Dataset, Sample, from_arrays, from_unmasked
from sgr_keras.graph import from_hierarchy, load_graph
from sgr_keras.graph.wordnet import database
from sgr_keras.training.joining import inherited_graph, join
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.prepared import prepare
from sgr_keras.training.settings import Settings
from sgr_keras.training.sources import Sources

STREET = from_hierarchy(
    {
        "background": None,
        "human": ["walker", "rider"],
        "vehicle": ["car", "bus", "van"],
        "door": ["left door", "right door"],
        "sky": None,
        "kite": None,
    }
)
SEEDS = count()


@pytest.fixture(autouse=True)
def no_wordnet(monkeypatch):
    monkeypatch.setattr(database, "find_wordnet", lambda: None)


def noise(photos):
    return np.random.default_rng(next(SEEDS)).integers(256, size=(photos, 4, 6, 3), dtype=np.uint8)


def masked(*photos, names=None):
    """Each photo is the names that its mask shows, in stripes. Validation shows the same."""
    names = names or list(dict.fromkeys(name for shown in photos for name in shown))
    masks = [np.resize([names.index(name) for name in shown], (4, 6)) for shown in photos]
    return from_arrays(noise(len(masks)), masks, names, validation=(noise(len(masks)), masks))


def tagged(*tags):
    return from_unmasked(noise(len(tags)), tags)


def only_test(dataset):
    return replace(dataset, splits={"test": dataset.splits["val"]})


def lessons_of(*sets, graph=STREET, **changes):
    data, settings = prepare(list(sets)), Settings(**changes)
    chosen = data.training_samples()
    return Lessons(data, settings, chosen, join(data, settings, chosen, graph).graph)


def classes_of(lessons, label):
    members = [[i] for i in range(len(lessons.class_names))] + lessons.label_sets
    return {lessons.class_names[i] for i in members[label]}


def first_label(lessons, photo):
    """The classes that the first pixel of a training photo may be."""
    return classes_of(lessons, lessons.samples[photo].label().flat[0])


def test_a_group_in_a_set_of_its_own_is_no_rival_of_its_kinds():
    lessons = lessons_of(masked(["walker", "rider", "sky"]), masked(["human", "sky"]))
    assert lessons.class_names == ["walker", "rider", "sky"]
    assert first_label(lessons, 1) == {"walker", "rider"}
    assert lessons.counts.tolist() == [8, 8, 20, 12]
    assert [terms.names for terms in lessons.terms.values()] == [("walker", "rider", "sky"), ("human", "sky")]


APART = (["human", "sky"], ["walker", "rider"])
TOGETHER = (["human", "walker"], ["rider", "sky"])


@pytest.mark.parametrize(
    ("photos", "groups", "human"),
    [
        (APART, {}, {"walker", "rider"}),
        (TOGETHER, {}, {"human (other)"}),
        (APART, {"Human": "exclusive"}, {"human (other)"}),
        (TOGETHER, {"human": "inclusive"}, {"walker", "rider"}),
    ],
)
def test_a_group_includes_its_kinds_unless_it_is_drawn_beside_them(photos, groups, human):
    lessons = lessons_of(masked(*photos), groups=groups)
    assert first_label(lessons, 0) == human
    assert set(lessons.class_names) == {"walker", "rider", "sky"} | human
    assert (lessons.terms["set 1"].of_label[0] == -1) == (len(human) > 1)


def test_validation_with_only_groups_of_the_sets_own_labels_is_refused():
    both = masked(["human"], ["walker", "rider"])
    with pytest.raises(InputError, match="only labels of groups"):
        lessons_of(replace(both, splits={**both.splits, "val": both.splits["val"][:1]}))


def test_groups_must_name_a_label():
    with pytest.raises(InputError, match=r"`groups` names 'humans'.*'human'"):
        lessons_of(masked(*APART), groups={"humans": "inclusive"})


def test_one_tagged_kind_does_not_swallow_its_group():
    lessons = lessons_of(masked(["vehicle", "sky"]), tagged(["van"]))
    assert first_label(lessons, 0) == {"vehicle (other)", "van"}


def test_a_runs_own_graph_is_kept_whole_when_it_is_given_again():
    sets = [masked(["footwear", "boots", "skin"], ["footwear", "hair"])]
    first = lessons_of(*sets, graph=None).graph
    assert first.adjacency[first.index("footwear (other)"), first.index("hair")]
    assert lessons_of(*sets, graph=first).graph == first


def test_a_background_holds_what_another_set_labels_but_not_what_only_tags_name():
    lessons = lessons_of(masked(["background", "car"]), masked(["background", "sky"]), tagged(["bus"]))
    assert first_label(lessons, 0) == {"background", "sky"}
    assert first_label(lessons, 1) == {"background", "car"}


def test_a_set_with_only_a_test_split_is_scored_and_shapes_nothing():
    train, test = masked(["car", "bus", "sky"]), only_test(masked(["sky", "vehicle"]))
    lessons = lessons_of(test, train)
    assert (lessons.class_names, lessons.label_sets, len(lessons.samples)) == (["car", "bus", "sky"], [], 1)
    assert lessons.terms["set 1"].names == ("vehicle", "sky")
    with pytest.raises(InputError, match=r"test split of set 2.*lacks: 'van'"):
        lessons_of(train, only_test(masked(["van", "sky"])))


def test_group_labels_for_a_classifier():
    names = ["human", "walker", "rider", "sky"]
    photos = from_arrays(noise(4), range(4), names, validation=(noise(4), range(4)))
    lessons = lessons_of(photos)
    assert (lessons.class_names, first_label(lessons, 0)) == (names[1:], {"walker", "rider"})
    assert "  walker: 1 photo, 1 coarse label" in Sources(lessons).lines()
    with pytest.raises(InputError, match="no classifier"):
        lessons_of(photos, tagged(["sky"]))


def test_mirror_pairs_reach_across_sets_and_into_their_backgrounds():
    lessons = lessons_of(masked(["background", "left door"]), masked(["right door", "sky"]))
    left, background = lessons.samples[0].label()[0, [1, 0]]
    assert classes_of(lessons, lessons.swaps[left]) == {"right door"}
    assert classes_of(lessons, lessons.swaps[background]) == {"background", "left door", "sky"}
    assert lessons_of(masked(["left door", "sky"])).swaps is None


def test_a_set_that_gives_its_pairs_settles_only_its_own_classes():
    given = replace(masked(["car", "bus"]), mirror_pairs=[("car", "bus")])
    assert lessons_of(given, masked(["left door", "right door"])).swaps == (1, 0, 3, 2)


def test_what_each_class_is_learned_from():
    fine = masked(["car", "left door"], ["car"], names=["car", "left door", "right door", "kite"])
    lessons = lessons_of(fine, masked(["vehicle", "background"]), tagged(["van", "door"], ["Van"], None))
    assert Sources(lessons).lines() == [
        "Each class is learned from:",
        "  car: 2 masks, 1 coarse label",
        "  left door: 1 mask, 1 tagged photo",
        "  right door: 1 mirrored mask, 1 tagged photo",
        "  kite: nothing",
        "  background: what the other labels leave",
        "  van: 1 coarse label, 2 tagged photos",
    ]
    assert Sources(lessons).from_tags_alone == ["van"]
    assert Sources(lessons_of(masked(["car", "sky"], ["sky"]))).lines() == [
        "Each class is learned from its own masks: 1 to 2 of them."
    ]


@pytest.mark.parametrize("root", [False, True])
def test_a_class_with_no_place_gets_a_suggestion(root):
    tree = {"vehicle": ["car", "bus", "van"], "scenery": ["sky", "road"], "truck": None}
    graph = from_hierarchy({"anything": tree} if root else tree)
    lessons = lessons_of(masked(["car", "bus", "sky", "road"]), tagged(["truck", "van"]), graph=graph)
    (warning,) = Sources(lessons).placeless()
    assert "No mask shows 'truck'" in warning and "under 'vehicle'" in warning


def test_coarse_masks_are_a_place():
    assert not Sources(lessons_of(masked(["vehicle", "sky"]), tagged(["car"], ["bus"]))).placeless()


def test_unknown_and_misspelt_tags():
    sets = [masked(["boots", "skirt", "skin"]), tagged(["boot", "shirt"], ["boots"])]
    with pytest.raises(InputError, match=r"no node 'boot'.*'boots'"):
        lessons_of(*sets, graph=load_graph("clothing"))
    assert Sources(lessons_of(*sets, graph=None)).misspelt() == [
        "The tag 'boot' becomes a class of its own. Did you mean 'boots'?"
    ]


def test_unlabelled_photos_add_no_class_and_count_as_trained_on():
    lessons = lessons_of(masked(["car", "sky"]), from_unmasked(noise(2)))
    assert (lessons.class_names, Sources(lessons).from_tags_alone) == (["car", "sky"], [])
    assert [sample.key() in lessons.trained_on for sample in lessons.unmasked] == [True, True]
    with pytest.raises(InputError, match="Some photos need masks"):
        prepare(tagged(["car"]))


def test_a_tagged_copy_of_a_validation_photo_is_not_trained_on():
    labelled = masked(["car", "sky"])
    photos = [labelled.splits["val"][0].image(), *noise(1)]
    (kept,) = lessons_of(labelled, from_unmasked(photos, [["car"], ["car"]])).unmasked
    np.testing.assert_array_equal(kept.image(), photos[1])


@pytest.mark.parametrize("tags", [["car", "sky"], [["car"]], [[1], [2]], [[" "], []]])
def test_tags_must_be_a_list_of_names_for_each_photo(tags):
    with pytest.raises(InputError, match="tags"):
        from_unmasked(noise(2), tags)


def test_an_earlier_runs_hierarchy_gains_the_new_names():
    clothing = load_graph("clothing")
    earlier = clothing.subgraph(["shoes", "skin", "hair"])
    data = prepare([masked(["shoes", "skin", "hair"]), tagged(["boots"])])
    graph, notes = inherited_graph(data, earlier, "first")
    assert graph.subgraph(earlier.classes) == earlier
    assert graph.parents["boots"] == clothing.parents["boots"] and "'boots' under" in notes[1]
    np.testing.assert_array_equal(graph.embeddings[-1], clothing.embeddings[clothing.index("boots")])
    assert inherited_graph(data, STREET, "first") == (None, [])


def test_sets_share_one_white():
    def deep(peak, dtype):
        photo = (noise(1)[0] / 255 * peak).astype(dtype)
        return Dataset("segmentation", "arrays", [], {}, unmasked=[Sample("deep", photo, None)])

    data = prepare([masked(["car", "sky"]), deep(900, np.uint16), deep(4000, np.uint16)])
    assert [data.white, *(sample.white for sample in data.unmasked)] == [4095] * 3
    with pytest.raises(InputError, match="White is 1 in set 2 and 4,095 in set 3"):
        prepare([masked(["car", "sky"]), deep(1, np.float32), deep(4000, np.uint16)])


def test_a_small_set_is_repeated_only_if_it_alone_tells_some_classes_apart():
    coarse = masked(*[["human", "sky"]] * 6)
    for small, repeats in ((["walker", "rider", "sky"], 3), (["human", "sky"], 1)):
        lessons = lessons_of(masked(small, small), coarse)
        assert [lessons.repeats[sample] for sample in lessons.samples] == [repeats] * 2 + [1] * 6


def test_a_photo_that_is_given_twice_is_taught_once_by_its_best_label():
    labelled, photos = masked(["car"], ["bus"]), noise(2)
    plain = from_unmasked([labelled.splits["train"][0].image(), *photos])
    lessons = lessons_of(labelled, plain, from_unmasked(photos[:1], [["bus"]]))
    assert [sample.tags for sample in lessons.unmasked] == [("bus",), None]


def test_only_masks_that_leave_a_choice_go_to_the_teacher():
    sets = masked(["car"], ["bus"]), masked(["vehicle", "sky"], ["sky"])
    lessons = lessons_of(*sets)
    assert lessons.coarse == [lessons.samples[-2]]
    assert not lessons_of(*sets, teacher="none").coarse and not lessons_of(*sets, version=2).coarse


@pytest.mark.parametrize("coarse_photos", [1, 6])
def test_a_teacher_that_changes_no_mask_changes_no_count(coarse_photos):
    lessons = lessons_of(masked(*[["car"], ["bus"]] * 3), masked(*[["vehicle", "sky"]] * coarse_photos))
    assert {lessons.repeats[sample] for sample in lessons.coarse} == {6 // coarse_photos}
    assert lessons.counts_with(lessons.coarse).tolist() == lessons.counts.tolist()


def test_a_second_coarse_mask_of_a_photo_is_still_counted():
    coarse = masked(["vehicle", "sky"])
    once, twice = (lessons_of(masked(["car"], ["bus"]), *[coarse] * times) for times in (1, 2))
    assert len(once.coarse) == len(twice.coarse) == 1
    inferred = once.samples[:1]
    assert (once.counts_with(inferred)[-1], twice.counts_with(inferred)[-1]) == (0, once.counts[-1])


@pytest.mark.parametrize("order", [1, -1])
def test_tags_given_with_a_photo_win_over_those_in_its_draft(order):
    photos = noise(1)
    earlier, edited = from_unmasked(photos, [["car"]]), from_unmasked(photos, [["car", "van"]])
    drafts = replace(earlier, unmasked=[replace(sample, drafted=True) for sample in earlier.unmasked])
    (sample,) = prepare([masked(["car"], ["bus"]), *[drafts, edited][::order]]).unmasked
    assert sample.tags == ("car", "van")
