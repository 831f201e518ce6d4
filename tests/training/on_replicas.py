"""Runs tiny.py's trainings under each strategy, and then those that only several replicas can get wrong."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tiny
from loops import make_loop

import sgr_keras as sgr
from sgr_keras.replicas import share_overflows
from sgr_keras.training.settings import Finetune
from sgr_keras.training.stepper import Stepper

train_as_usual = tiny._replica_run


def overflow(strategy, way):
    """The state after a batch whose last row overflows float16's gradients, and after a harmless one."""
    with strategy.scope():
        dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", dtype="mixed_float16")
        model = keras.Sequential([keras.Input((2,)), dense])
        model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)), "mae")
        share_overflows(model.optimizer)
    if way == "stepper":
        stepper = Stepper(strategy, model, model, keras.losses.MeanAbsoluteError(), Finetune(batch_size=2), 9)
    states = []
    for last_row in (1000, 0.5):
        rows = (np.float32([[0.5, 0.5], [last_row, last_row]]), np.zeros((2, 1), np.float32))
        if way == "fit":
            model.fit(*rows, batch_size=2, shuffle=False, verbose=0)
        else:
            dataset = tf.data.Dataset.from_tensor_slices(rows).batch(2, drop_remainder=True)
            stepper(next(iter(strategy.experimental_distribute_dataset(dataset))))
        copies = strategy.experimental_local_results(dense.kernel.value)
        weights = np.ravel([copy.numpy() for copy in copies]).tolist()
        states.append({"weights": weights, "scale": float(model.optimizer.dynamic_scale.numpy())})
    return states


def stopped_by_the_second_worker(strategy):
    def stop(batch, logs):
        loop.model.stop_training = (len(loop.progress.history), batch) == (1, 1)

    is_second = strategy.cluster_resolver.task_id == 1
    callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=stop)] if is_second else []
    loop, open_feed = make_loop(callbacks=callbacks, strategy=strategy)
    loop.run(open_feed)
    weights = np.concatenate([weight.ravel() for weight in loop.model.get_weights()])
    return {"epochs": len(loop.progress.history), "weights": weights.tolist()}


def taught(folder, name, strategy):
    """Two teachers and their student, from tagged photos and two sets."""
    with strategy.scope():
        own = tiny.backbone()
    phase = {"epochs": 1, "optimizer": "sgd", "learning_rate": 0.05}
    recipe = tiny.settings(variant="none", teacher="none", frozen=phase, keep="last")
    coarse = sgr.data.from_arrays(tiny.scenes(4, 2)[0], tiny.scenes(4, 2)[1] % 255 // 2, ["stuff", "car"])
    data, out = [tiny.dataset(), coarse, tiny.tagged()], folder / f"taught-{name}"
    result = tiny.train(data, recipe, out, graph=tiny.graph_with_van(), backbone=own, quiet=True)
    weights = np.concatenate([weight.ravel() for weight in result.model.get_weights()])
    return {"weights": weights.tolist(), "sets": result.metrics["sets"]}


def run(folder, name, *devices):
    train_as_usual(folder, name, *devices)
    path, strategy = folder / f"{name}.json", sgr.training.default_strategy()
    found = json.loads(path.read_text())
    found["taught"] = taught(folder, name, strategy)
    if name != "one":
        found["overflow"] = {way: overflow(strategy, way) for way in ("fit", "stepper")}
    if name.startswith("worker"):
        found["stopped"] = stopped_by_the_second_worker(strategy)
    path.write_text(json.dumps(found))


if __name__ == "__main__":
    tiny._replica_run = run
    tiny._compare_replicas(Path(sys.argv[1]))
