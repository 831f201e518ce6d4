"""A model and generated data that train in a moment. As a script, trains under each strategy."""

import json
import multiprocessing
import os
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.training import run, trainer
from sgr_keras.training.trainer import train

CLASSES = ["sky", "road", "car"]


def graph():
    return sgr.graph.from_hierarchy({"stuff": ["sky", "road"], "thing": ["car"]})


def scenes(count, seed=0):
    """Coloured squares. Every other mask is mostly ignored, so that replicas see uneven shares."""
    rng = np.random.default_rng(seed)
    masks = rng.integers(3, size=(count, 2, 3)).repeat(8, 1).repeat(8, 2)
    images = (150 * np.eye(3)[masks] + rng.integers(100, size=(*masks.shape, 3))).astype(np.uint8)
    masks[::2, 3:] = 255
    return images, masks


def dataset(seed=0):
    return sgr.data.from_arrays(*scenes(12, seed), CLASSES, validation=scenes(5, 100))


def graph_with_van():
    return sgr.graph.from_hierarchy({"stuff": ["sky", "road"], "thing": ["car", "van"]})


def tagged(count=6):
    """In every other photo, what looks like a car is tagged as a van. The last photo has no tags."""
    images, tags = scenes(count, seed=7)[0], []
    for index, image in enumerate(images):
        names = ["sky", "road", "car" if index % 2 else "van"]
        tags.append([names[i] for i in np.unique(image.argmax(-1))])
    return sgr.data.from_unmasked(images, [*tags[:-1], None])


def backbone(dropout=0.0):
    keras.utils.set_random_seed(0)
    photo = keras.Input((None, None, 3))
    features = ConvNorm(8, 3, 2)(keras.layers.Rescaling(1 / 128, -1)(photo))
    return keras.Model(photo, keras.layers.Dropout(dropout)(ConvNorm(8, 3)(features)))


def settings(**changes):
    phase = {"batch_size": 4, "learning_rate": 0.02}
    return sgr.training.Settings(width=8, size=(16, 24), frozen=phase, finetune=phase).updated(changes)


def _without_dropout(build):
    def built(*args, **kwargs):
        model = build(*args, **kwargs)
        for layer in model._flatten_layers():
            if isinstance(layer, keras.layers.Dropout):
                layer.rate = 0.0
        return model

    return built


def _replica_run(folder, name, devices=1, config=None):
    os.environ["TF_CONFIG"] = json.dumps(config or {})
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * devices)
    strategy = sgr.training.default_strategy()
    run.build_model = _without_dropout(run.build_model)
    run.teachers_backbone, trainer.check_teacher = lambda *_: backbone(), lambda *_: None
    with strategy.scope():
        own = backbone()
    # SGD, since Adam turns the rounding noise in a zero gradient into a full step.
    phase = {
        "epochs": 2,
        "optimizer": "sgd",
        "learning_rate": 0.05,
        "average": 0.5,
        "freeze_batch_norm": False,
        "match_teacher": 0.5,
    }
    recipe = settings(weights="none", finetune=phase, keep="last")
    result = train(dataset(), recipe, folder / f"run-{name}", graph=graph(), backbone=own, quiet=True)
    found = {
        "replicas": strategy.num_replicas_in_sync,
        "weights": np.concatenate([weight.ravel() for weight in result.model.get_weights()]).tolist(),
        "metrics": result.metrics,
        "losses": [row["loss"] for row in result.history],
        "teacher_losses": [row["teacher_loss"] for row in result.history],
    }

    # With next to no learning, every epoch's loss is the same and can be checked far into a run.
    still = {"epochs": 4, "steps_per_epoch": 80, "batch_size": 12, "learning_rate": 1e-12, "views": 1}
    found["long_losses"] = [
        row["loss"]
        for row in train(
            dataset(), settings(frozen=still, variant="none"), graph=graph(), backbone=own, quiet=True
        ).history
    ]

    with strategy.scope():
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, kernel_initializer="identity")])
        model.compile(keras.optimizers.SGD(0.1), sgr.models.LabelLoss())
        dropout = keras.layers.Dropout(0.5)
    inputs, labels = np.random.default_rng(0).normal(size=(8, 3)), np.array([0, 255, 255, 255, 1, 2, 0, 1])
    history = model.fit(inputs, labels, batch_size=4, epochs=2, shuffle=False, verbose=0)
    found["fit"] = [*model.get_weights()[0].ravel().tolist(), *history.history["loss"]]
    masks = tf.function(lambda: strategy.run(lambda: dropout(tf.ones(64), training=True)), autograph=False)()
    found["masks"] = [mask.numpy().tolist() for mask in strategy.experimental_local_results(masks)]
    (folder / f"{name}.json").write_text(json.dumps(found))


def _compare_replicas(folder):
    with ExitStack() as sockets:
        ports = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in ports]}
    jobs = [("one",), ("mirrored", 2)]
    jobs += [(f"worker{i}", 1, {"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)]
    fork = multiprocessing.get_context("fork")  # TensorFlow is imported here, but has not started.
    processes = [fork.Process(target=_replica_run, args=(folder, *job), daemon=True) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join(240)
        process.kill()
    sys.exit(any(process.exitcode != 0 for process in processes))


if __name__ == "__main__":
    _compare_replicas(Path(sys.argv[1]))
