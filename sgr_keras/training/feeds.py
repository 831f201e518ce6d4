"""What a phase trains and validates on: photos, or a frozen backbone's cached features."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.aliases import Tensor
from sgr_keras.data import Augmentation, Sample
from sgr_keras.data.feature_store import FeatureStore, FeatureType, Job, photo_digest
from sgr_keras.data.features import FeatureCache
from sgr_keras.data.loading import Decoded
from sgr_keras.data.pipeline import decoded_batches
from sgr_keras.models import SGRModel
from sgr_keras.parallel import in_parallel
from sgr_keras.preprocessing import Size, Tile
from sgr_keras.preprocessing.scores import regrouped
from sgr_keras.tasks.scorer import SetScorers
from sgr_keras.training.hints import Hints
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log
from sgr_keras.training.matching import Matching
from sgr_keras.training.settings import Finetune, Frozen, Phase
from sgr_keras.training.strategy import Team

_PIXELS_IN_A_BATCH = 1 << 19
Answered = tuple[list[Tile], list[np.ndarray]]  # a photo's tiles, and a map of scores for each


class Answers:
    """Runs a model on whole photos, as `sgr evaluate` would."""

    from_features = False

    def __init__(self, model: SGRModel, lessons: Lessons, team: Team) -> None:
        self.model, self.lessons, self.team, self.task = model, lessons, team, lessons.data.task
        assert model.input_size
        self.batch_size = max(1, _PIXELS_IN_A_BATCH // math.prod(model.input_size))
        with team.strategy.scope():
            self.network = model.scores_model(from_features=self.from_features)
        self._forward: Callable[[Tensor], Tensor] | None = None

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

    def _inputs(self, samples: Sequence[Sample], tiles: Sequence[list[Tile]]) -> Iterable[Tensor]:
        def cut(index: int) -> list[np.ndarray]:
            photo = samples[index].image()
            return [tile.pixels(photo) for tile in tiles[index]]

        inputs = itertools.chain.from_iterable(in_parallel(cut, range(len(samples))))
        while batch := list(itertools.islice(inputs, self.batch_size)):
            yield np.stack(batch).astype(np.float32)

    def _scores(self, batch: Tensor) -> np.ndarray:
        if self._forward is None:
            # One trace serves the last, smaller batch too.
            signature = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:])), batch)
            forward = tf.function(lambda x: self.network(x, training=False), autograph=False)
            self._forward = forward.get_concrete_function(signature)
        return self._forward(tf.nest.map_structure(tf.constant, batch)).numpy()


class FeatureAnswers(Answers):
    """The same from cached features, so that asking again costs only the head."""

    from_features = True

    def __init__(self, model: SGRModel, lessons: Lessons, team: Team, log: Log, dtype: FeatureType) -> None:
        super().__init__(model, lessons, team)
        data, self._log = lessons.data, log
        self._store = FeatureStore(model.backbone, model.preprocessing, dtype, data.cache, data.shelf)
        self._keys: dict[Sample, list[str]] = {}

    def _inputs(self, samples: Sequence[Sample], tiles: Sequence[list[Tile]]) -> Iterable[Tensor]:
        new = [(sample, own) for sample, own in zip(samples, tiles, strict=True) if sample not in self._keys]
        jobs = list(in_parallel(lambda item: Job(item[0], photo_digest(item[0]), item[1]), new))
        with self._log.bar("Computing features", sum(len(job.views) for job in jobs)) as advance:
            self._store.fill(jobs, advance)
        self._keys |= {job.sample: job.keys() for job in jobs}
        return self._store.in_order(
            [key for sample in samples for key in self._keys[sample]], self.batch_size
        )


class Feed(Protocol):
    network: keras.Model  # What is trained on the batches.
    answers: Answers

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset: ...


class PhotoFeed:
    """Photos, for the whole model. With `hints`, the model also learns to match a teacher's features."""

    def __init__(
        self, answers: Answers, samples: Sequence[Sample], phase: Finetune, seed: int, hints: Hints | None
    ) -> None:
        self.answers, self.phase, self.seed, self.hints = answers, phase, seed, hints
        self.network: keras.Model = answers.network
        if hints and phase.match_teacher:
            with answers.team.strategy.scope():
                self.network = Matching.of(answers.model, phase.match_teacher)
        self._augment = _augmentation(phase, phase.crop, answers.lessons)
        self._decoded = Decoded(samples, answers.model.preprocessing)

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        return decoded_batches(
            self._decoded, self.phase.batch_size, self._augment, self.seed, start_step, shard, self.hints
        )


class FeatureFeed:
    """Cached features, for the head."""

    def __init__(
        self, answers: Answers, samples: Sequence[Sample], phase: Frozen, seed: int, log: Log
    ) -> None:
        self.answers, self.phase, self.seed = answers, phase, seed
        self.network: keras.Model = answers.network
        model, lessons = answers.model, answers.lessons
        with log.bar("Computing features", len(samples) * phase.views) as advance:
            self._features = FeatureCache(
                model.backbone,
                samples,
                model.preprocessing,
                views=phase.views,
                augment=_augmentation(phase, None, lessons),
                folder=lessons.data.cache,
                shelf=lessons.data.shelf,
                size_of=lessons.size_of.__getitem__,
                progress=advance,
            )

    def batches(self, start_step: int, shard: tuple[int, int]) -> tf.data.Dataset:
        return self._features.batches(self.phase.batch_size, self.seed, start_step, shard)


def _augmentation(phase: Phase, crop: Size | None, lessons: Lessons) -> Augmentation:
    flip = phase.flip and lessons.swaps is not None
    return Augmentation(crop, phase.scale, flip, phase.colour, lessons.swaps)
