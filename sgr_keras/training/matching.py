"""Training a segmenter's features to hold what a teacher's do."""

from types import SimpleNamespace

import keras
from keras import ops

from sgr_keras.aliases import Tensor
from sgr_keras.models import SGRModel
from sgr_keras.models.blocks import resize
from sgr_keras.replicas import replica_count, replica_mean

_RIDGE = 0.05  # times the features' mean square


def unexplained(features: Tensor, hints: Tensor) -> Tensor:
    """The mean square of what the best linear map from `features` misses of `hints`, over the global batch.

    The map is solved for in each step, so the student needs no weights for it. The last channel of `hints`
    says how much of each position shows the photo.
    """
    hints = resize(ops.cast(hints, "float32"), ops.shape(features)[1:3])
    hints = ops.reshape(hints, (-1, hints.shape[-1]))
    wanted, shown = hints[:, :-1], hints[:, -1:]
    x = ops.reshape(ops.cast(features, "float32"), (-1, features.shape[-1]))
    x = ops.concatenate([x * shown, shown], axis=1)
    fixed = ops.stop_gradient(x)  # At the best map, the map's own gradient is next to nothing.
    gram, products = (replica_mean(ops.matmul(ops.transpose(fixed), other)) for other in (fixed, wanted))
    ridge = _RIDGE * ops.mean(ops.diagonal(gram)) + keras.config.epsilon()
    best = ops.solve(gram + ridge * ops.eye(x.shape[-1]), products)
    errors = ops.sum(ops.square(ops.matmul(x, best) - wanted))
    return ops.divide_no_nan(errors, replica_mean(ops.sum(shown)) * wanted.shape[-1])


class Matching(SGRModel):
    """Shares a built segmenter's weights, and gives its scores and its features. `y` is (labels, hints)."""

    weight: float

    @classmethod
    def of(cls, model: SGRModel, weight: float) -> "Matching":
        head = keras.Model(model.head.inputs, [model.head.outputs[0], _matched_features(model.head)])
        photo = keras.Input(model.inputs[0].shape[1:], name="photo")
        outputs = tuple(head(keras.tree.flatten(model.backbone(photo))))
        matching = cls(photo, outputs, name="matching", graph=model.graph, **model.facts())
        matching.weight = weight
        return matching

    @property
    def metrics(self) -> list[keras.Metric]:
        return [*super().metrics, *([self._logged.mean] if self.compiled else ())]

    def compile(
        self, optimizer: keras.Optimizer | str = "adamw", loss: object = None, **kwargs: object
    ) -> None:
        # In a namespace, because Keras lets no state be added to a built model.
        self._logged = SimpleNamespace(mean=keras.metrics.Mean(name="teacher_loss"))
        super().compile(optimizer, (loss, None), **kwargs)

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        missed = self.weight * unexplained(y_pred[1], y[1])
        self._logged.mean.update_state(missed)
        return super().compute_loss(x, y, y_pred, sample_weight, training) + missed / replica_count()


def _matched_features(head: keras.Model) -> keras.KerasTensor:
    """Those that go into SGR, or that would if the model had it."""
    layers = {layer.name: layer for layer in head.layers}
    if "context_1" in layers:
        return layers["context_1"].output
    return layers.get("sgr_1", layers["logits"]).input
