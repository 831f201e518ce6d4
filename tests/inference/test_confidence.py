"""Confidences against plain NumPy, tags at prediction time, and the choice of photos to label."""

import numpy as np
import pytest

from sgr_keras.errors import InputError
from sgr_keras.inference import Predictor
from sgr_keras.inference.tagged import TaggedPredictor
from sgr_keras.preprocessing import Preprocessing, resize_image, stitch
from sgr_keras.preprocessing.scores import resize_scores, softmax

CAR, BUS, TREE, SKY = range(4)


def blotches(seed, size):
    return resize_image(np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8), size)


@pytest.mark.parametrize("fit", ["stretch", "pad"])
@pytest.mark.parametrize("window", [None, (40, 60)])
@pytest.mark.parametrize("size", [(150, 70), (9, 200)])
def test_a_confidence_is_the_mean_probability_over_the_pixels_of_the_class(colour_model, fit, window, size):
    model, photo = colour_model(), blotches(0, size)
    model.description["preprocessing"] = Preprocessing((16, 24), fit=fit).to_dict()
    predictor = Predictor(model, window=window)
    tiles, maps = next(predictor.photo_maps([photo]))
    full = (softmax(resize_scores(s, t.window_size, t.extent)) for t, s in zip(tiles, maps, strict=True))
    best = stitch(tiles, (probabilities.max(-1) for probabilities in full))
    prediction = predictor.predict(photo)
    assert sorted(found.id for found in prediction.findings) == np.unique(prediction.ids).tolist()
    for found in prediction.findings:
        assert found.share == pytest.approx((prediction.ids == found.id).mean())
        assert found.probability == pytest.approx(best[prediction.ids == found.id].mean(), abs=0.02)


def test_a_broader_answer_has_the_probability_of_its_classes_together(colour_model):
    photo = np.full((8, 8, 3), (255, 0, 120), np.uint8)
    assert Predictor(colour_model()).predict(photo).findings[0].probability == pytest.approx(0.615, abs=0.001)
    prediction = Predictor(colour_model(), min_confidence=0.8).predict(photo)
    (found,) = prediction.findings
    assert (prediction.names[found.id], found.probability) == ("vehicle", pytest.approx(1, abs=0.001))


def test_tags_rule_classes_out_and_leave_the_confidence_the_models_own(colour_model):
    photo = np.full((16, 24, 3), (255, 0, 120), np.uint8)
    photo[:8] = colour_model().colours[SKY]
    tagged = TaggedPredictor(Predictor(colour_model()), ["car", "bus", "sky"])
    assert np.unique(tagged.predict(photo, None).ids).tolist() == [CAR, SKY]
    prediction = tagged.predict(photo, ["bus", "sky"])
    assert (prediction.ids[0, 0], prediction.ids[-1, 0]) == (SKY, BUS)
    assert prediction.findings[0] == (BUS, pytest.approx(0.385, abs=0.001), 0.5)


def test_tags_need_a_segmenter_that_answers_with_its_classes(colour_model):
    with pytest.raises(InputError, match="classifier"):
        TaggedPredictor(Predictor(colour_model("classification")), ["car"])
    with pytest.raises(InputError, match="level"):
        TaggedPredictor(Predictor(colour_model(), level=1), ["car"])
