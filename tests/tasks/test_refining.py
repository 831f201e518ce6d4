import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras.preprocessing import Preprocessing
from sgr_keras.tasks.refining import refined


@given(st.integers(0, 10**6))
def test_a_pixel_gets_the_best_class_that_its_label_allows(seed):
    rng, sets = np.random.default_rng(seed), [[0, 2], [1, 2, 3]]
    mask, scores = rng.integers(-1, 6, (8, 12)), rng.normal(size=(8, 12, 4)).astype(np.float32)
    expected = mask.copy()
    expected[mask < 0] = scores.argmax(-1)[mask < 0]
    for y, x in np.argwhere(mask >= 4):
        expected[y, x] = max(sets[mask[y, x] - 4], key=scores[y, x].__getitem__)
    tiles = Preprocessing((8, 12)).tiles((8, 12))
    np.testing.assert_array_equal(refined(mask, sets, tiles, [scores]), expected)
