"""Whole runs on several sets and with a teacher. All photos are generated."""

import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image

import sgr_keras as sgr
from sgr_keras import InputError, models
from sgr_keras.inference import evaluate, load_predictor
from sgr_keras.tasks.tags import Tagging
from sgr_keras.training import Interrupted, Settings, default_strategy, prepare, train
from sgr_keras.training.stepper import Stepper
from sgr_keras.training.strategy import Team
from sgr_keras.training.trainer import plan_run

# Without SGR, which is quicker to trace.
RECIPE = """
variant: none
width: 8
size: [16, 24]
frozen: {epochs: 2, batch_size: 4, learning_rate: 0.02}
teaching: {epochs: 2, batch_size: 4, learning_rate: 0.02}
finetune: {epochs: 0}
"""


class Killed(BaseException):
    """Nothing catches it, so the folder stays as a killed process would leave it."""


@pytest.fixture(scope="module", autouse=True)
def backbones(tiny):
    """Every backbone, the teacher's too, is the tiny one. Lists the names that were asked for."""
    asked = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            models.builders, "build_backbone", lambda name, *_: asked.append(name) or tiny.backbone()
        )
        patch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: "cached")
        yield asked


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("recipe")
    tiny.graph_with_van().save(folder / "graph.json")
    (folder / "recipe.yaml").write_text(RECIPE + "graph: graph.json")
    return folder / "recipe.yaml"


@pytest.fixture(scope="module")
def taught(tiny, recipe):
    def run(out=None, overwrite=False, **changes):
        settings = Settings.load(recipe).updated(changes)
        return train([tiny.dataset(), tiny.tagged()], settings, out, overwrite=overwrite, quiet=True)

    return run


@pytest.fixture(scope="module")
def whole(taught, tmp_path_factory):
    return taught(tmp_path_factory.mktemp("whole"))


def weights_of(result):
    return np.concatenate([weight.ravel() for weight in result.model.get_weights()])


def inferred(folder):
    return [
        np.asarray(Image.open(path))
        for path in sorted((folder / "inferred/SegmentationClass").rglob("*.png"))
    ]


def scores_of(metrics):
    return {key: metrics[key] for key in ("images", "miou", "per_class_iou", "per_class_support")}


def save_set(root, images, masks, names):
    for kind, arrays in (("images", images), ("masks", masks.astype(np.uint8))):
        (root / kind).mkdir(parents=True)
        for index, array in enumerate(arrays):
            Image.fromarray(array).save(root / kind / f"{index}.png")
    (root / "classes.txt").write_text("\n".join(names))
    return root


def save_tagged(root, dataset):
    root.mkdir()
    rows = ["photo,tags"]
    for index, sample in enumerate(dataset.unmasked[:-1]):
        Image.fromarray(sample.image()).save(root / f"{index}.png")
        rows.append(f"{index}.png,{';'.join(sample.tags)}")
    (root / "tags.csv").write_text("\n".join(rows))
    return root


def test_inferred_masks_keep_to_the_tags_and_out_of_validation(whole, tiny, backbones):
    names = whole.model.graph.classes
    assert names == [*tiny.CLASSES, "van"]
    assert backbones[:3] == ["mobilenetv3_large", "dinov2_small", "dinov2_small"]
    masks = inferred(whole.folder)
    for mask, sample in zip(masks[:-1], tiny.tagged().unmasked[:-1], strict=True):
        assert {names[i] for i in np.unique(mask) if i < len(names)} <= set(sample.tags)
    assert any((mask == names.index("van")).any() for mask in masks)
    assert (whole.metrics["images"], whole.settings.frozen.steps_per_epoch) == (5, 5)
    assert scores_of(whole.metrics) == scores_of(evaluate(load_predictor(whole.folder), tiny.dataset()))
    assert json.loads((whole.folder / "teacher/metrics.json").read_text())["images"] == 5


def test_a_stop_or_a_kill_in_each_stage_resumes_to_the_same_weights(whole, taught, tmp_path, monkeypatch):
    def kill():
        raise Killed

    def stop():
        signal.raise_signal(signal.SIGINT)

    stages = [
        (Stepper, "__call__", stop, Interrupted, "while the teacher was at work.*same command resumes"),
        (Tagging, "mask", kill, Killed, None),
        (Stepper, "__call__", stop, Interrupted, "while the teacher was at work"),
        (Tagging, "mask", kill, Killed, None),
        (Stepper, "__call__", stop, Interrupted, r"model so far is in .*run/model\.keras"),
    ]
    teachers_finished = []
    for owner, method, action, error, message in stages:
        usual, calls = getattr(owner, method), iter(range(1000))

        def watched(*args, usual=usual, calls=calls, action=action, **options):
            if next(calls) == 3:
                action()
            return usual(*args, **options)

        with monkeypatch.context() as patch, pytest.raises(error, match=message):
            patch.setattr(owner, method, watched)
            taught(tmp_path / "run")
        teachers_finished.append(len(list(tmp_path.rglob("metrics.json"))))
    assert teachers_finished == [0, 1, 1, 2, 2]
    np.testing.assert_array_equal(weights_of(taught(tmp_path / "run")), weights_of(whole))


def test_a_runs_settings_repeat_it_with_no_pretrained_teacher(tiny, recipe, tmp_path, backbones):
    backbones.clear()
    data = [tiny.dataset(), sgr.data.from_unmasked(tiny.scenes(6, seed=7)[0])]
    first = train(data, Settings.load(recipe).updated(teacher="none"), tmp_path / "first", quiet=True)
    again = train(data, Settings.load(tmp_path / "first/settings.yaml"), tmp_path / "again", quiet=True)
    assert set(backbones) == {"mobilenetv3_large"}
    np.testing.assert_array_equal(inferred(again.folder), inferred(first.folder))
    np.testing.assert_array_equal(weights_of(again), weights_of(first))


def test_a_trained_run_as_the_teacher(whole, taught, tiny, tmp_path):
    taught(tmp_path, teacher=str(whole.folder))
    assert not (tmp_path / "teacher").exists()
    expected = load_predictor(whole.folder).predict(tiny.tagged().unmasked[-1].image()).ids
    assert (inferred(tmp_path)[-1] == expected).mean() > 0.95


def test_a_teacher_that_cannot_serve_costs_no_earlier_run(whole, taught, tiny, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise LocalEntryNotFoundError("offline")

    def contents():
        return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    run, other = shutil.copytree(whole.folder, tmp_path / "run"), tmp_path / "other.keras"
    models.build_segmenter(tiny.graph().subgraph(["sky", "road"]), width=8, variant="none").save(other)
    before = contents()
    for teacher, message in [
        ("dinov2_small", "no network.*--teacher none"),
        (str(other), "lacks classes that the masks show: 'car'"),
        (str(tmp_path), "is not a run folder"),
        ("dino_small", "Did you mean 'dinov2_small'"),
        ("densenet100", "no pretrained weights"),
    ]:
        with pytest.raises(InputError, match=message):
            taught(run, overwrite=True, teacher=teacher)
        assert contents() == before


def test_init_adds_a_tagged_class_to_the_runs_own_hierarchy(tiny, tmp_path, capfd):
    source = models.build_segmenter(tiny.graph(), width=8)
    source.save(tmp_path / "model.keras")
    settings = tiny.settings(
        init=str(tmp_path / "model.keras"), teacher=str(tmp_path / "model.keras"), epochs=1
    )
    graph = train([tiny.dataset(), tiny.tagged()], settings).model.graph
    assert (graph.classes, graph.parents) == ([*tiny.CLASSES, "van"], tiny.graph_with_van().parents)
    assert "Added 'van' under 'thing'" in capfd.readouterr().err


def test_the_announcement_tells_of_the_joined_sets_and_not_of_each_alone(tiny, capfd):
    def doors(side, seed):
        return sgr.data.from_arrays(*tiny.scenes(4, seed), ["sky", "road", f"{side} door"])

    data = prepare(
        [doors("left", 0), doors("right", 1), sgr.data.from_unmasked(tiny.scenes(1, 2)[0], [["roads"]])]
    )
    plan_run(data, Settings(teacher="none"), Team(default_strategy()), quiet=False).announce()
    told = capfd.readouterr().err
    assert "swaps left door with right door" in told and "not mirrored" not in told
    assert "Warning: The tag 'roads' becomes a class of its own. Did you mean 'road'?" in told


def test_the_command_on_two_sets_and_tags(sgr_cli, tiny, recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images, masks = tiny.scenes(8, seed=2)
    save_set(Path("fine"), *tiny.scenes(8), tiny.CLASSES)
    save_set(Path("coarse"), images, np.where(masks == 255, 255, masks // 2), ["stuff", "thing"])
    save_tagged(Path("tagged"), tiny.tagged())
    done = sgr_cli("train", "fine", "coarse", "tagged", "--config", recipe, "--out", "run")
    assert done.returncode == 0, done.stderr
    assert "14 photos for training, 5 more without masks, and 2 for validation" in done.stderr
    assert "  van: " in done.stderr and "The teacher, dinov2_small, will infer" in done.stderr
    assert "inferred masks are in run/inferred" in done.stdout
    assert "that a coarse label allows, in 7 masks" in done.stderr and len(inferred(Path("run"))) == 5 + 7
    stored = json.loads(Path("run/metrics.json").read_text())["sets"]
    assert list(stored["coarse"]["per_class_iou"]) == ["stuff", "thing"]
    for name in ("fine", "coarse"):
        assert f"Validation of {name}" in done.stdout
        assert scores_of(stored[name]) == scores_of(
            json.loads(sgr_cli("evaluate", "run", name, "--json").stdout)
        )


def test_comparing_with_the_masks_alone_on_another_sets_test_split(
    sgr_cli, tiny, recipe, tmp_path, backbones
):
    fine = save_set(tmp_path / "fine", *tiny.scenes(8), tiny.CLASSES)
    images, masks = tiny.scenes(3, seed=5)
    save_set(tmp_path / "unseen/test", images, np.where(masks == 255, 255, masks // 2), ["stuff", "thing"])
    (tmp_path / "unseen/test/classes.txt").rename(tmp_path / "unseen/classes.txt")
    tagged = save_tagged(tmp_path / "tagged", tiny.tagged())
    (tagged / "tags.csv").write_text((tagged / "tags.csv").read_text().replace("van", "car"))
    options = ["--config", recipe, "--seeds", 1, "--row", "masks alone", "--out", tmp_path / "out"]
    assert "would only repeat the default" in sgr_cli("compare", fine, *options).stderr
    assert "no test split" in sgr_cli("compare", fine, tagged, *options, "--split", "test").stderr
    backbones.clear()
    done = sgr_cli("compare", fine, tagged, tmp_path / "unseen", *options, "--split", "test")
    assert done.returncode == 0, done.stderr
    assert backbones[:3] == ["mobilenetv3_large", "mobilenetv3_large", "dinov2_small"]
    assert "Do the photos without masks help?" in done.stdout
    assert f"3 test images of {tmp_path / 'unseen'}" in (tmp_path / "out/report.html").read_text()
    trials = json.loads((tmp_path / "out/comparison.json").read_text())["trials"]
    assert list(trials) == ["masks alone", "default"]
    assert list(trials["default"][0]["per_class_iou"]) == ["stuff", "thing"]


def test_a_classifier_learns_from_group_labels_and_scores_as_evaluate_does(tiny):
    labels = np.arange(24) % 4
    colours = 200 * np.eye(3)[np.where(labels == 3, np.arange(24) // 4 % 2, labels), None, None]
    images = np.random.default_rng(0).integers(50, size=(24, 16, 24, 3)) + colours
    names = [*tiny.CLASSES, "stuff"]
    data = sgr.data.from_arrays(images[:16], labels[:16], names, validation=(images[16:], labels[16:]))
    result = train(data, tiny.settings(epochs=12), graph=tiny.graph(), quiet=True)
    assert (result.model.graph.classes, result.metrics["accuracy"]) == (tiny.CLASSES, 1)
    assert evaluate(load_predictor(result.model), data).items() >= result.metrics.items()


def test_tiles_of_12_bit_photos_with_a_teacher(tiny, recipe, tmp_path):
    def deep(sample):
        return replace(sample, photo=sample.photo.astype(np.uint16) * 16)

    data, unlabelled = tiny.dataset(), sgr.data.from_unmasked(tiny.scenes(2, seed=7)[0])
    data = replace(data, splits={name: list(map(deep, samples)) for name, samples in data.splits.items()})
    unlabelled = replace(unlabelled, unmasked=list(map(deep, unlabelled.unmasked)))
    settings = Settings.load(recipe).updated(size=16, window=12, frozen={"epochs": 6}, teaching={"epochs": 6})
    result = train([data, unlabelled], settings, tmp_path, quiet=True)
    predictor = load_predictor(tmp_path)
    assert (predictor.preprocessing.window, predictor.preprocessing.white) == ((12, 12), 4095)
    assert result.metrics["miou"] > 0.6
    assert scores_of(result.metrics) == scores_of(evaluate(predictor, data))
    truth = tiny.scenes(2, seed=7)[0].argmax(-1)
    assert (np.array(inferred(tmp_path)) == truth).mean() > 0.7


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_unfinished_run_of_any_version_resumes_as_it_began(version, tiny, tmp_path, capfd):
    inputs = Path(__file__).parents[1] / "fixtures/version-1"
    run = shutil.copytree(inputs.with_name(f"version-{version}") / "unfinished", tmp_path / "run")
    logged = np.genfromtxt(run / "log.csv", delimiter=",", names=True)["loss"]
    settings = Settings.load(inputs / "comparison.yaml")
    result = train(inputs / "scenes", settings, run, graph=tiny.graph(), backbone=tiny.backbone())
    assert "Resuming in epoch 4" in capfd.readouterr().err
    losses = [row["loss"] for row in result.history]
    assert losses[:3] == pytest.approx(logged[:3]) and losses[3] < losses[2]
    assert load_predictor(run).preprocessing.fit == ("stretch" if version == 1 else "pad")
    assert result.model.head.get_layer("sgr_1").strength == (0.05 if version == 3 else 1)


def test_a_named_teacher_is_matched_where_every_photo_has_a_mask(tiny, tmp_path, capfd):
    settings = tiny.settings(teacher="dinov2_small", frozen={"epochs": 0}, finetune={"epochs": 6})
    result = train(tiny.dataset(), settings, tmp_path, graph=tiny.graph())
    first, *_, last = result.history
    assert last["teacher_loss"] < 0.7 * first["teacher_loss"]
    assert last["loss"] == pytest.approx(sum(last[key] for key in last if key.endswith("_loss")), rel=1e-4)
    assert not (tmp_path / "inferred").exists() and len(result.model.outputs) == 1
    assert "match the features of dinov2_small" in capfd.readouterr().err


def test_the_teacher_is_matched_only_where_it_is_wanted_and_can_be(tiny, capfd):
    def planned(**changes):
        settings = tiny.settings(**changes)
        return plan_run(prepare(tiny.dataset()), settings, Team(default_strategy()), quiet=False)

    assert not planned().uses_teacher and not planned(teacher="none").uses_teacher
    assert not planned(**planned().settings.model_dump(exclude_none=True)).uses_teacher
    planned(teacher="dinov2_small", window=12).announce()
    assert "The teacher is not used" in capfd.readouterr().err
    with pytest.raises(InputError, match="match_teacher` needs whole photos"):
        planned(window=12, finetune={"match_teacher": 1})


@pytest.mark.parametrize(("version", "unmasked", "has_van"), [(2, 1, True), (3, 0, False)])
def test_tags_of_a_photo_with_a_mask_count_only_in_a_version_2_recipe(tiny, version, unmasked, has_van):
    again = sgr.data.from_unmasked(tiny.scenes(12)[0][:1], [["van"]])
    data, team = prepare([tiny.dataset(), again]), Team(default_strategy())
    run = plan_run(data, Settings(version=version), team, graph=tiny.graph_with_van())
    run.announce()
    assert (len(run.to_infer), "van" in run.lessons.class_names) == (unmasked, has_van)


@pytest.mark.parametrize(
    ("stored", "changes", "version"), [(2, {}, 2), (2, {"seed": 7}, 3), (1, {"seed": 7}, 3)]
)
def test_only_the_same_run_keeps_an_earlier_version_when_overwriting(
    stored, changes, version, tiny, tmp_path, monkeypatch
):
    def stop(run):
        raise Killed(run.settings.version, run.resumes)

    monkeypatch.setattr("sgr_keras.training.run.Run.begin", stop)
    inputs = Path(__file__).parents[1] / "fixtures/version-1"
    run = shutil.copytree(inputs.with_name(f"version-{stored}") / "unfinished", tmp_path / "run")
    settings = Settings.load(inputs / "comparison.yaml").updated(changes)
    with pytest.raises(Killed) as stopped:
        train(inputs / "scenes", settings, run, graph=tiny.graph(), backbone=tiny.backbone(), overwrite=True)
    assert stopped.value.args == (version, not changes)
