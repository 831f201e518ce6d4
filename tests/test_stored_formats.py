"""What a release stored must open in every later one. Add a folder for each new version; never change one.

The photos and masks in the fixtures are generated, and the models were trained on such for a moment.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import sgr_keras as sgr
from sgr_keras.training.folder import RunFolder

FIXTURES = Path(__file__).with_name("fixtures")


def each_version_of(name):
    """A version's folder holds the formats that changed in it."""
    folders = sorted(path.parent for path in FIXTURES.glob(f"version-*/{name}"))
    return pytest.mark.parametrize("stored", folders, ids=lambda folder: folder.name)


@each_version_of("run")
def test_the_keras_model_gives_the_scores_that_it_gave(stored):
    expected = np.load(stored / "expected.npz")
    model = sgr.models.load_model(stored / "run/model.keras")
    np.testing.assert_allclose(model(expected["photo"].astype("float32")), expected["logits"], atol=1e-3)


@pytest.mark.parametrize("name", ["run", "model.tflite", "saved"])
def test_version_1_models_give_the_masks_that_they_gave(name):
    expected = np.load(FIXTURES / "version-1/expected.npz")
    prediction = sgr.inference.load_predictor(FIXTURES / "version-1" / name).predict(expected["photo"][0])
    assert list(prediction.names) == ["sky", "road", "car"]
    np.testing.assert_array_equal(prediction.ids, expected["logits"][0].argmax(-1))


@each_version_of("exported.npz")
@pytest.mark.parametrize("name", ["model.tflite", "saved"])
def test_exports_that_pad_and_tile_give_the_masks_that_they_gave(stored, name):
    expected = np.load(stored / "exported.npz")
    prediction = sgr.inference.load_predictor(stored / name).predict(expected["photo"])
    np.testing.assert_array_equal(prediction.ids, expected["mask"])


@each_version_of("run")
def test_the_graph_is_whole(stored):
    graph = sgr.KnowledgeGraph.load(stored / "run/graph.json")
    np.testing.assert_array_equal(graph.adjacency, np.load(stored / "expected.npz")["adjacency"])
    assert graph == sgr.models.load_model(stored / "run/model.keras").graph
    assert graph.parents and graph.embeddings.shape == (len(graph), 64)


@each_version_of("run")
def test_the_run_is_known_as_finished_and_its_recipe_reads(stored):
    assert sgr.training.Settings.load(stored / "run/settings.yaml").size == (16, 24)
    with pytest.raises(sgr.InputError, match="--overwrite"):
        RunFolder(stored / "run").check(overwrite=False)


def test_the_command_that_made_a_version_1_comparison_reports_it_without_training(sgr_cli, tmp_path):
    stored = FIXTURES / "version-1"
    out = shutil.copytree(stored / "comparison", tmp_path / "comparison")
    recipe = ["--config", stored / "comparison.yaml", "--graph", stored / "run/graph.json"]
    done = sgr_cli("compare", stored / "scenes", *recipe, "--seeds", 2, "--out", out)
    assert done.returncode == 0, done.stderr
    for figure in ("21.54 ± 2.25", "17.82 ± 9.31", "9.65 ± 4.55", "9.69 ± 4.49", "10.72 ± 3.04"):
        assert figure in done.stdout
    assert "-11.89 ± 22.40" in done.stdout
    assert (out / "report.html").is_file()


@pytest.mark.parametrize("version", [2, 3])
def test_the_command_that_made_a_later_comparison_reports_it_without_training(version, sgr_cli, tmp_path):
    inputs, stored = FIXTURES / "version-1", FIXTURES / f"version-{version}/comparison"
    out = shutil.copytree(stored, tmp_path / "comparison")
    recipe = ["--config", inputs / "comparison.yaml", "--graph", inputs / "run/graph.json"]
    done = sgr_cli("compare", inputs / "scenes", *recipe, "--seeds", 1, "--row", "shuffled", "--out", out)
    assert done.returncode == 0, done.stderr
    for (trial,) in json.loads((stored / "comparison.json").read_text())["trials"].values():
        assert f"{100 * trial['miou']:.2f}" in done.stdout
    assert (out / "comparison.json").read_bytes() == (stored / "comparison.json").read_bytes()


def test_a_version_2_model_still_knows_its_training_photos():
    dataset = sgr.data.open_dataset(FIXTURES / "version-1/scenes")
    everything = replace(dataset, splits={"val": [*dataset.splits["train"], *dataset.splits["val"]]})
    scores = sgr.inference.evaluate(sgr.inference.load_predictor(FIXTURES / "version-2/run"), everything)
    assert (scores["images"], scores["left_out"]) == (2, 4)


def test_stored_drafts_are_still_known_as_drafts():
    drafts = sgr.data.open_dataset(FIXTURES / "version-2/drafts")
    assert drafts.class_names == ["sky", "road", "car"]
    assert [sample.drafted for sample in drafts.splits["train"]] == [True, True]


@each_version_of("run")
def test_starting_from_a_stored_model_keeps_its_answers(stored):
    expected, source = np.load(stored / "expected.npz"), sgr.models.load_model(stored / "run/model.keras")
    backbone = keras.models.clone_model(source.backbone, recursive=True)
    width = source.head.get_layer("top").filters
    model = sgr.models.build_segmenter(source.graph, backbone=backbone, width=width)
    sgr.models.transfer_weights(source, model)
    np.testing.assert_allclose(model(expected["photo"].astype("float32")), expected["logits"], atol=1e-3)
