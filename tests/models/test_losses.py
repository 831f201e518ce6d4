import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from sgr_keras import InputError
from sgr_keras.models import LabelLoss
from sgr_keras.models.losses import PresenceLoss
from sgr_keras.tasks.label_sets import UNKNOWN, LabelSets


def dice(probabilities, labels):
    overlaps = [
        2 * probabilities[labels == c, c].sum() / ((labels == c).sum() + probabilities[:, c].sum())
        for c in set(labels)
    ]
    return 1 - np.mean(overlaps)


@given(st.integers(0, 1000))
def test_the_loss_on_masks_equals_numpy(seed):
    random = np.random.default_rng(seed)
    logits, masks = random.normal(size=(2, 3, 5, 4)), random.choice([0, 1, 3, 255, -1], (2, 9, 15))
    counts, groups = np.array([900, 50, 0, 7]), np.array([0, 1, 1, 0])
    centres = masks[:, 1::3, 1::3]
    known = (centres >= 0) & (centres < 4)
    probabilities, labels = softmax(logits[known], axis=-1), centres[known]
    weights = (counts / counts.sum() + 3e-4)[labels] ** -0.3
    entropy = np.average(-np.log(probabilities[np.arange(len(labels)), labels]), weights=weights)
    by_class, by_group = dice(probabilities, labels), dice(probabilities @ np.eye(2)[groups], groups[labels])
    losses = [LabelLoss(counts, plain=True), LabelLoss(counts), LabelLoss(counts, groups)]
    expected = np.cumsum([entropy, by_class, by_group])
    np.testing.assert_allclose([loss(masks[..., None], logits) for loss in losses], expected, rtol=1e-4)


def test_a_photos_label_is_smoothed_towards_its_siblings():
    logits = np.array([[0.5, -1.0, 2.0], [9.0, 9.0, -9.0]])
    target = 0.8 * np.array([0, 1, 0]) + 0.2 * np.array([20, 20, 1]) / 41
    expected = -target @ np.log(softmax(logits[0]))
    assert float(LabelLoss(groups=[0, 0, 1])(np.array([1, -1]), logits)) == pytest.approx(expected, rel=1e-5)


def test_presence_counts_ancestors_and_skips_unlabelled_images():
    members = np.array([[1, 0, 1], [0, 1, 1]], "float32")
    logits, masks = np.array([[1.0, 2.0, -3.0], [5.0, 5.0, 5.0]]), np.array([[[0, 255]], [[255, 255]]])
    expected = np.log1p(np.exp([-1.0, 2.0, 3.0])).mean()
    assert float(PresenceLoss(sparse.csr_array(members), LabelSets(2), 3)(masks, logits)) == pytest.approx(
        expected, rel=1e-5
    )


def test_labels_and_counts_of_the_wrong_shape_are_named():
    logits = np.zeros((1, 2, 2, 3))
    with pytest.raises(InputError, match="or one-hot with 3 channels"):
        LabelLoss()(np.zeros((1, 2, 2, 4)), logits)
    with pytest.raises(InputError, match=r"Tags must have shape \[batch, 4\]"):
        LabelLoss(label_sets=[[0, 1]])({"labels": np.zeros((1, 2, 2)), "tags": np.ones((1, 3))}, logits)
    with pytest.raises(InputError, match="class ids from 0 to 2"):
        LabelLoss(label_sets=[[0, 3]])(np.zeros((1, 2, 2)), logits)
    with pytest.raises(InputError, match="2 entries for 3 classes"):
        LabelLoss([1, 2])(np.zeros((1, 2, 2)), logits)


# The sets overlap, and the second cuts across both groups, as another data set's background does.
SETS, GROUPS = [[0, 1], [1, 2, 4]], [0, 0, 1, 1, 2]
MEANINGS = [{0}, {1}, {2}, {3}, {4}, *map(set, SETS)]


def mass(probabilities, classes):
    return probabilities[..., sorted(classes)].sum(-1)


def dice_of_sets(probabilities, meanings, concepts):
    scores = []
    for concept in concepts:
        inside = np.array([meaning <= concept for meaning in meanings])
        outside = np.array([not meaning & concept for meaning in meanings])
        predicted = mass(probabilities, concept)
        if inside.any():
            scores.append(2 * predicted[inside].sum() / (inside.sum() + predicted[inside | outside].sum()))
    return 1 - np.mean(scores)


@pytest.fixture(params=["dense", "sparse"])
def products(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr("sgr_keras.matrices.MOST_DENSE_CELLS", 0)
        monkeypatch.setattr("sgr_keras.matrices._DENSE_SHARE", 1)


@pytest.mark.parametrize("seed", range(4))
def test_sets_and_tags_on_masks_equal_numpy(products, seed):
    random = np.random.default_rng(seed)
    logits, counts = random.normal(size=(3, 2, 3, 5)), random.integers(0, 99, 7)
    masks = random.choice([0, 1, 2, 3, 4, 5, 6, 255, UNKNOWN, UNKNOWN], (3, 2, 3))
    tags = np.array([[0, 0, 0, 1, 0, 1, 0], [0] * 7, [0, 0, 1, 0, 0, 0, 0]])
    probabilities, balance = softmax(logits, axis=-1), (counts / counts.sum() + 3e-4) ** -0.3
    entropies, weights = [], []
    for place, label in np.ndenumerate(masks):
        if 0 <= label < 7:
            entropies.append(-np.log(mass(probabilities[place], MEANINGS[label])))
            weights.append(balance[label])
        elif label == UNKNOWN and place[0] != 1:
            entropies.append(-np.log(mass(probabilities[place], {0, 1, 3} if place[0] == 0 else {2})))
            weights.append(np.average(balance, weights=counts))
    known = (masks >= 0) & (masks < 7)
    pixels = probabilities[known], [MEANINGS[label] for label in masks[known]]
    expected = np.average(entropies, weights=weights)
    expected += dice_of_sets(*pixels, [MEANINGS[label] for label in set(masks[known])])
    expected += dice_of_sets(*pixels, [{0, 1}, {2, 3}, {4}])
    loss = LabelLoss(counts, GROUPS, label_sets=SETS)({"labels": masks, "tags": tags}, logits)
    assert float(loss) == pytest.approx(expected, rel=1e-4)


def test_sets_that_no_pixel_has_change_nothing():
    random = np.random.default_rng(0)
    logits, masks, counts = (
        random.normal(size=(2, 4, 4, 5)),
        random.integers(0, 5, (2, 4, 4)),
        [9, 1, 4, 0, 2],
    )
    without = float(LabelLoss(counts, GROUPS)(masks, logits))
    assert float(LabelLoss(counts, GROUPS, label_sets=SETS)(masks, logits)) == pytest.approx(
        without, rel=1e-5
    )


def test_a_set_that_the_model_rules_out_still_has_its_loss():
    logits = np.array([[-200.0, -200.0, 0.0, 0.0, 0.0]])
    loss = LabelLoss(plain=True, label_sets=SETS)(np.array([5]), logits)
    assert float(loss) == pytest.approx(200 + np.log(3 / 2))


def test_smoothing_takes_no_side_within_a_set(products):
    probabilities = np.array([[0.25, 0.25, 0.3, 0.1, 0.1], [0.49, 0.01, 0.3, 0.1, 0.1]])
    target = 0.8 * np.array([1, 0, 0, 0]) + 0.2 * np.array([40, 1, 1, 1]) / 43
    expected = -target @ np.log([0.5, 0.3, 0.1, 0.1])
    loss = LabelLoss(groups=GROUPS, label_sets=SETS, reduction=None)
    tagged = {"labels": np.array([5, UNKNOWN]), "tags": np.array([[0] * 7, [1, 1, 0, 0, 0, 0, 0]])}
    np.testing.assert_allclose(loss(tagged, np.log(probabilities)), [expected] * 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("mask", "tagged", "truth"),
    [
        ([5, 3], [], [None, None, 0, 1, 0, 1, 1]),
        ([6, 1], [], [0, 1, None, 0, None, 1, None]),
        ([0, UNKNOWN], [3, 4], [0, 0, 0, 1, 1, 0, 1]),
    ],
)
def test_presence_is_unknown_where_a_label_may_or_may_not_be_the_node(products, mask, tagged, truth):
    nodes = sparse.csr_array(np.hstack([np.eye(5), np.eye(3)[GROUPS][:, :2]]))
    logits, y = (
        np.linspace(-2, 3, 7),
        {"labels": np.array([[mask]]), "tags": np.isin(np.arange(7), tagged)[None]},
    )
    known = [
        np.log1p(np.exp(-z if is_there else z))
        for z, is_there in zip(logits, truth, strict=True)
        if is_there is not None
    ]
    loss = PresenceLoss(nodes, LabelSets(5, SETS), 3)(y, logits[None])
    assert float(loss) == pytest.approx(np.mean(known), rel=1e-5)


def test_one_hot_labels_and_weights_for_pixels():
    random = np.random.default_rng(0)
    logits, masks = random.normal(size=(2, 3, 3, 4)), random.integers(0, 4, (2, 3, 3))
    weights = random.integers(0, 3, masks.shape)
    one_hot = np.eye(4)[masks] * (weights > 0)[..., None]
    # A pixel of weight 2 counts as two, and one of weight 0 as none.
    repeated = [np.repeat(x.reshape(18, -1), weights.ravel(), axis=0)[None, None] for x in (masks, logits)]
    loss = LabelLoss([5, 1, 9, 2], [0, 0, 1, 1])
    assert float(loss(masks, logits, weights)) == pytest.approx(float(loss(*repeated)), rel=1e-5)
    assert float(loss(one_hot, logits)) == pytest.approx(float(loss(np.where(weights, masks, -1), logits)))
