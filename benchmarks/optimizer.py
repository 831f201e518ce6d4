"""The CPU time of a training step, and of tracing it, with the fused AdamW and with Keras's own.

Both do the same: a lower rate for the backbone, and decay for kernels only. The script checks that on
random gradients first. The model is the default segmenter with random weights, on generated batches.

    python benchmarks/optimizer.py [--size 160] [--steps 20]
"""

import argparse
import time

import keras
import numpy as np
import tensorflow as tf

import sgr_keras as sgr
from sgr_keras.training import stepper
from sgr_keras.training.optimizers import FusedOptimizer, WarmupAndDecay
from sgr_keras.training.settings import Finetune

PHASE = Finetune()


class KerasAdamW(keras.optimizers.Adam):
    """Keras's update. The decay is applied here because AdamW's own knows only one rate."""

    def __init__(self, phase, schedule, rates):
        super().__init__(schedule)
        self.decay, self.rates = phase.weight_decay, rates

    def build(self, variables):
        super().build(variables)
        self.factors = [self.rates.get(id(variable), 1.0) for variable in variables]

    def update_step(self, gradient, variable, learning_rate):
        rate = learning_rate * self.factors[self._get_variable_index(variable)]
        if len(variable.shape) > 1:
            self.assign_sub(variable, rate * self.decay * variable)
        super().update_step(gradient, variable, rate)


def after_random_steps(kind):
    rng, weight = np.random.default_rng(0), keras.Variable(np.ones((3, 3), np.float32))
    optimizer = kind(PHASE, WarmupAndDecay(PHASE, 5), {id(weight): 0.5})
    for _ in range(5):
        optimizer.apply([tf.constant(rng.normal(size=(3, 3)), tf.float32)], [weight])
    return weight.numpy()


def cpu_seconds(job, *arguments):
    began = time.process_time()
    job(*arguments)
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=160)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    np.testing.assert_allclose(after_random_steps(FusedOptimizer), after_random_steps(KerasAdamW), atol=1e-6)
    model = sgr.models.build_segmenter(sgr.KnowledgeGraph.load("camvid"), weights=None)
    shape = (PHASE.batch_size, options.size, options.size)
    photos, masks = tf.random.uniform((*shape, 3), 0, 255), tf.random.uniform(shape, 0, 11, tf.int32)
    inputs = {"head": tuple(keras.tree.flatten(model.backbone(photos))), "whole model": photos}
    strategy, kinds = tf.distribute.get_strategy(), {"fused": FusedOptimizer, "Keras": KerasAdamW}
    print(f"CPU time at {options.size}x{options.size}, batch {PHASE.batch_size}")
    for part, x in inputs.items():
        steppers, first = {}, {}
        with stepper.partly_frozen(model.backbone, PHASE):
            for name, kind in kinds.items():
                stepper.FusedOptimizer = kind
                network = model.scores_model(from_features=part == "head")
                loss = sgr.models.LabelLoss()
                steppers[name] = stepper.Stepper(strategy, network, model.backbone, loss, PHASE, 1000)
                first[name] = cpu_seconds(steppers[name], (x, masks))
        # In turns, so that both meet the same load on the machine.
        times = [[cpu_seconds(step, (x, masks)) for step in steppers.values()] for _ in range(options.steps)]
        for name, seconds in zip(kinds, np.median(times, axis=0), strict=True):
            print(f"{part:12}{name:6} first step {first[name]:5.1f} s, then {1000 * seconds:6.1f} ms a step")


if __name__ == "__main__":
    main()
