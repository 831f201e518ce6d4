"""The teacher: a model that is trained on the masks, and then infers the masks that are missing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import keras
import numpy as np

from sgr_keras import models
from sgr_keras.data import Sample
from sgr_keras.errors import InputError
from sgr_keras.graph.names import NameIndex
from sgr_keras.inference import Predictor
from sgr_keras.lists import listed
from sgr_keras.models.pretrained import DownloadError
from sgr_keras.parallel import in_parallel
from sgr_keras.tasks.tags import Tagging
from sgr_keras.training import folder as files
from sgr_keras.training.feeds import Answered, Answers, FeatureAnswers
from sgr_keras.training.folder import RunFolder
from sgr_keras.training.inferring import Infer, InferredMasks
from sgr_keras.training.joining import tag_names
from sgr_keras.training.logs import Log
from sgr_keras.training.run import Run
from sgr_keras.training.settings import Settings

_UNHEARD_OF = -30.0  # the logit of a class that the teacher lacks


def inferred_samples(run: Run, rounds: int | None = None) -> list[Sample]:
    """The run's unmasked photos, each with the mask that its teacher infers.

    With two rounds, the teacher has learned from a first teacher's masks.
    """
    if not run.unmasked:
        return []
    lessons, team = run.lessons, run.team
    masks = InferredMasks(lessons, run.folder and run.folder / files.INFERRED, team, run.log)
    if masks.are_complete():
        return masks.collect(None)
    if "teacher" in run.settings.paths():
        return masks.collect(_with_tags(run, lambda samples: _answers_of_run(run, samples)))
    rounds = rounds or (2 if lessons.from_tags_alone else 1)
    teacher = _teacher(run, uses_unmasked=rounds > 1)
    try:
        model = _trained(teacher, rounds)
    except DownloadError as error:
        raise InputError(
            f"{error.problem} The teacher needs that download. With --teacher none, the model infers the "
            "missing masks for itself, less well."
        ) from None
    run.log.say("The teacher infers the missing masks.")

    def answers(samples: Sequence[Sample]) -> Iterator[Answered]:
        assert model is not None
        if teacher.settings.finetune.epochs:
            return Answers(model, lessons, team)(samples)
        return FeatureAnswers(model, lessons, team, run.log, "float16")(samples)

    return masks.collect(_with_tags(run, answers))


def _teacher(student: Run, uses_unmasked: bool) -> Run:
    asked, backbone, start = student.asked, student.backbone, student.start
    if asked.teacher != "none":
        shared = asked.model_dump(
            include={"variant", "seed", "precision", "checkpoint_seconds", "keep", "teacher"}
        )
        frozen = asked.teaching.model_dump(exclude_unset=True)
        asked = Settings(
            **shared, backbone=asked.teacher, frozen=frozen, teaching=frozen, finetune={"enabled": False}
        )
        backbone, start = None, None
    elif backbone is not None:  # The student must start from the weights that it was given.
        with student.team.strategy.scope():
            weights, backbone = backbone.get_weights(), keras.models.clone_model(backbone, recursive=True)
            backbone.set_weights(weights)
    folder = student.folder and RunFolder(student.folder / files.TEACHER)
    log = Log(folder, student.log.quiet)
    return replace(
        student,
        asked=asked,
        backbone=backbone,
        start=start,
        folder=folder,
        log=log,
        uses_unmasked=uses_unmasked,
    )


def _trained(teacher: Run, rounds: int) -> models.SGRModel | None:
    """A teacher that was finished before the run was resumed is loaded, by the chief alone."""
    folder = teacher.folder
    if teacher.team.from_chief(
        lambda: b"yes" if folder and (folder.record() or {}).get("finished") else None
    ):
        return folder and models.load_model(folder / files.MODEL)
    with ExitStack() as until_the_end:
        teacher.open(until_the_end, overwrite=True)
        teacher.begin()
        inferred = inferred_samples(teacher, rounds - 1)
        source = "the masks and the inferred ones" if inferred else "the masks"
        teacher.log.say(f"The teacher, {teacher.settings.backbone}, learns from {source}.")
        return teacher.train(inferred).model


def _with_tags(run: Run, answers: Callable[[Sequence[Sample]], Iterator[Answered]]) -> Infer:
    lessons = run.lessons
    shown = lessons.mirrored(lessons.shown)
    tagging = Tagging(lessons.graph, lessons.class_names, tag_names(run.data), shown, kinship=run.graph)

    def infer(samples: Sequence[Sample]) -> Iterator[np.ndarray]:
        pairs = zip(answers(samples), samples, strict=True)
        return in_parallel(lambda pair: tagging.mask(*pair[0], pair[1].tags), pairs)

    return infer


def _answers_of_run(run: Run, samples: Sequence[Sample]) -> Iterator[Answered]:
    """The scores of a trained model, matched to the run's classes by name."""
    predictor, names = Predictor(run.settings.teacher), run.lessons.class_names
    if predictor.task is not run.data.task:
        raise InputError(f"The teacher {run.settings.teacher} is for {predictor.task.name}.")
    places = list(map(NameIndex(predictor.class_names).find, names))
    lacking = [name for name, place in zip(names, places, strict=True) if place is None]
    if lost := [name for name in lacking if run.lessons.shown[names.index(name)]]:
        raise InputError(
            f"The teacher {run.settings.teacher} lacks classes that the masks show: {listed(lost)}."
        )
    columns = [-1 if place is None else place for place in places]
    for tiles, maps in predictor.photo_maps(in_parallel(lambda sample: sample.image(), samples)):
        padded = (
            np.pad(s - s.max(-1, keepdims=True), [(0, 0), (0, 0), (0, 1)], constant_values=_UNHEARD_OF)
            for s in maps
        )
        yield tiles, [scores[..., columns] for scores in padded]
