from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras import InputError, tasks
from sgr_keras.training import Settings
from sgr_keras.training.settings import EPOCHS, FEWEST_STEPS

RECIPES = sorted((Path(__file__).parents[2] / "training").glob("*.yaml"))


def resolve(task="segmentation", images=800, gpu=False, replicas=1, **values):
    return Settings(**values).resolved(tasks.named(task), images, gpu, replicas)


def load(tmp_path, text):
    (tmp_path / "recipe.yaml").write_bytes(text.encode())
    return Settings.load(tmp_path / "recipe.yaml")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, (EPOCHS["frozen"], 8)),
        ({"version": 2}, (EPOCHS["frozen"], 0)),
        ({"backbone": "resnet50"}, (EPOCHS["frozen"], 0)),
        ({"task": "classification", "images": 6400}, (EPOCHS["frozen"], 0)),
        ({"frozen": {"epochs": 5}}, (5, 0)),
        ({"finetune": {"enabled": False}}, (EPOCHS["frozen"], 0)),
        ({"finetune": {"enabled": True}}, (EPOCHS["frozen"], EPOCHS["finetune"])),
        ({"gpu": True}, (EPOCHS["frozen"], EPOCHS["finetune"])),
        ({"weights": "none"}, (0, EPOCHS["finetune"])),
        ({"weights": None, "init": "run"}, (EPOCHS["frozen"], 8)),
        ({"epochs": 3}, (3, 0)),
        ({"epochs": 3, "weights": "None"}, (0, 3)),
        ({"epochs": 3, "gpu": True, "finetune": {"enabled": False}}, (3, 0)),
        ({"frozen": {"epochs": 0}}, (0, EPOCHS["finetune"])),
        ({"finetune": {"epochs": 0, "enabled": True}}, (EPOCHS["frozen"], EPOCHS["finetune"])),
        ({"epochs": 8, "frozen": {"epochs": 10}, "finetune": {"epochs": 30}}, (2, 6)),
        ({"epochs": 1, "gpu": True}, (0, 1)),
    ],
)
def test_which_phases_run_and_for_how_long(values, expected):
    settings = resolve(**values)
    assert (settings.frozen.epochs, settings.finetune.epochs) == expected


@pytest.mark.parametrize("images", [3, 800, 100_000])
def test_the_short_finetune_takes_as_long_whatever_the_data(images):
    finetune = resolve(images=images, size=(360, 480)).finetune
    assert (finetune.epochs * finetune.steps_per_epoch, finetune.crop) == (800, (256, 352))
    assert resolve(images=images, size=(64, 480)).finetune.crop is None


def test_training_from_scratch_freezes_nothing():
    finetune = resolve(weights="none").finetune
    assert (finetune.backbone_rate, finetune.freeze_batch_norm) == (1, False)
    assert resolve(weights="none", finetune={"backbone_rate": 0.5}).finetune.backbone_rate == 0.5


@pytest.mark.parametrize(
    ("values", "rate"),
    [
        ({}, 0.02),
        ({"version": 2}, 0.07),
        ({"weights": "none"}, 1),
        ({"finetune": {"backbone_rate": 0.1}}, 0.1),
    ],
)
def test_a_backbone_with_small_weights_takes_smaller_steps(values, rate):
    assert resolve(backbone="mobilenetv4_small", **values).finetune.backbone_rate == rate
    assert resolve(backbone="mobilenetv3_large").finetune.backbone_rate == 0.07


def test_a_small_data_set_gets_enough_steps():
    frozen = resolve(images=5).frozen
    assert (frozen.batch_size, frozen.epochs * frozen.steps_per_epoch) == (5, FEWEST_STEPS)


def test_batches_divide_between_devices():
    assert resolve(replicas=3).frozen.batch_size % 3 == 0
    with pytest.raises(InputError, match="multiple of the 3 devices"):
        resolve(replicas=3, frozen={"batch_size": 8})


@given(
    st.sampled_from(list(tasks.TASKS)),
    st.integers(1, 10**6),
    st.booleans(),
    st.integers(1, 8),
    st.integers(1, 500),
)
def test_resolved_settings_keep_the_total_and_resolve_to_themselves(task, images, gpu, replicas, epochs):
    first = resolve(task, images, gpu, replicas, epochs=epochs)
    assert first.frozen.epochs + first.finetune.epochs == epochs
    again = Settings(**yaml.safe_load(yaml.safe_dump(first.model_dump(mode="json", exclude_none=True))))
    assert again.resolved(tasks.named(task), images, not gpu, replicas).model_dump() == first.model_dump()


def test_a_recipe_as_people_type_it(tmp_path):
    text = "\ufeffweights: null\r\nsize: 360 X 480\r\nseed: 010\r\nfrozen:\r\nfinetune:\r\n  learning_rate: 1e-3\r\n  flip: no\r\n"  # noqa: E501
    settings = load(tmp_path, text)
    assert (settings.weights, settings.size, settings.seed) == ("none", (360, 480), 10)
    assert (settings.finetune.learning_rate, settings.finetune.flip) == (0.001, False)


def test_files_are_relative_to_the_recipe_and_names_stay_names(tmp_path):
    settings = load(tmp_path, "graph: ../g.json\ninit: run\nweights: imagenet")
    assert (settings.graph, settings.init) == (str(tmp_path.parent / "g.json"), str(tmp_path / "run"))
    assert settings.weights == "imagenet"
    assert load(tmp_path, "graph: coco-stuff").graph == "coco-stuff"


def test_changes_keep_the_rest_of_a_section():
    settings = Settings(frozen={"views": 4}).updated(frozen={"epochs": 2})
    assert settings.given() == {"frozen": {"epochs": 2, "views": 4}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bakbone: resnet18", "`bakbone` is not a setting. Did you mean 'backbone'"),
        ("learning_rate: 0.1", "Did you mean `frozen.learning_rate` or `finetune.learning_rate`"),
        ("frozen: {crop: 64}", "`frozen.crop` is not a setting. Did you mean `finetune.crop`"),
        ("finetune: {crop: big}", "`finetune.crop` must be height x width"),
        ("finetune:\n  learning_rate: 0,001", "`finetune.learning_rate`.*'0,001'"),
        ("frozen: {learning_rate: nan}", "finite"),
        ("epochs: yes", "`epochs`.*integer"),
        ("seed: 1\nseed: 2", "`seed` is set twice \\(line 2\\)"),
        ("size: 99999", "`size`.*4096"),
        ("version: 4", "`version`"),
        ("- seed", "setting: value"),
        ("seed: [", "not valid YAML"),
        ("seed: " + "[" * 2000, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_recipe_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"recipe.yaml: .*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.name)
def test_every_shipped_recipe_loads(recipe):
    assert Settings.load(recipe).given()
