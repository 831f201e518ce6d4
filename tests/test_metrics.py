import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras.metrics import ConfusionMatrix
from sgr_keras.run_lengths import equal_runs


@given(st.lists(st.integers(-1, 1), min_size=1).map(np.array))
def test_runs_give_back_their_values_and_are_whole(flat):
    starts, lengths = equal_runs(flat)
    np.testing.assert_array_equal(np.repeat(flat[starts], lengths), flat)
    assert np.diff(flat[starts]).all()


@pytest.mark.parametrize("kind", [bool, np.int8, np.uint8, np.int64, np.uint64])
def test_ids_of_any_integer_type_are_counted(kind):
    matrix = ConfusionMatrix(["sky", "road"])
    matrix.update(np.array([0, 0, 1], kind), np.array([0, 1, 1], kind))
    assert matrix.counts.tolist() == [[1, 1], [0, 1]]
