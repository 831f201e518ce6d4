"""What Keras users bring: their own outputs, labels, losses and metrics. All data here is generated."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers
from scipy.special import expit, softmax

import sgr_keras as sgr
from sgr_keras.models import UNKNOWN, LabelLoss, build_classifier, build_segmenter, supervise
from sgr_keras.models.description import describe, logits_model
from sgr_keras.models.outputs import as_logits
from sgr_keras.preprocessing import Preprocessing

GRAPH = sgr.graph.from_hierarchy({"warm": ["red", "yellow"], "cold": ["blue"]})
BINARY = sgr.KnowledgeGraph.unconnected(["background", "red"])
MASKS = np.random.default_rng(0).integers(0, 3, (4, 2, 2)).repeat(4, 1).repeat(4, 2)
PHOTOS = np.array([[255, 0, 0], [255, 255, 0], [0, 0, 255]], "float32")[MASKS]


def own(top, graph=GRAPH):
    keras.utils.set_random_seed(0)
    photo = keras.Input((8, 8, 3))
    x = layers.Conv2D(6, 1, kernel_regularizer="l2")(layers.Rescaling(1 / 255)(photo))
    return keras.Model(photo, top(sgr.layers.SymbolicGraphReasoning(graph, 4)(x)))


def built(builder=build_segmenter, **options):
    backbone = keras.Sequential([layers.Rescaling(1 / 255), layers.Conv2D(8, 4, strides=4)])
    return builder(GRAPH, backbone=backbone, width=16, **options)


def logs(model, y, weights=None, **options):
    model.compile("sgd", run_eagerly=True, **options)
    return model.test_on_batch(PHOTOS, y, weights, return_dict=True)


def test_the_named_losses_and_the_penalties_add_up_to_the_loss():
    model = supervise(own(layers.Conv2D(3, 1)))
    found = logs(model, MASKS)
    assert found["labels_loss"] == pytest.approx(float(model.loss(MASKS, model(PHOTOS))), rel=1e-5)
    parts = [found[f"{name}_loss"] for name in ("labels", "votes", "presence")]
    assert min(parts) > 0
    assert found["loss"] == pytest.approx(sum(parts) + float(sum(model.losses)), rel=1e-5)
    assert model.test_on_batch(PHOTOS, MASKS) == pytest.approx(found["loss"])
    found = logs(model, MASKS, metrics=["accuracy"])
    assert model.evaluate(PHOTOS, MASKS, verbose=0) == pytest.approx([found["loss"], found["accuracy"]])
    assert set(logs(built(variant="none"), MASKS)) == {"loss", "labels_loss"}


def test_votes_belong_to_the_call_that_made_them():
    model, other = built(), built()
    scores = model(PHOTOS)
    expected = float(model.compute_loss(PHOTOS, MASKS, scores))
    other(PHOTOS), model(255 - PHOTOS)
    assert float(model.compute_loss(None, MASKS, scores)) == expected
    assert float(model.compute_loss(PHOTOS, MASKS, scores + 0, training=False)) == pytest.approx(expected)


def test_a_sigmoid_channel_trains_and_predicts_as_two_classes():
    model, red = supervise(own(layers.Conv2D(1, 1, activation="sigmoid"), BINARY)), (MASKS == 0).astype(int)
    model.compile(keras.optimizers.Adam(0.1), metrics=[sgr.metrics.IoU()])
    model.fit(PHOTOS, red[..., None], batch_size=4, epochs=25, verbose=0)
    assert model.test_on_batch(PHOTOS, red[..., None], return_dict=True)["miou"] == 1
    assert describe(model)["class_names"] == ["background", "red"]
    runner = sgr.inference.loading.open_runner(model)
    np.testing.assert_allclose(softmax(runner.logits(PHOTOS), axis=-1)[..., 1:], model(PHOTOS), atol=1e-5)
    with pytest.raises(sgr.InputError, match=r'class_names=\["background", "red"\]'):
        supervise(own(layers.Conv2D(1, 1), BINARY), ["red"])


@pytest.mark.parametrize(
    "top",
    [
        lambda x: layers.Conv2D(3, 1, activation="softmax")(x),
        lambda x: layers.Reshape((8, 8, 3))(layers.Softmax()(layers.Conv2D(3, 1)(x))),
        lambda x: keras.Sequential(
            [layers.Conv2D(3, 1), layers.Activation("softmax"), layers.Resizing(8, 8)]
        )(x),
    ],
)
def test_a_softmax_output_is_read_as_probabilities(top):
    model = own(top)
    logits = logits_model(model)(PHOTOS)
    np.testing.assert_allclose(softmax(logits, axis=-1), model(PHOTOS), atol=1e-5)
    expected = float(LabelLoss(groups=[0, 0, 1])(MASKS, logits))
    assert logs(supervise(model), MASKS)["labels_loss"] == pytest.approx(expected, rel=1e-4)


def test_one_channel_is_the_second_of_two_classes():
    z = np.array([[-3.0], [0.5]], "float32")
    for logits in (as_logits(z), as_logits(expit(z), "sigmoid")):
        np.testing.assert_allclose(softmax(logits, axis=-1)[:, 1:], expit(z), atol=1e-6)


def test_stock_losses_on_one_hot_labels_with_weights_for_pixels():
    model, weights = supervise(own(layers.Conv2D(3, 1, activation="softmax"))), (MASKS != 1).astype("float32")
    one_hot, expected = np.eye(3)[MASKS], logs(model, np.where(weights, MASKS, 255))
    found = logs(model, one_hot, weights, loss="categorical_crossentropy")
    assert found["votes_loss"] == pytest.approx(expected["votes_loss"], rel=1e-5)
    assert found["presence_loss"] == pytest.approx(expected["presence_loss"], rel=1e-5)
    dice = float(keras.losses.Dice()(one_hot, model(PHOTOS)))
    assert logs(model, one_hot, loss=keras.losses.Dice())["labels_loss"] == pytest.approx(dice, rel=1e-4)


def test_stock_losses_and_metrics_that_cannot_work_say_what_to_write():
    model = built()
    with pytest.raises(sgr.InputError, match=r"metrics=\[sgr.metrics.IoU\(\)\]"):
        model.compile(metrics=[keras.metrics.MeanIoU(3)])
    with pytest.raises(sgr.InputError, match=r"loss=sgr.models.LabelLoss\(\)"):
        logs(model, MASKS, loss=keras.losses.Dice())
    stock = keras.metrics.MeanIoU(3, name="stock", sparse_y_pred=False, ignore_class=255)
    masks = np.where(np.arange(8) < 2, 255, MASKS)
    found = logs(model, masks, metrics=[stock, sgr.metrics.IoU()])
    assert 0 < found["miou"] == pytest.approx(found["stock"])
    coarse = logs(model.scores_model(), masks, metrics=[sgr.metrics.IoU()])
    assert coarse["miou"] == pytest.approx(found["stock"])


@pytest.mark.parametrize("pack", [list, lambda pair: dict(zip(("aux", "mask"), pair, strict=True))])
def test_of_several_outputs_the_main_one_has_the_labels(pack):
    model = own(lambda x: pack([layers.Conv2D(3, 1, strides=2)(x), layers.Conv2D(3, 1)(x)]))
    alone = supervise(logits_model(model))
    assert alone.output.shape == (None, 8, 8, 3)
    with pytest.raises(sgr.InputError, match="a loss for each"):
        supervise(model).compile()
    found = logs(supervise(model), pack([np.zeros((4, 4, 4, 3)), MASKS]), loss=pack(["mse", LabelLoss()]))
    expected = logs(alone, MASKS)
    assert found["votes_loss"] == pytest.approx(expected["votes_loss"])
    error = np.mean(np.square(keras.tree.flatten(model(PHOTOS))[0]))
    assert found["labels_loss"] == pytest.approx(expected["labels_loss"] + error, rel=1e-5)


def test_a_subclass_of_the_loss_is_kept():
    class Scaled(LabelLoss):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def call(self, y_true, y_pred):
            return self.factor * super().call(y_true, y_pred)

    model, given = built(), Scaled(3)
    usual = logs(model, MASKS)["labels_loss"]
    assert logs(model, MASKS, loss=given)["labels_loss"] == pytest.approx(3 * usual, rel=1e-5)
    assert given.groups is None


def test_fit_takes_groups_and_tags_as_labels():
    model = built(build_classifier, coarse_labels=["warm"])
    assert model.label_names == ["red", "yellow", "blue", "warm"]
    tags = np.array([[0, 0, 0, 1]] * 2 + [[0] * 4] * 2)
    model.compile(keras.optimizers.SGD(0.0), metrics=[sgr.metrics.IoU()])
    y = {"labels": np.array([UNKNOWN, UNKNOWN, 2, 0]), "tags": tags}
    history = model.fit(PHOTOS, y, sample_weight=np.full(4, 2.0), verbose=0).history
    as_group = model.compute_loss(PHOTOS, np.array([3, 3, 2, 0]), model(PHOTOS, training=True))
    assert history["loss"][0] == pytest.approx(2 * float(as_group), rel=1e-4)
    model = built(coarse_labels=["warm"])
    as_group = logs(model, np.full_like(MASKS, 3))
    as_tags = logs(model, {"labels": np.full_like(MASKS, UNKNOWN), "tags": tags[[0] * 4]})
    for name in ("votes_loss", "presence_loss"):
        assert 0 < as_tags[name] == pytest.approx(as_group[name], rel=1e-5)
    with pytest.raises(sgr.InputError, match=r"groups above the classes are: .*'warm'"):
        built(coarse_labels=["red"])


def test_a_saved_model_keeps_what_it_knows(tmp_path):
    model = built(coarse_labels=["warm"], preprocessing=Preprocessing((8, 12), "pad", white=4095.0))
    model.mirror_pairs, model.trained_on = [("red", "blue")], "some text"
    expected = logs(model, MASKS + 1, metrics=[sgr.metrics.IoU()])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.test_on_batch(PHOTOS, MASKS + 1, return_dict=True) == pytest.approx(expected)
    scores = loaded.scores_model()
    assert (scores.preprocessing, scores.input_size) == (model.preprocessing, (8, 12))
    assert (scores.mirror_pairs, scores.label_names[-1]) == ([("red", "blue")], "warm")
    described = json.loads(json.dumps(describe(scores)))
    assert described["preprocessing"] == {"size": [8, 12], "fit": "pad", "window": None, "white": 4095.0}
    assert (described["trained_on"], described["channels"], described["version"]) == ("some text", 3, 2)


def test_channels_first_in_the_settings_changes_nothing():
    def answers():
        keras.utils.set_random_seed(0)
        backbone = keras.Sequential([layers.Conv2D(256, 4, strides=4, data_format="channels_last")])
        options = {"backbone": backbone, "width": 8}
        models = [build_segmenter(GRAPH, decoder=name, **options) for name in ("aspp", "lraspp")]
        models.append(build_classifier(GRAPH, variant="none", **options))
        stored = sgr.models.load_model(Path(__file__).parents[1] / "fixtures/version-1/run/model.keras")
        return [stored(PHOTOS), *(model(PHOTOS, training=True) for model in models)]

    expected = answers()
    keras.config.set_image_data_format("channels_first")
    try:
        found = answers()
    finally:
        keras.config.set_image_data_format("channels_last")
    for result, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


def test_counting_needs_no_keras():
    script = (
        "import sys, sgr_keras.tasks; sgr_keras.metrics.ConfusionMatrix; assert 'keras' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
