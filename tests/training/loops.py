"""A `Loop` around a network of a few layers, on generated vectors, with scores that the test dictates."""

from types import SimpleNamespace

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.folder import RunFolder
from sgr_keras.training.logs import Log
from sgr_keras.training.loop import Loop
from sgr_keras.training.settings import Settings
from sgr_keras.training.strategy import Team

# Eight batches, which is as many as BatchNorm's statistics are taken over. Their means differ.
INPUTS = (np.random.default_rng(0).normal(size=(8, 4, 3)) + np.arange(8)[:, None, None]).astype(np.float32)
SCORES = [5, 8, 7, 6, 9, 9, 9, 9]


class Network(keras.Sequential):
    task = "classification"

    @property
    def backbone(self):
        return self.layers[0]

    def train_step(self, data):
        loss = super().train_step(data)["loss"]
        return {"large_loss": 0.75 * loss, "loss": loss, "small_loss": 0.25 * loss}


class Scorer:
    tenths = 0

    @property
    def headline(self):
        return self.tenths / 10

    def state(self):
        return {"tenths": np.array(self.tenths)}

    def load_state(self, state):
        self.tenths = int(state["tenths"])


class Feed:
    def __init__(self, network, history):
        self.network, self.history, self.validated = network, history, []
        self.answers = SimpleNamespace(score=self.score)

    def batches(self, start_step, shard):
        inputs = INPUTS[:, shard[0] :: shard[1]]
        return tf.data.Dataset.from_tensor_slices((inputs, inputs[..., :1])).repeat().skip(start_step)

    def score(self, scorer, split):
        self.validated.append(self.network.get_weights())
        scorer.tenths = SCORES[len(self.history)]
        return scorer


def make_loop(folder=None, callbacks=(), strategy=None, quiet=True, **changes):
    """The loop, which resumes if `folder` has a checkpoint, and what to give to its `run`."""
    strategy, layers = strategy or tf.distribute.get_strategy(), keras.layers
    keras.utils.set_random_seed(0)
    with strategy.scope():
        norm = layers.BatchNormalization(synchronized=strategy.num_replicas_in_sync > 1)
        stack = [layers.Dense(4), layers.Dropout(0.5), layers.GaussianNoise(0.5), norm, layers.Dense(1)]
        model, network = (Network([keras.Input((3,)), *stack]) for _ in range(2))  # They share the layers.
        model.compile("adamw", "mse")
    phase = {"epochs": 5, "steps_per_epoch": 4, "batch_size": 4, "validate_every": 2, "learning_rate": 0.05}
    settings = Settings(finetune=phase | {"average": 0.8}).updated(changes)
    stored = folder and folder / "checkpoint.npz"
    checkpoint = Checkpoint.from_bytes(stored.read_bytes()) if stored and stored.exists() else Checkpoint()
    run, loss = folder and RunFolder(folder), keras.losses.MeanSquaredError()
    loop = Loop(model, loss, settings, Team(strategy), run, Log(run, quiet), checkpoint, Scorer, callbacks)
    loop.feed = Feed(network, loop.progress.history)
    return loop, lambda phase: loop.feed
