from dataclasses import replace
from pathlib import Path

import pytest

import sgr_keras as sgr

FOLDER = Path(__file__).parents[1] / "saved_models/camvid"


@pytest.mark.parametrize("file", ["model.keras", "model.tflite"])
def test_it_segments_photos_that_it_was_trained_on(real_data, file):
    camvid = sgr.data.open_dataset(real_data / "camvid")
    few = replace(camvid, splits={"val": camvid.splits["val"][::25]})
    assert sgr.inference.evaluate(sgr.inference.load_predictor(FOLDER / file), few)["miou"] > 0.8


def test_it_stays_under_20_mb():
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 20e6
