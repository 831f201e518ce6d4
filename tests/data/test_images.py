import numpy as np
import pytest
from PIL import Image

from sgr_keras import InputError
from sgr_keras.data import images, read_image
from sgr_keras.preprocessing import resize_image, resize_mask

ORANGE = Image.new("RGB", (16, 12), (200, 100, 50))


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("a.JPG", ORANGE, (200, 100, 50)),
        ("a.jpeg", ORANGE.convert("CMYK"), (200, 100, 50)),
        ("a.webp", ORANGE, (200, 100, 50)),
        ("a.bmp", ORANGE, (200, 100, 50)),
        ("a.png", ORANGE.convert("RGBA"), (200, 100, 50)),
        ("a.png", ORANGE.quantize(), (200, 100, 50)),
        ("a.png", Image.new("L", (16, 12), 90), 90),
        ("a.png", np.full((12, 16), 90 * 257, np.uint16), 90),
        ("a.tif", np.full((12, 16), 90 * 257, np.uint16), 90),
        ("a.tif", np.full((12, 16), 0.4, np.float32), 102),
    ],
)
def test_photos_are_read_as_rgb(folder, name, picture, expected):
    folder.picture(f"images/{name}", picture)
    folder.picture("masks/a.png", np.zeros((12, 16), np.uint8))
    image = folder.open().splits["train"][0].image()
    assert (image.shape, image.dtype) == ((12, 16, 3), np.uint8)
    assert np.abs(image.astype(int) - expected).max() <= 3


@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (3, 2), (8, 3)])
@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_a_turned_phone_photo_lines_up_with_its_upright_mask(folder, orientation, turns, suffix):
    mask = np.zeros((64, 32), np.uint8)
    mask[:16, :16] = 1
    exif = Image.Exif()
    exif[0x0112] = orientation
    folder.picture(f"images/a.{suffix}", np.rot90(mask * 255, turns), exif=exif)
    folder.picture("masks/a.png", mask)
    sample = folder.open().splits["train"][0]
    assert np.array_equal(sample.image()[..., 0] > 128, sample.label())
    small, size = sample.reduced_image((8, 8))
    assert size == (64, 32)
    assert np.array_equal(small[..., 0] > 128, resize_mask(mask, small.shape[:2]))
    assert not folder.check().problems


def test_unreadable_photos_name_the_cause(folder, monkeypatch):
    photo = folder.photo("a.jpg", (64, 64))
    folder.path("cut.jpg").write_bytes(photo.read_bytes()[:-400])
    for path, cause in [
        (folder.path("cut.jpg"), "cut off"),
        (folder.path("gone.jpg"), "No such file"),
        (folder.text("page.jpg", "<html>"), "not a picture"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_image(path)
    monkeypatch.setattr(images, "MAX_PIXELS", 64 * 63)
    with pytest.raises(InputError, match="larger than the limit"):
        read_image(photo)


@pytest.mark.parametrize("size", [(5, 7), (37, 23)])
def test_masks_and_photos_are_resized_about_the_same_centres(size):
    ramp = np.tile(np.arange(0, 240, 12, dtype=np.uint8), (10, 1))
    mask = resize_mask(ramp, size)
    assert np.array_equal(mask, Image.fromarray(ramp).resize(size[::-1], Image.Resampling.NEAREST))
    assert np.abs(resize_image(np.dstack([ramp] * 3), size)[..., 0].astype(int) - mask).max() <= 7
