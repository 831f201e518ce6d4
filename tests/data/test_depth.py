"""All photos here are generated."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from sgr_keras import InputError
from sgr_keras.data import Dataset, Sample, check_dataset, from_arrays, read_image
from sgr_keras.data.splits import prepare_splits

RAMP = np.linspace(0, 1, 400).reshape(20, 20)


def unmasked(*paths):
    return Dataset("segmentation", "", [], {}, unmasked=[Sample(p.name, p, lambda: 0) for p in paths])


def colour_png(values):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


def colour_tiff(values, order="<", deflate=False, extra=None):
    strip = values.astype(values.dtype.newbyteorder(order)).tobytes()
    strip = zlib.compress(strip) if deflate else strip
    strip += b"\0" * (len(strip) % 2)
    height, width, bands = values.shape
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if deflate else 1, 262: 2, 273: 8}
    tags |= {277: bands, 278: height, 279: len(strip)} | ({} if extra is None else {338: extra})
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(strip))
    return start + strip + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("suffix", "dtype", "peak", "white"),
    [
        ("png", np.uint16, 1000, 1023),
        ("tif", np.uint16, 4095, 4095),
        ("png", np.uint16, 40000, 65535),
        ("tif", np.int32, 250, 255),
        ("tif", np.float32, 1.2, 1.2),
        ("tif", np.float32, 0.8, 1),
        ("tif", np.float32, 240, 255),
    ],
)
def test_a_data_set_has_one_scale(folder, suffix, dtype, peak, white):
    stored = [(RAMP * peak * brightness).astype(dtype) for brightness in (1, 0.2)]
    dataset = unmasked(*(folder.picture(f"{i}.{suffix}", values) for i, values in enumerate(stored)))
    summary = prepare_splits(dataset, need_validation=False)
    assert summary.white == white and "is white" in summary.notes[0]
    for before, sample, values in zip(dataset.unmasked, summary.dataset.unmasked, stored, strict=True):
        key, image = sample.key_and_image()
        assert np.abs(image - (values / white * 255)[..., None]).max() <= 0.501
        assert np.array_equal(image, read_image(sample.photo, white)) and np.array_equal(
            image, sample.image()
        )
        assert key == before.key() == summary.keys[sample]


@pytest.mark.parametrize(
    "encode",
    [
        colour_png,
        colour_tiff,
        lambda values: colour_tiff(values, ">"),
        lambda values: colour_tiff(values, deflate=True),
        lambda values: colour_tiff(values, ">", deflate=True),
    ],
)
def test_12_bit_colour_keeps_its_levels(folder, encode):
    values = np.random.default_rng(0).integers(0, 4096, (5, 7, 3), np.uint16)
    (path := folder.path("a")).write_bytes(encode(values))
    assert check_dataset(unmasked(path)).white == 4095
    assert np.abs(read_image(path, 4095) - values / 4095 * 255).max() <= 0.501
    assert np.array_equal(read_image(path), values >> 8)  # as models with no white level were trained


def test_8_bit_photos_need_no_scale_and_ignore_one(folder):
    path = folder.photo("a.png")
    assert check_dataset(unmasked(path)).white is None
    assert np.array_equal(read_image(path, 1023), read_image(path))


def test_stuck_pixels_and_gaps_do_not_set_the_scale(folder):
    stuck, gaps = (RAMP * 4000).astype(np.uint16), RAMP.astype(np.float32)
    stuck[0, 0], gaps[0, :3] = 65535, (np.nan, np.inf, -np.inf)
    assert check_dataset(unmasked(folder.picture("a.png", stuck))).white == 4095
    assert check_dataset(unmasked(folder.picture("a.tif", gaps))).white == 1
    assert read_image(folder.path("a.tif"), 1)[0, :3, 0].tolist() == [0, 255, 0]


def test_values_that_no_one_scale_fits(folder):
    floats = folder.picture("a.tif", (RAMP - 0.5).astype(np.float32))
    summary = check_dataset(unmasked(floats, folder.picture("b.png", (RAMP * 4000).astype(np.uint16))))
    assert "below 0" in summary.warnings[0] and "no one scale" in summary.problems[0]
    with pytest.raises(InputError, match="Multiply them by 212"):
        from_arrays([RAMP * 1.2], [0], ["a", "b"])


@pytest.mark.parametrize(("extra", "is_said"), [(0, True), (None, True), (2, False)])
def test_a_fourth_band_that_is_not_alpha_is_said(folder, extra, is_said):
    values = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)
    (path := folder.path("a.tif")).write_bytes(colour_tiff(values, extra=extra))
    assert any("fourth" in warning for warning in check_dataset(unmasked(path)).warnings) == is_said
    assert np.array_equal(read_image(path), values[..., :3])


def test_a_fourth_channel_in_arrays_is_said():
    image = np.full((4, 4, 4), 255, np.uint8)
    assert not from_arrays([image], [0], ["a", "b"]).warnings
    image[0, 0, 3] = 9
    assert "fourth" in from_arrays([image], [0], ["a", "b"]).warnings[0]


def test_a_very_large_photo_opens_without_pillows_warning(folder):
    path = folder.picture("a.png", Image.new("1", (10_000, 9_000)))
    program = (
        "import sys, pathlib, sgr_keras.data.images as i\nwith i.opened(pathlib.Path(sys.argv[1])): pass"
    )
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True)
    assert result.stderr == ""
