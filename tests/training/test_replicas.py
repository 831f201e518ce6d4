"""One device, two logical devices and two worker processes must agree."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sgr_keras import InputError

OTHERS = ["mirrored", "worker0", "worker1"]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks its workers")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("on_replicas.py"), folder], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-4000:]
    return folder


@pytest.fixture(scope="module")
def found(folder):
    return {name: json.loads((folder / f"{name}.json").read_text()) for name in ["one", *OTHERS]}


@pytest.mark.parametrize("name", OTHERS)
def test_same_weights_and_losses_with_unevenly_ignored_pixels(found, name):
    assert (found["one"]["replicas"], found[name]["replicas"]) == (1, 2)
    assert found["one"]["losses"][1] < 0.95 * found["one"]["losses"][0]
    np.testing.assert_allclose(found[name]["weights"], found["one"]["weights"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(found[name]["losses"], found["one"]["losses"], rtol=1e-4)


@pytest.mark.parametrize("name", OTHERS)
def test_the_teachers_features_are_matched_over_the_whole_batch(found, name):
    assert min(found["one"]["teacher_losses"]) > 0.01
    np.testing.assert_allclose(found[name]["teacher_losses"], found["one"]["teacher_losses"], rtol=1e-3)


@pytest.mark.parametrize("name", OTHERS)
def test_each_image_of_an_odd_split_counts_once(found, name):
    assert found[name]["metrics"]["images"] == 5
    assert found[name]["metrics"] == found["one"]["metrics"]


@pytest.mark.parametrize("name", ["one", *OTHERS])
def test_logged_losses_stay_right_past_300_steps(found, name):
    np.testing.assert_allclose(found[name]["long_losses"], [found["one"]["long_losses"][0]] * 4, rtol=1e-3)


@pytest.mark.parametrize("name", OTHERS)
def test_a_users_own_fit(found, name):
    np.testing.assert_allclose(found[name]["fit"], found["one"]["fit"], atol=1e-5)


@pytest.mark.parametrize("name", OTHERS)
def test_an_overflow_on_the_second_replica_skips_the_step_on_all(found, name):
    for way in ("fit", "stepper"):
        skipped, taken = found[name]["overflow"][way]
        assert skipped == {"weights": [1.0] * len(skipped["weights"]), "scale": 2**14}
        assert taken["scale"] == 2**14
        assert np.isfinite(taken["weights"]).all() and max(taken["weights"]) < 1


@pytest.mark.parametrize("name", OTHERS)
def test_teachers_and_several_sets_give_the_same_student(folder, found, name):
    ours, expected = found[name]["taught"], found["one"]["taught"]
    np.testing.assert_allclose(ours["weights"], expected["weights"], atol=1e-3, rtol=0)
    assert [scores["images"] for scores in ours["sets"].values()] == [5, 1]
    assert len(list(folder.glob(f"taught-{name}/inferred/SegmentationClass/*.png"))) == (
        0 if name == "worker1" else 6
    )


def test_one_workers_callback_stops_all_at_the_same_step(found):
    assert found["worker0"]["stopped"] == found["worker1"]["stopped"]
    assert found["worker0"]["stopped"]["epochs"] == 2


def test_replicas_draw_their_own_dropout_masks(found):
    assert found["mirrored"]["masks"][0] != found["mirrored"]["masks"][1]
    assert found["worker0"]["masks"] != found["worker1"]["masks"]


def test_only_the_chief_writes_and_its_model_opens_anywhere(folder, found, tiny):
    from sgr_keras.inference import evaluate, load_predictor

    assert not (folder / "run-worker1").exists()
    evaluated = evaluate(load_predictor(folder / "run-worker0"), tiny.dataset())
    assert evaluated.items() >= found["worker0"]["metrics"].items()


@pytest.mark.parametrize(
    "config",
    [
        "{not json",
        '{"cluster": {"worker": ["127.0.0.1:1"]}}',
        '{"cluster": {"worker": "127.0.0.1:1"}, "task": {"type": "worker", "index": 0}}',
        '{"cluster": {"worker": ["127.0.0.1:1"]}, "task": {"type": "worker", "index": 1}}',
    ],
)
def test_a_malformed_cluster_is_explained(monkeypatch, config):
    from sgr_keras.training.strategy import _cluster_size

    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(InputError, match="TF_CONFIG must look like"):
        _cluster_size()
