import re

import numpy as np
import pytest
from PIL import Image


class Folder:
    """Writes small data sets. Every photo is different noise."""

    def __init__(self, root):
        self.root = root
        self._rng = np.random.default_rng(0)

    def path(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def photo(self, name, size=(6, 8)):
        return self.picture(name, self._rng.integers(0, 256, (*size, 3), np.uint8))

    def picture(self, name, pixels, **options):
        if not isinstance(pixels, Image.Image):
            pixels = Image.fromarray(pixels if isinstance(pixels, np.ndarray) else np.array(pixels, np.uint8))
        pixels.save(self.path(name), **options)
        return self.root / name

    def text(self, name, text):
        self.path(name).write_bytes(text.encode())
        return self.root / name

    def pair(self, mask, photo_name="images/a.jpg", mask_name="masks/a.png"):
        size = mask.size[::-1] if isinstance(mask, Image.Image) else np.shape(mask)[:2]
        self.photo(photo_name, size)
        self.picture(mask_name, mask)

    def open(self, format=None):
        from sgr_keras.data import open_dataset

        return open_dataset(self.root, format)

    def check(self):
        from sgr_keras.data import check_dataset

        return check_dataset(self.open())

    def settle(self, *keys):
        """Copies lines from the first problem into dataset.yaml, as a user would. No problem may be left."""
        from sgr_keras import InputError

        try:
            message = self.check().problems[0]
        except InputError as error:
            message = str(error)
        self.text("dataset.yaml", "\n".join(re.search(f"`({key}: [^`]+)`", message)[1] for key in keys))
        assert self.check().problems == []
        return self.open()

    def label(self, split="train", index=0):
        return self.open().splits[split][index].label().tolist()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "data")


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """For property tests, which need a fresh folder for each example."""
    return lambda: Folder(tmp_path_factory.mktemp("data"))
