import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from sgr_keras import InputError
from sgr_keras.models import LabelLoss
from sgr_keras.models.losses import PresenceLoss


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
    assert float(PresenceLoss(members)(masks, logits)) == pytest.approx(expected, rel=1e-5)


def test_one_hot_labels_and_wrong_counts_are_named():
    logits = np.zeros((1, 2, 2, 3))
    with pytest.raises(InputError, match="not one-hot"):
        LabelLoss()(np.zeros((1, 2, 2, 3)), logits)
    with pytest.raises(InputError, match="2 entries for 3 classes"):
        LabelLoss([1, 2])(np.zeros((1, 2, 2)), logits)
