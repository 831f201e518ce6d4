"""Fits nine generated photos in batches of four, on one device and on two, and prints what came of it."""

import json

import keras
import numpy as np
import tensorflow as tf

import sgr_keras as sgr

GRAPH = sgr.graph.from_hierarchy({"warm": ["red", "yellow"], "cold": ["blue"]})
RANDOM = np.random.default_rng(0)
PHOTOS = RANDOM.uniform(0, 1, (9, 8, 8, 3)).astype("float32")
LABELS = {
    "labels": RANDOM.choice([0, 1, 2, 3, 255, sgr.models.UNKNOWN], (9, 8, 8)),
    "tags": RANDOM.integers(0, 2, (9, 4)) * (np.arange(9) % 3 == 0)[:, None],
}


def fitted(strategy):
    keras.utils.set_random_seed(0)
    with strategy.scope():
        photo = keras.Input((None, None, 3))
        fine = keras.layers.Conv2D(4, 2, strides=2)(photo)
        backbone = keras.Model(photo, [fine, keras.layers.Conv2D(8, 2, strides=2)(fine)])
        model = sgr.models.build_segmenter(GRAPH, backbone=backbone, width=8, coarse_labels=["warm"])
        model.compile(keras.optimizers.SGD(0.1), metrics=[sgr.metrics.IoU()])
    logs = model.fit(PHOTOS, LABELS, batch_size=4, epochs=2, shuffle=False, verbose=0).history
    return {"weights": np.concatenate([weight.ravel() for weight in model.get_weights()]).tolist(), **logs}


if __name__ == "__main__":
    devices = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], devices)
    strategies = tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    print(json.dumps([fitted(strategy) for strategy in strategies]))
