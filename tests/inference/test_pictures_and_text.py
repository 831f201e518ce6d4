import io

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.figure import Figure
from PIL import Image

from sgr_keras.reports import fonts
from sgr_keras.reports.overlay import palette, tinted, with_legend
from sgr_keras.reports.text import csv_cell, plot_text


def test_colours_differ_and_do_not_depend_on_the_class_count():
    assert len(np.unique(palette(256), axis=0)) == 256
    np.testing.assert_array_equal(palette(1000)[:11], palette(11))


def test_classes_are_tinted_and_ignored_pixels_are_not():
    photo = np.full((1, 4, 3), 100, np.uint8)
    expected = [*(45 + 0.55 * palette(2)[::-1]), [100] * 3, [100] * 3]
    drawn = tinted(photo, np.array([[1, 0, -1, 255]]), ["car", "sky"])
    np.testing.assert_allclose(drawn[0], expected, atol=1)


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


def test_the_background_is_left_clear():
    photo, mask = np.full((1, 2, 3), 100, np.uint8), np.uint8([[0, 1]])
    drawn = tinted(photo, mask, ["car", "_Background_"])
    np.testing.assert_allclose(drawn[0, 0], 45 + 0.55 * palette(1)[0], atol=1)
    np.testing.assert_array_equal(drawn[0, 1], photo[0, 1])


def font_of_squares(path, character):
    """A generated font, in which the character is a filled square."""
    pen = TTGlyphPen(None)
    (
        pen.moveTo((0, 0)),
        pen.lineTo((0, 1000)),
        pen.lineTo((1000, 1000)),
        pen.lineTo((1000, 0)),
        pen.closePath(),
    )
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap({ord(character): "square"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    builder.setupHorizontalHeader(ascent=1000, descent=0)
    builder.setupNameTable({"familyName": "Squares", "styleName": "Regular"})
    builder.setupOS2(), builder.setupPost(), builder.save(path)
    return path


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("installed", [True, False])
def test_japanese_names_get_an_installed_font_or_one_line(installed, tmp_path, monkeypatch, caplog):
    found = [font_of_squares(tmp_path / "a.ttf", "空"), font_of_squares(tmp_path / "b.ttf", "車")]
    monkeypatch.setattr(fonts, "_installed_fonts", lambda: found if installed else found[:1])
    fonts._say_what_to_install.cache_clear()
    figure, png = Figure((1, 1), layout="constrained"), io.BytesIO()
    figure.add_subplot().set_yticks([0.5], ["車"], size=9)
    fonts.save_figure(figure, png)
    legend = with_legend(np.full((40, 40, 3), 255, np.uint8), np.zeros((40, 40), int), ["車"])
    for picture in (np.asarray(Image.open(png).convert("RGB")), legend):
        blocks = np.lib.stride_tricks.sliding_window_view(picture.max(axis=2) < 30, (9, 9))
        assert blocks.all(axis=(2, 3)).any() == installed
    assert caplog.text.count("fonts-noto-cjk") == (not installed)
