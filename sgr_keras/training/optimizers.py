"""AdamW and SGD with a lower rate for the backbone, their schedules, and weight averaging.

Each update is one of TensorFlow's fused kernels. Keras's own optimizers spend some thirty ops on every
weight, which makes a step slower to trace and a little slower to run: see benchmarks/optimizer.py.
"""

from collections.abc import Sequence

import keras
import tensorflow as tf

from sgr_keras.training.settings import Phase

MOMENTUM, BETA_2, EPSILON, POLYNOMIAL_POWER = 0.9, 0.999, 1e-7, 0.9


class WarmupAndDecay(keras.optimizers.schedules.LearningRateSchedule):
    """A linear warm-up times a decay to zero: polynomial for SGD, and cosine for AdamW."""

    def __init__(self, phase: Phase, steps: int) -> None:
        schedules = keras.optimizers.schedules
        self.warmup_steps = max(1.0, phase.warmup * steps)
        if phase.optimizer == "sgd":
            self.decay = schedules.PolynomialDecay(phase.learning_rate, steps, 0.0, POLYNOMIAL_POWER)
        else:
            self.decay = schedules.CosineDecay(phase.learning_rate, steps)

    def __call__(self, step: int | tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        return tf.minimum(1.0, (step + 1) / self.warmup_steps) * self.decay(step)


class FusedOptimizer(keras.optimizers.Optimizer):
    """`rates` maps the id of a weight to a factor on its learning rate. Only matrices and kernels decay."""

    def __init__(self, phase: Phase, schedule: WarmupAndDecay, rates: dict[int, float]) -> None:
        super().__init__(learning_rate=schedule, name=phase.optimizer)
        self.is_adam, self.decay, self.rates = phase.optimizer == "adamw", phase.weight_decay, rates

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.factors = [self.rates.get(id(variable), 1.0) for variable in variables]
        self.momenta = self.add_optimizer_variables(variables, "momentum")
        if self.is_adam:
            self.velocities = self.add_optimizer_variables(variables, "velocity")

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        gradient, rate = tf.convert_to_tensor(gradient), learning_rate * self.factors[index]
        decay = self.decay if len(variable.shape) > 1 else 0.0
        shared = {"var": variable.handle, "lr": rate}
        if not self.is_adam:
            tf.raw_ops.ResourceApplyMomentum(
                accum=self.momenta[index].handle,
                grad=gradient + decay * variable if decay else gradient,
                momentum=MOMENTUM,
                **shared,
            )
            return
        if decay:
            variable.assign_sub(rate * decay * variable)
        step = tf.cast(self.iterations.value, tf.float32) + 1
        tf.raw_ops.ResourceApplyAdam(
            m=self.momenta[index].handle,
            v=self.velocities[index].handle,
            beta1_power=MOMENTUM**step,
            beta2_power=BETA_2**step,
            beta1=MOMENTUM,
            beta2=BETA_2,
            epsilon=EPSILON,
            grad=gradient,
            **shared,
        )


class WeightAverage:
    """A moving average of weights, with a shorter memory at first than Keras's `use_ema` has."""

    def __init__(self, weights: Sequence[keras.Variable], momentum: float) -> None:
        self.weights = [weight for weight in weights if momentum and "float" in weight.dtype]
        self.momentum = momentum
        self.variables = [tf.Variable(weight.numpy(), trainable=False) for weight in self.weights]

    def update(self, step: tf.Tensor) -> None:
        # A short memory at first, or the untrained weights would linger through a short run.
        steps = tf.cast(step, tf.float32)
        share = 1 - tf.minimum(self.momentum, (1 + steps) / (10 + steps))
        for average, weight in zip(self.variables, self.weights, strict=True):
            average.assign_add(share * (weight.value - average))

    def swap(self) -> None:
        """Exchanges the model's weights with their averages. A second call undoes it."""
        for average, weight in zip(self.variables, self.weights, strict=True):
            current = weight.numpy()
            weight.assign(average.numpy())
            average.assign(current)
