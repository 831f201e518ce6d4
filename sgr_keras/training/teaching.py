"""The teacher: a model that is trained on the masks, and then infers the masks that are missing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import keras
import numpy as np

from sgr_keras import models
from sgr_keras.data import Sample
from sgr_keras.graph.names import NameIndex
from sgr_keras.inference import Predictor
from sgr_keras.parallel import in_parallel
from sgr_keras.tasks.refining import refined
from sgr_keras.tasks.tags import Tagging
from sgr_keras.training import folder as files
from sgr_keras.training.feeds import Answered, Answers, FeatureAnswers
from sgr_keras.training.folder import RunFolder
from sgr_keras.training.inferring import Infer, InferredMasks
from sgr_keras.training.joining import tag_names
from sgr_keras.training.logs import Log
from sgr_keras.training.run import Run
from sgr_keras.training.settings import EPOCHS, Settings

_EPOCHS_ON_MASKS, _EPOCHS_ON_INFERRED = 6, 4
_ONLY_AT_THE_END = 1_000_000
_UNHEARD_OF = -30.0  # the logit of a class that the teacher lacks


def inferred_samples(run: Run, rounds: int | None = None) -> list[Sample]:
    """The run's unmasked and coarsely masked photos, each with the mask that its teacher infers.

    Where there are tags it takes two rounds: a first teacher's masks, which the tags correct, teach a second.
    """
    if not run.to_infer:
        return []
    lessons, team = run.lessons, run.team
    masks = InferredMasks(lessons, run.folder / files.INFERRED if run.folder else None, team, run.log)
    if masks.are_complete():
        return masks.collect(None)
    if "teacher" in run.settings.paths():
        return masks.collect(_with_labels(run, lambda samples: _answers_of_run(run, samples)))
    rounds = rounds or (2 if tag_names(run.data) else 1)
    teacher = _teacher(run, uses_unmasked=rounds > 1)
    model = _trained(teacher, rounds)
    run.log.say("The teacher infers the missing masks.")

    def answers(samples: Sequence[Sample]) -> Iterator[Answered]:
        assert model is not None
        if teacher.settings.finetune.epochs:
            return Answers(model, lessons, team)(samples)
        return FeatureAnswers(model, lessons, team, run.log, "float16")(samples)

    return masks.collect(_with_labels(run, answers))


def _teacher(student: Run, uses_unmasked: bool) -> Run:
    folder = student.folder and RunFolder(student.folder / files.TEACHER)
    in_place = partial(
        replace, student, folder=folder, log=Log(folder, student.log.quiet), uses_unmasked=uses_unmasked
    )
    settings = student.settings
    if settings.teacher == "none":
        return in_place(asked=settings, backbone=_copy_of_backbone(student))
    # Mirrored features of the photos to infer would double the slowest step of the whole run.
    frozen = {
        "validate_every": _ONLY_AT_THE_END,
        "views": 1 if uses_unmasked or student.lessons.coarse else 2,
    }
    own = settings.teaching.model_dump(exclude_defaults=True)
    asked = Settings(
        **settings.model_dump(
            include={"version", "variant", "seed", "precision", "checkpoint_seconds", "teacher"}
        ),
        backbone=settings.teacher,
        frozen=frozen | own,
        teaching=own,
        finetune={"enabled": False},
    )
    epochs = EPOCHS | {"frozen": _EPOCHS_ON_INFERRED if uses_unmasked else _EPOCHS_ON_MASKS}
    return in_place(asked=asked, backbone=None, start=None, usual_epochs=epochs)


def _copy_of_backbone(student: Run) -> keras.Model | None:
    """The student must start from the weights that it was given, whatever its teacher does to them."""
    if student.backbone is None:
        return None
    with student.team.strategy.scope():
        copy = keras.models.clone_model(student.backbone, recursive=True)
        copy.set_weights(student.backbone.get_weights())
    return copy


def _trained(teacher: Run, rounds: int) -> models.SGRModel | None:
    """A teacher that was finished before the run was resumed is loaded, by the chief alone."""
    folder = teacher.folder
    if teacher.team.from_chief(lambda: b"yes" if folder and folder.is_finished() else None):
        return models.load_model(folder / files.MODEL) if folder else None
    with ExitStack() as until_the_end:
        teacher.open(until_the_end, overwrite=True)
        teacher.begin()
        inferred = inferred_samples(teacher, rounds - 1)
        source = "the masks and the inferred ones" if inferred else "the masks"
        teacher.log.say(f"The teacher, {teacher.settings.backbone}, learns from {source}.")
        return teacher.train(inferred).model


def _with_labels(run: Run, answers: Callable[[Sequence[Sample]], Iterator[Answered]]) -> Infer:
    lessons = run.lessons
    shown = lessons.mirrored(lessons.shown)
    tagging = Tagging(lessons.graph, lessons.class_names, tag_names(run.data), shown, kinship=run.graph)

    coarse, sets = set(lessons.coarse), lessons.label_sets

    def mask(answered: Answered, sample: Sample) -> np.ndarray:
        if sample in coarse:
            return refined(sample.label(), sets, *answered)
        return tagging.mask(*answered, sample.tags)

    def infer(samples: Sequence[Sample]) -> Iterator[np.ndarray]:
        return in_parallel(lambda pair: mask(*pair), zip(answers(samples), samples, strict=True))

    return infer


def _answers_of_run(run: Run, samples: Sequence[Sample]) -> Iterator[Answered]:
    """The scores of a trained model, matched to the run's classes by name."""
    predictor, names = Predictor(run.settings.teacher), run.lessons.class_names
    places = list(map(NameIndex(predictor.class_names).find, names))
    columns = [-1 if place is None else place for place in places]
    for tiles, maps in predictor.photo_maps(in_parallel(lambda sample: sample.image(), samples)):
        padded = (
            np.pad(s - s.max(-1, keepdims=True), [(0, 0), (0, 0), (0, 1)], constant_values=_UNHEARD_OF)
            for s in maps
        )
        yield tiles, [scores[..., columns] for scores in padded]
