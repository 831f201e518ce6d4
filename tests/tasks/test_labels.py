import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras import InputError
from sgr_keras.graph import from_hierarchy, label_classes
from sgr_keras.tasks.labels import Terms, classes_below

STREET = from_hierarchy(
    {"background": None, "vehicle": ["car", {"bike": ["moped", "bicycle"]}], "human": ["walker"], "sky": None}
)


def counted_as(labels, classes=STREET.classes, graph=STREET):
    terms = Terms.between(labels, classes, graph)
    return {name: terms.names[place] for name, place in zip(classes, terms.of_class, strict=True)}


def test_a_name_stands_for_the_classes_below_it_in_any_spelling():
    below = classes_below(STREET, ["moped", "car", "sky"], ["Vehicle", "BIKE", "sky"])
    assert below.tolist() == [[True, True, False], [True, False, False], [False, False, True]]


def test_a_class_counts_as_its_narrowest_label_or_else_as_background():
    assert counted_as(["vehicle", "bike", "background"]) == {
        **dict.fromkeys(["background", "walker", "sky"], "background"),
        **{"car": "vehicle", "moped": "bike", "bicycle": "bike"},
    }


def test_with_no_background_an_unlabelled_class_stays_a_wrong_answer():
    assert counted_as(["vehicle", "human"])["sky"] == "sky"


@pytest.mark.parametrize("labels", [["human", "walker"], ["walker", "human"]])
def test_a_group_that_finer_labels_use_up_is_ignored(labels):
    terms = Terms.between(labels, STREET.classes, STREET)
    assert terms.of_label[[labels.index("human"), -1]].tolist() == [-1, -1]
    assert terms.names[terms.of_label[labels.index("walker")]] == "walker"


def test_a_model_without_a_graph_is_matched_by_name():
    terms = Terms.between(["Sky", "traffic_light"], ["traffic light", "sky"], None)
    assert (terms.names, terms.of_label.tolist()) == (("traffic light", "sky"), [1, 0, -1])


def test_a_class_may_be_above_another():
    classes = ["vehicle", "car", "sky"]
    assert counted_as(classes, classes) == dict(zip(classes, classes, strict=True))
    assert counted_as(["vehicle", "sky"], classes)["car"] == "vehicle"


def test_a_label_that_the_model_lacks_is_named():
    with pytest.raises(InputError, match=r"lacks: 'cars'.*'car'"):
        Terms.between(["cars", "sky"], STREET.classes, STREET)


@given(st.lists(st.sampled_from(STREET.names), min_size=1, unique=True))
def test_an_answer_is_scored_right_exactly_where_training_allows_it(labels):
    terms = Terms.between(labels, STREET.classes, STREET)
    is_right = np.equal.outer(terms.of_label[:-1], terms.of_class)
    np.testing.assert_array_equal(is_right, label_classes(STREET, labels))
