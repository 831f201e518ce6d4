"""What a phase trains and validates on: photos, or a frozen backbone's cached features."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from sgr_keras.data import Augmentation, Sample, resize_image
from sgr_keras.data.features import FeatureCache
from sgr_keras.data.pipeline import batches
from sgr_keras.inference import Scorer
from sgr_keras.training.logs import Log
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import Finetune, Frozen, Phase, Settings
from sgr_keras.training.strategy import Team

_PIXELS_IN_A_VALIDATION_BATCH = 1 << 19


class Feed:
    """Photos, for the whole model. Each worker validates its own share of the split."""

    from_features = False

    def __init__(
        self,
        model: Any,
        data: Prepared,
        samples: Sequence[Sample],
        settings: Settings,
        phase: Phase,
        team: Team,
    ) -> None:
        self.samples, self.phase, self.seed, self.team = samples, phase, settings.seed, team
        self.size = model.input_size
        self.validation = data.dataset.splits["val"][team.index :: team.count]
        self.validation_batch = max(1, _PIXELS_IN_A_VALIDATION_BATCH // math.prod(self.size))
        crop = phase.crop if isinstance(phase, Finetune) else None
        self.augment = Augmentation(crop, phase.scale, phase.flip, phase.colour)
        with team.strategy.scope():
            self.network = model.scores_model(from_features=self.from_features)
        self._forward: Any = None

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        order: dict[str, Any] = {"seed": self.seed, "start_step": start_step, "shard": shard}
        return batches(self.samples, self.size, self.phase.batch_size, augment=self.augment, **order)

    def validate(self, scorer: Scorer) -> Scorer:
        scores = (row for batch in self._validation_inputs() for row in self._scores(batch))
        for sample, row in zip(self.validation, scores, strict=True):
            scorer.update(row, sample.label())
        scorer.load_state({key: self.team.add_up(counts) for key, counts in scorer.state().items()})
        return scorer

    def _validation_inputs(self) -> Iterator[Any]:
        for start in range(0, len(self.validation), self.validation_batch):
            group = self.validation[start : start + self.validation_batch]
            yield np.stack([resize_image(sample.image(), self.size) for sample in group]).astype(np.float32)

    def _scores(self, batch: Any) -> np.ndarray:
        if self._forward is None:
            # One trace serves the last, smaller batch too.
            signature = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:])), batch)
            forward = tf.function(lambda x: self.network(x, training=False), autograph=False)
            self._forward = forward.get_concrete_function(signature)
        return self._forward(tf.nest.map_structure(tf.constant, batch)).numpy()


class FeatureFeed(Feed):
    """Cached features, for the head."""

    from_features = True

    def __init__(
        self,
        model: Any,
        data: Prepared,
        samples: Sequence[Sample],
        settings: Settings,
        phase: Frozen,
        team: Team,
        log: Log,
    ) -> None:
        super().__init__(model, data, samples, settings, phase, team)
        weights = hashlib.sha256()
        for weight in model.backbone.weights:
            weights.update(np.ascontiguousarray(weight.numpy()).data)
        outputs = tuple(feature.shape[-1] for feature in model.backbone.outputs)
        backbone = (weights.digest(), outputs, settings.output_stride, settings.precision)

        def cached(photos: Sequence[Sample], **options: Any) -> FeatureCache:
            key = (backbone, self.size, tuple(photos), tuple(options.items()))
            if key not in data.features:
                with log.bar("Computing features", len(photos) * options.get("views", 1)) as advance:
                    data.features[key] = FeatureCache(
                        model.backbone, photos, self.size, folder=data.cache, progress=advance, **options
                    )
            return data.features[key]

        self._training = cached(samples, views=phase.views, augment=self.augment)
        # Unrounded, so that validation gives what `sgr evaluate` gives from the photos.
        self._validation = cached(self.validation, dtype="float32") if self.validation else None

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        return self._training.batches(self.phase.batch_size, self.seed, start_step, shard)

    def _validation_inputs(self) -> Iterator[Any]:
        return self._validation.in_order(self.validation_batch) if self._validation else iter(())
