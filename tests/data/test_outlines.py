import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw

from sgr_keras.data.drafting.outlines import outlines


def painted(polygons, size, rest):
    """As LabelMe does it: each shape on a canvas of its own, later ones on top."""
    mask = np.full(size, rest)
    for id, points in polygons:
        assert len(points) >= 3
        canvas = Image.new("1", size[::-1])
        ImageDraw.Draw(canvas).polygon([tuple(point) for point in points], fill=1, outline=1)
        mask[np.asarray(canvas)] = id
    return mask


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 2)),
    st.sampled_from([1, 2, 7]),
    st.sampled_from([0, -1]),
)
def test_any_mask_is_drawn_again(cells, zoom, rest):
    mask = cells.repeat(zoom, 0).repeat(zoom, 1)
    polygons, drawn = outlines(mask, rest)
    np.testing.assert_array_equal(drawn, painted(polygons, mask.shape, rest))
    assert (drawn == mask).mean() >= 0.99


@pytest.mark.parametrize("rest", [0, -1])
def test_holes_islands_and_thin_lines_survive_with_few_corners(rest):
    y, x = np.mgrid[:900, :1200]
    radius = np.hypot(y - 450, x - 500)
    mask = ((radius < 400) & ~((radius > 100) & (radius < 200))).astype(np.uint8)
    mask[200:203, 500:503], mask[50:850, 1100], mask[20, 100:900] = 0, 2, 2
    polygons, drawn = outlines(mask, rest)
    assert (drawn[200:203, 500:503] == 0).all()
    assert (drawn[450, 500], drawn[450, 650], drawn[450, 800]) == (1, 0, 1)
    np.testing.assert_array_equal(drawn == 2, mask == 2)
    assert (drawn == mask).mean() >= 0.99
    assert sum(len(points) for _, points in polygons) < 150
