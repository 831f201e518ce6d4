import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from sgr_keras.reports.overlay import blend, palette, with_legend
from sgr_keras.reports.text import csv_cell, file_name, plot_text, unique_file_names


def test_colours_differ_and_do_not_depend_on_the_class_count():
    assert len(np.unique(palette(256), axis=0)) == 256
    np.testing.assert_array_equal(palette(1000)[:11], palette(11))


def test_blend_tints_classes_and_leaves_ignored_pixels():
    photo = np.full((1, 4, 3), 100, np.uint8)
    expected = [*(50 + palette(2)[::-1] / 2), [100] * 3, [100] * 3]
    np.testing.assert_allclose(blend(photo, np.array([[1, 0, -1, 255]]), 2, 0.5)[0], expected, atol=1)


def test_the_legend_lists_the_classes_present_largest_first():
    picture, mask = np.zeros((40, 50, 3), np.uint8), np.full((40, 50), 2)
    mask[:5], mask[5] = 0, -1
    drawn = with_legend(picture, mask, ["$x$", "unseen", "<b>é</b>"])
    np.testing.assert_array_equal(drawn[:40, :50], picture)
    rows = [np.flatnonzero((drawn == colour).all(-1).any(1)) for colour in palette(3)]
    assert rows[2].max() < rows[0].min()
    assert not rows[1].size


def test_dollars_are_not_mathematics():
    figure = Figure((1, 1))
    figure.text(0, 0, plot_text(r"$\nonsense{$"))  # Raises when drawn, if parsed.
    figure.savefig(io.BytesIO())
    assert plot_text("$x$\nand more", 6) == r"\$x\$ a…"


def test_cells_are_not_formulas():
    assert [csv_cell(text) for text in ("=1+1", "\t@x", "T-shirt")] == ["'=1+1", "'\t@x", "T-shirt"]


@given(st.text() | st.sampled_from(["../x", "..", "a\\b", "é" * 300]))
def test_any_text_gives_one_visible_file_name(text):
    name = file_name(text)
    assert 0 < len(name.encode()) < 255
    assert not name.startswith(".")
    assert not set(name) & set("/\\\0:")


def test_file_names_stay_apart():
    assert unique_file_names(["a/b", "A:b", "a_b-2", "nul"]) == ["a_b", "A_b-2", "a_b-2-2", "_nul"]
