"""What a phase trains and validates on: photos, or a frozen backbone's cached features."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from sgr_keras.data import Augmentation, Sample
from sgr_keras.data.feature_store import FeatureStore, Job, photo_digest
from sgr_keras.data.features import FeatureCache
from sgr_keras.data.loading import Decoded
from sgr_keras.data.pipeline import decoded_batches
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Tile
from sgr_keras.preprocessing.scores import regrouped
from sgr_keras.tasks.scorer import SetScorers
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log
from sgr_keras.training.settings import Frozen, Phase
from sgr_keras.training.strategy import Team

_PIXELS_IN_A_BATCH = 1 << 19
Answered = tuple[list[Tile], list[np.ndarray]]  # a photo's tiles, and a map of scores for each


class Answers:
    """Runs a model on whole photos, as `sgr evaluate` would."""

    from_features = False

    def __init__(self, model: Any, lessons: Lessons, team: Team) -> None:
        self.model, self.lessons, self.team, self.task = model, lessons, team, lessons.data.task
        self.batch_size = max(1, _PIXELS_IN_A_BATCH // math.prod(model.input_size))
        with team.strategy.scope():
            self.network = model.scores_model(from_features=self.from_features)
        self._forward: Any = None

    def __call__(self, samples: Sequence[Sample]) -> Iterator[Answered]:
        tiles = [self._tiles(sample) for sample in samples]
        maps = (
            row for batch in self._inputs(samples, tiles) for row in self.task.as_map(self._scores(batch))
        )
        return ((own, list(itertools.islice(maps, len(own)))) for own in tiles)

    def score(self, scorers: SetScorers, split: str) -> SetScorers:
        """Each worker scores its own share of each set, and all get the sums."""
        team = self.team
        for name, scorer in scorers.by_name.items():
            terms = self.lessons.terms[name]
            samples = self.lessons.scored(name, split)[team.index :: team.count]
            labels = in_parallel(lambda sample: sample.label(), samples)
            for (tiles, maps), label in zip(self(samples), labels, strict=True):
                own = (regrouped(scores, terms.of_class) for scores in maps)
                scorer.update_tiles(tiles, own, np.asarray(terms.of_label[label]))
        scorers.load_state({key: team.add_up(counts) for key, counts in scorers.state().items()})
        return scorers

    def _tiles(self, sample: Sample) -> list[Tile]:
        return self.task.tiles(self.model.preprocessing, self.lessons.size_of[sample])

    def _inputs(self, samples: Sequence[Sample], tiles: Sequence[list[Tile]]) -> Iterable[Any]:
        def cut(index: int) -> list[np.ndarray]:
            photo = samples[index].image()
            return [tile.pixels(photo) for tile in tiles[index]]

        inputs = itertools.chain.from_iterable(in_parallel(cut, range(len(samples))))
        while batch := list(itertools.islice(inputs, self.batch_size)):
            yield np.stack(batch).astype(np.float32)

    def _scores(self, batch: Any) -> np.ndarray:
        if self._forward is None:
            # One trace serves the last, smaller batch too.
            signature = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:])), batch)
            forward = tf.function(lambda x: self.network(x, training=False), autograph=False)
            self._forward = forward.get_concrete_function(signature)
        return self._forward(tf.nest.map_structure(tf.constant, batch)).numpy()


class FeatureAnswers(Answers):
    """The same from cached features, so that asking again costs only the head."""

    from_features = True

    def __init__(self, model: Any, lessons: Lessons, team: Team, log: Log, dtype: str) -> None:
        super().__init__(model, lessons, team)
        data, self._log = lessons.data, log
        self._store = FeatureStore(model.backbone, model.preprocessing, dtype, data.cache, data.shelf)
        self._keys: dict[Sample, list[str]] = {}

    def _inputs(self, samples: Sequence[Sample], tiles: Sequence[list[Tile]]) -> Iterable[Any]:
        new = [(sample, own) for sample, own in zip(samples, tiles, strict=True) if sample not in self._keys]
        jobs = list(in_parallel(lambda item: Job(item[0], photo_digest(item[0]), item[1]), new))
        with self._log.bar("Computing features", sum(len(job.views) for job in jobs)) as advance:
            self._store.fill(jobs, advance)
        self._keys |= {job.sample: job.keys() for job in jobs}
        return self._store.in_order(
            [key for sample in samples for key in self._keys[sample]], self.batch_size
        )


class Feed:
    """Photos, for the whole model."""

    def __init__(self, answers: Answers, samples: Sequence[Sample], phase: Phase, seed: int) -> None:
        self.answers, self.network, self.lessons = answers, answers.network, answers.lessons
        self.phase, self.seed, swaps = phase, seed, answers.lessons.swaps
        flip = phase.flip and swaps is not None
        self.augment = Augmentation(getattr(phase, "crop", None), phase.scale, flip, phase.colour, swaps)
        self._decoded = Decoded(samples, answers.model.preprocessing)

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        return decoded_batches(
            self._decoded, self.phase.batch_size, self.augment, self.seed, start_step, shard
        )

    def validate(self, scorers: SetScorers) -> SetScorers:
        return self.answers.score(scorers, "val")


class FeatureFeed(Feed):
    """Cached features, for the head."""

    def __init__(
        self, answers: Answers, samples: Sequence[Sample], phase: Frozen, seed: int, log: Log
    ) -> None:
        super().__init__(answers, samples, phase, seed)
        model, data = answers.model, self.lessons.data
        with log.bar("Computing features", len(samples) * phase.views) as advance:
            self._features = FeatureCache(
                model.backbone,
                samples,
                model.preprocessing,
                views=phase.views,
                augment=self.augment,
                folder=data.cache,
                shelf=data.shelf,
                size_of=self.lessons.size_of.__getitem__,
                progress=advance,
            )

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        return self._features.batches(self.phase.batch_size, self.seed, start_step, shard)
