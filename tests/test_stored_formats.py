"""What a release stored must open in every later one. Add a folder for each new version; never change one."""

from pathlib import Path

import numpy as np
import pytest

import sgr_keras as sgr
from sgr_keras.training.folder import RunFolder

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("fixtures").glob("version-*")), ids=lambda folder: folder.name
)


def test_the_models_give_the_answers_that_they_gave(stored):
    expected = np.load(stored / "expected.npz")
    model = sgr.models.load_model(stored / "run/model.keras")
    np.testing.assert_allclose(model(expected["photo"].astype("float32")), expected["logits"], atol=1e-3)
    for path in (stored / "run", stored / "model.tflite"):
        prediction = sgr.inference.load_predictor(path).predict(expected["photo"][0])
        assert list(prediction.names) == ["sky", "road", "car"]
        np.testing.assert_array_equal(prediction.ids, expected["logits"][0].argmax(-1))


def test_the_graph_is_whole(stored):
    graph = sgr.KnowledgeGraph.load(stored / "run/graph.json")
    np.testing.assert_array_equal(graph.adjacency, np.load(stored / "expected.npz")["adjacency"])
    assert graph == sgr.models.load_model(stored / "run/model.keras").graph
    assert graph.parents and graph.embeddings.shape == (len(graph), 64)


def test_the_run_is_known_as_finished_and_its_recipe_reads(stored):
    assert sgr.training.Settings.load(stored / "run/settings.yaml").size == (16, 24)
    with pytest.raises(sgr.InputError, match="--overwrite"):
        RunFolder(stored / "run").check(overwrite=False)
