import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras.data.augment import Augmentation
from sgr_keras.training.hints import STRIDE, moved, principal_axes
from sgr_keras.training.matching import unexplained


def test_the_loss_is_what_ridge_regression_leaves_on_the_photo():
    rng = np.random.default_rng(0)
    features, hints = rng.normal(size=(2, 5, 6, 4)), rng.normal(size=(2, 5, 6, 3))
    shown = rng.random((2, 5, 6)) < 0.7
    x, wanted = np.c_[features[shown], np.ones(shown.sum())], hints[shown]
    gram = x.T @ x
    best = np.linalg.solve(gram + 0.05 * gram.diagonal().mean() * np.eye(5), x.T @ wanted)
    given_hints = np.concatenate([hints, np.ones((2, 5, 6, 1))], -1) * shown[..., None]
    np.testing.assert_allclose(
        unexplained(features, given_hints), np.mean((x @ best - wanted) ** 2), rtol=1e-4
    )
    assert unexplained(features, 0 * given_hints) == 0


def test_components_are_centred_uncorrelated_and_of_unit_mean_variance():
    maps = np.random.default_rng(0).normal(size=(6, 9, 9, 80)) * np.arange(80) + 5
    mean, axes = principal_axes(maps)
    covariance = np.cov(((maps - mean) @ axes).reshape(-1, 64).T, bias=True)
    np.testing.assert_allclose(covariance, np.diag(covariance.diagonal()), atol=1e-9)
    np.testing.assert_allclose(covariance.diagonal().mean(), 1)
    assert (axes.max(axis=0) > -axes.min(axis=0)).all()


@given(st.integers(0, 10**6))
def test_hints_move_as_the_mask_does(seed):
    rng, size, seen = np.random.default_rng(seed), (64, 96), (64, 80)
    ids = rng.integers(1, 100, (4, 6))
    view = Augmentation(crop=(48, 64), scale=(0.5, 2)).view(seen, size, rng)
    mask = view.label(ids.repeat(16, 0).repeat(16, 1)[:, :80])[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    hints = moved(ids[..., None].astype(np.float16), size, seen, view)
    np.testing.assert_array_equal(hints, np.stack([np.maximum(mask, 0), mask >= 0], -1))
