"""Measures the values that flow through a float model, and picks int8 ranges for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.inference.runners import start_interpreter

SAMPLED_VALUES = 1 << 17  # Kept per tensor, however many photos there are.
Grid = tuple[float, int]  # The scale and the zero point: a level q stands for scale * (q - zero point).


@dataclass
class Activity:
    """What one tensor held. Each array ends in the channel axis."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    pixels: np.ndarray  # A random sample, [pixels, channels].

    @property
    def reach(self) -> np.ndarray:
        return np.maximum(self.high, -self.low)

    def above(self, floor: float) -> "Activity":
        """For a tensor whose readers treat all values under `floor` alike."""
        return replace(self, low=np.maximum(self.low, floor), pixels=np.maximum(self.pixels, floor))

    def scaled(self, factors: np.ndarray) -> "Activity":
        return Activity(*(values * factors for values in (self.low, self.high, self.mean, self.pixels)))


def observe(
    model: FlatModel, photos: Sequence[np.ndarray], tensors: list[int] | None = None
) -> dict[int, Activity]:
    """Runs `model` on `photos`, each [H, W, 3] at its input size. Watches `tensors`, or all floats."""
    if tensors is None:
        results = [*model.graph.inputs, *(tensor for op in model.ops for tensor in op.outputs)]
        tensors = [tensor for tensor in results if model.dtype(tensor) == "float32"]
    tensors = list(dict.fromkeys(tensors))
    interpreter = start_interpreter(model.part(model.ops, model.graph.inputs, tensors))
    source, taps = interpreter.get_input_details()[0], interpreter.get_output_details()
    random = np.random.default_rng(0)
    seen: dict[int, list[tuple[np.ndarray, ...]]] = {tensor: [] for tensor in tensors}
    for photo in photos:
        interpreter.set_tensor(source["index"], photo[None].astype(source["dtype"]))
        interpreter.invoke()
        for tensor, tap in zip(tensors, taps, strict=True):
            rows = np.atleast_1d(interpreter.get_tensor(tap["index"]))
            rows = rows.reshape(-1, rows.shape[-1])
            count = min(len(rows), -(-SAMPLED_VALUES // (rows.shape[1] * len(photos))))
            sample = rows[random.choice(len(rows), count, replace=False)]
            seen[tensor].append((rows.min(0), rows.max(0), rows.mean(0), sample))
    activities = {}
    for tensor in tensors:
        lows, highs, means, samples = zip(*seen.pop(tensor), strict=True)
        if not np.isfinite(means).all():
            raise InputError(f"The model gives NaN or infinity at {model.name(tensor).split(';')[0]}.")
        activities[tensor] = Activity(
            np.min(lows, 0), np.max(highs, 0), np.mean(means, 0), np.concatenate(samples)
        )
    return activities


def int8_grid(low: float, high: float) -> Grid:
    """The scale and zero point that cover `low` to `high`, and hold zero exactly."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = max((high - low) / 255, 1e-8)
    return scale, round(-128 - low / scale)


def best_grid(activity: Activity) -> Grid:
    """The grid with the least squared error."""
    values = activity.pixels.ravel()
    low, high = float(activity.low.min()), float(activity.high.max())

    def error(low: float, high: float) -> float:
        clipped = values[(values < low) | (values > high)]
        rounding = np.count_nonzero(values) * int8_grid(low, high)[0] ** 2 / 12
        return rounding + float(np.square(clipped - clipped.clip(low, high)).sum())

    shares = 0.9 ** np.arange(12)
    high = min(high * shares, key=lambda candidate: error(low, candidate))
    low = min(low * shares, key=lambda candidate: error(candidate, high))
    return int8_grid(float(low), float(high))
