import keras
import numpy as np
from PIL import Image

import sgr_keras as sgr
from sgr_keras.inference.explanation import explain
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.reports.explaining import draw_explanation


def test_a_12_bit_photo_is_explained_at_the_models_scale(tmp_path):
    model = sgr.models.build_segmenter(
        sgr.graph.from_hierarchy({"stuff": ["sky", "road"]}),
        backbone=keras.Sequential([keras.layers.Conv2D(4, 2, strides=2)]),
        width=8,
        preprocessing=Preprocessing((16, 16), "pad", None, 4095),
    )
    model.save(tmp_path / "model.keras")
    levels = np.random.default_rng(0).integers(256, size=(16, 16))
    Image.fromarray((levels * 4095 / 255).round().astype(np.uint16)).save(tmp_path / "deep.png")
    found = draw_explanation(tmp_path / "model.keras", tmp_path / "deep.png", tmp_path / "out.png")
    expected = explain(model, np.dstack([levels] * 3).astype(np.uint8))
    np.testing.assert_allclose(found.votes, expected.votes, atol=1e-6)
