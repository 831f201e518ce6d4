"""What the `teacher` setting names, and whether it can serve this run. teaching.py sets it to work."""

import keras
import numpy as np

from sgr_keras import models
from sgr_keras.errors import InputError
from sgr_keras.graph.names import NameIndex
from sgr_keras.inference import Predictor, locate_model
from sgr_keras.lists import listed
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.tasks import Task
from sgr_keras.training.building import build_model
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.settings import Settings

_MATCHING_WEIGHT = 4.0


def matching_weight(settings: Settings, task: Task, by_default: bool) -> float:
    """How much the teacher's features count in fine-tuning, given settings with their defaults filled in."""
    obstacles = {
        "a segmenter": not task.has_masks,
        "a fine-tuning phase": not settings.finetune.epochs,
        "whole photos, not tiles": settings.window is not None,
        "a teacher that is a backbone, a run or a .keras file": not _has_features(settings),
    }
    missing = [what for what, is_missing in obstacles.items() if is_missing]
    weight = settings.finetune.match_teacher
    if weight is None:
        return _MATCHING_WEIGHT if by_default and not missing and settings.version >= 3 else 0.0
    if weight and missing:
        raise InputError(f"`finetune.match_teacher` needs {' and '.join(missing)}.")
    return weight


def _has_features(settings: Settings) -> bool:
    if "teacher" in settings.paths():
        return locate_model(settings.teacher).suffix.lower() == ".keras"
    return settings.teacher != "none"


def teachers_backbone(
    settings: Settings, lessons: Lessons, preprocessing: Preprocessing
) -> keras.Model | None:
    if "teacher" not in settings.paths():
        # Built as for inferring masks, so that the features from then are found again.
        own = Settings(backbone=settings.teacher, variant="none", precision=settings.precision)
        return build_model(own, lessons.data.task, lessons.graph, preprocessing).backbone
    teacher = models.load_model(locate_model(settings.teacher))
    return next((layer for layer in teacher.layers if layer.name == "backbone"), None)


def check_teacher(settings: Settings, lessons: Lessons) -> None:
    """Fetches the teacher's weights, or checks that a trained model can stand in for one."""
    if "teacher" in settings.paths():
        predictor = Predictor(settings.teacher)
        if predictor.task is not lessons.data.task:
            raise InputError(f"The teacher {settings.teacher} is for {predictor.task.name}.")
        known = NameIndex(predictor.class_names)
        shown = np.compress(lessons.shown, lessons.class_names).tolist()
        if lost := [name for name in shown if known.find(name) is None]:
            raise InputError(
                f"The teacher {settings.teacher} lacks classes that the masks show: {listed(lost)}."
            )
    elif settings.teacher != "none":
        weights = models.BACKBONES[settings.teacher].weights
        if weights is None:
            raise InputError(f"{settings.teacher} has no pretrained weights, so it cannot be the teacher.")
        weights.download(
            "The teacher needs that download. With --teacher none, the model learns without it, less well."
        )
