"""SGR inside TensorFlow Model Garden's own segmentation task. Needs the extra `garden`."""

import io

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.special import expit, log_softmax

pytest.importorskip("official", reason="Model Garden is not installed")

import tensorflow as tf
import tf_keras
from official.core import exp_factory, task_factory, train_lib, train_utils

import sgr_keras as sgr
import sgr_keras.garden
from sgr_keras.inference import Scorer
from sgr_keras.layers.recording import recording

CLASSES = ["sky", "road", "car"]
SIZE = 32
# Two replicas need two devices, and those must be asked for before TensorFlow first runs anything.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


def write_generated_records(path):
    rng = np.random.default_rng(0)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for _ in range(4):
            mask = rng.choice(np.uint8([0, 1, 2, 255]), (4, 4)).repeat(8, 0).repeat(8, 1)
            photo = (np.eye(4)[mask % 4][..., :3] * 200 + rng.integers(0, 50, (SIZE, SIZE, 3))).astype(
                "uint8"
            )
            example = tf.train.Example()
            for key, pixels in (("image/encoded", photo), ("image/segmentation/class/encoded", mask)):
                Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG")
                example.features.feature[key].bytes_list.value.append(encoded.getvalue())
            for key in ("image/height", "image/width"):
                example.features.feature[key].int64_list.value.append(SIZE)
            writer.write(example.SerializeToString())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("garden")
    write_generated_records(folder / "data.tfrecord")
    adjacency = np.zeros((4, 4))
    adjacency[[1, 2, 3, 3], [3, 3, 1, 2]] = 1
    parents = {"road": ["street"], "car": ["street"]}
    sgr.KnowledgeGraph([*CLASSES, "street"], adjacency, parents=parents).save(folder / "graph.json")
    return folder


def experiment(folder, **sgr_settings):
    """A stock experiment, shrunk, that gains SGR by overrides alone."""
    data = {"input_path": str(folder / "data.tfrecord"), "global_batch_size": 2, "output_size": [SIZE, SIZE]}
    settings = {"graph": str(folder / "graph.json"), "after": "aspp", "node_dim": 8} | sgr_settings
    model = {
        "num_classes": len(CLASSES),
        "input_size": [SIZE, SIZE, 3],
        "backbone": {"type": "resnet", "resnet": {"model_id": 10, "depth_multiplier": 0.125}},
        "decoder": {"type": "sgr", "sgr": settings, "aspp": {"level": 2, "num_filters": 16}},
        "head": {"level": 2, "num_filters": 16},
        "norm_activation": {"use_sync_bn": False, "norm_momentum": 0.5},
    }
    intervals = dict.fromkeys(["steps_per_loop", "summary_interval", "checkpoint_interval", "train_steps"], 8)
    config = exp_factory.get_exp_config("seg_deeplabv3_pascal")
    config.override(
        {
            "task": {
                "init_checkpoint": "",
                "model": model,
                "train_data": data | {"shuffle_buffer_size": 4},
                "validation_data": data | {"resize_eval_groundtruth": True},
            },
            "trainer": intervals | {"validation_steps": 2, "optimizer_config": {"warmup": {"type": None}}},
        },
        is_strict=True,
    )
    return config


def values(model):
    return {w.path.split("/", 1)[-1]: w.numpy() for w in model.decoder.sgr.trainable_weights}


@pytest.fixture(scope="module")
def trained(folder):
    config = experiment(folder)
    config.task.losses.l2_weight_decay = 0.0  # So that only gradients from the labels can move a weight.
    task = task_factory.get_task(config.task)
    runner = train_lib.OrbitExperimentRunner(
        tf.distribute.get_strategy(), task, "train", config, str(folder / "run")
    )
    before = values(runner.trainer.model)
    model, _ = runner.run()
    return task, model, before


def test_the_gardens_trainer_moves_our_weights(trained):
    _, model, before = trained
    assert isinstance(model.decoder.sgr, sgr.layers.SymbolicGraphReasoning)
    assert [name for name, after in values(model).items() if np.array_equal(after, before[name])] == []


def test_the_gardens_checkpoint_restores_them(trained, folder):
    task, model, _ = trained
    config = experiment(folder)
    config.task.override({"init_checkpoint": str(folder / "run"), "init_checkpoint_modules": "all"})
    fresh_task = task_factory.get_task(config.task)
    fresh = fresh_task.build_model()
    assert not np.array_equal(values(fresh)["mapping/kernel"], values(model)["mapping/kernel"])
    fresh_task.initialize(fresh)
    np.testing.assert_equal(values(fresh), values(model))
    photos, _ = next(iter(task.build_inputs(config.task.validation_data)))
    np.testing.assert_allclose(fresh(photos)["logits"], model(photos)["logits"], atol=1e-6)


def test_our_miou_equals_the_gardens(trained):
    task, model, _ = trained
    metrics, scorer = task.build_metrics(training=False), Scorer("segmentation", CLASSES)
    for photos, labels in task.build_inputs(task.task_config.validation_data):
        task.validation_step((photos, labels), model, metrics)
        for scores, mask in zip(model(photos)["logits"], labels["masks"].numpy(), strict=True):
            assert scores.shape[0] < SIZE
            scorer.update(scores, mask[..., 0].astype(int))
    np.testing.assert_array_equal(scorer.confusion.counts, task.iou_metric.total_cm.numpy())
    assert 0 < scorer.headline < 1
    assert scorer.headline == pytest.approx(float(task.reduce_aggregated_logs(None)["mean_iou"]), abs=1e-6)


def with_task(config, **losses):
    config.task.losses.override(losses)
    return task_factory.get_task(config.task)


def step(task, model, batch):
    return task.train_step(batch, model, tf_keras.optimizers.legacy.SGD(0.0))["loss"]


def first_batch(task):
    return next(iter(task.build_inputs(task.task_config.validation_data)))


@pytest.mark.parametrize("ignored", [255, 0])
def test_training_adds_the_losses_on_votes_and_presence(folder, ignored):
    task = with_task(experiment(folder, after="identity"), ignore_label=ignored)
    model, (photos, labels) = task.build_model(), first_batch(task)
    with recording() as records:
        outputs = model(photos, training=True)
    gardens = float(task.build_losses(labels, outputs, model.losses))
    logits = {record.kind: record.logits.numpy() for record in records}

    masks = labels["masks"].numpy()[..., 0].astype(int)
    counted = (masks != 255) & (masks != ignored)
    votes = log_softmax(logits["votes"], axis=-1).repeat(4, 1).repeat(4, 2)  # The masks are 8 x 8 blocks.
    vote_loss = -votes[counted, masks[counted]].mean()
    shown = np.array([np.isin([0, 1, 2], mask[own]) for mask, own in zip(masks, counted, strict=True)])
    present = np.column_stack([shown, shown[:, 1:].any(axis=1)])  # "street" is above road and car.
    presence_loss = -np.log(np.where(present, expit(logits["presence"]), expit(-logits["presence"]))).mean()
    expected = gardens + 0.4 * vote_loss + presence_loss
    assert float(step(task, model, (photos, labels))) == pytest.approx(expected, rel=1e-4)


def test_the_votes_learn_their_classes_only_if_supervised(folder):
    def right_votes(supervise):
        tf_keras.utils.set_random_seed(0)
        task = with_task(experiment(folder, after="identity", supervise=supervise))
        model, (photos, labels) = task.build_model(), first_batch(task)
        optimizer, train = tf_keras.optimizers.legacy.SGD(0.1), tf.function(task.train_step)
        for _ in range(60):
            train((photos, labels), model, optimizer)
        with recording() as records:
            model(photos, training=True)
        masks = labels["masks"].numpy()[:, 2::4, 2::4, 0]
        return (records[0].logits.numpy().argmax(-1) == masks)[masks != 255].mean()

    assert right_votes(True) > 0.9
    assert right_votes(False) < 0.7


def test_two_replicas_weigh_the_losses_as_one_does(folder):
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    task = with_task(experiment(folder, after="identity"))
    with strategy.scope():
        mirrored = task.build_model()
        optimizer = tf_keras.optimizers.legacy.SGD(0.0)
    single, batch = task.build_model(), first_batch(task)
    single.set_weights(mirrored.get_weights())
    logs = tf.function(lambda: strategy.run(task.train_step, (batch, mirrored, optimizer)))()
    losses = strategy.experimental_local_results(logs["loss"])
    np.testing.assert_allclose(losses, [step(task, single, batch)] * 2, rtol=1e-4)


@pytest.mark.parametrize(
    ("graph", "losses", "cause"),
    [({"graph": "voc"}, {}, "has 3 classes"), ({}, {"gt_is_matting_map": True}, "one class id")],
)
def test_labels_that_cannot_supervise_are_refused(folder, graph, losses, cause):
    task = with_task(experiment(folder, after="identity", **graph), **losses)
    with pytest.raises(sgr.InputError, match=cause):
        step(task, task.build_model(), first_batch(task))


def test_saved_params_keep_both_decoders_settings(folder):
    train_utils.serialize_config(experiment(folder), str(folder / "params"))
    reloaded = exp_factory.get_exp_config("seg_deeplabv3_pascal")
    decoder = yaml.full_load((folder / "params" / "params.yaml").read_text())["task"]["model"]["decoder"]
    reloaded.task.model.decoder.override(decoder, is_strict=True)
    assert (reloaded.task.model.decoder.sgr.node_dim, reloaded.task.model.decoder.aspp.num_filters) == (8, 16)


@pytest.mark.parametrize("after", ["identity", "fpn"])
def test_follows_other_decoders(folder, after):
    config = experiment(folder, after=after, variant="paper")
    config.task.model.override({"min_level": 2, "max_level": 5, "decoder": {"fpn": {"num_filters": 8}}})
    model = task_factory.get_task(config.task).build_model()
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(tf.random.stateless_normal((2, SIZE, SIZE, 3), (0, 0)))["logits"] ** 2)
    assert np.any(tape.gradient(loss, model.decoder.sgr.mapping.kernel.value))


def test_the_experiments_weight_decay_reaches_our_kernels(folder):
    config = experiment(folder, after="identity")
    decoder = task_factory.get_task(config.task).build_model().decoder
    squares = sum(np.sum(w.numpy() ** 2) for w in decoder.sgr.weights if w.name.endswith("kernel"))
    assert squares > 0
    assert float(sum(decoder.losses)) == pytest.approx(config.task.losses.l2_weight_decay / 2 * squares, 1e-4)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"graph": ""}, "sgr.graph"), ({"after": "asp"}, "mean 'aspp'")]
)
def test_bad_settings_name_the_cause(folder, settings, cause):
    with pytest.raises(sgr.InputError, match=cause):
        task_factory.get_task(experiment(folder, **settings).task).build_model()
