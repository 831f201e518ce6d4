"""From settings to a model."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from sgr_keras import models
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.graph.names import NameIndex
from sgr_keras.inference import Predictor, locate_model
from sgr_keras.lists import listed
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.tasks import Task
from sgr_keras.training.folder import SETTINGS
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.settings import Settings

_BUILDERS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "segmentation": (models.build_segmenter, ("decoder", "output_stride")),
    "classification": (models.build_classifier, ("sgr_layers",)),
}
_MATCHING_WEIGHT = 4.0
_TASK_OPTIONS = ("decoder", "output_stride", "sgr_layers")
_SHARED_OPTIONS = ("backbone", "variant", "width", "node_dim", "strength")


def build_model(
    settings: Settings,
    task: Task,
    graph: KnowledgeGraph,
    preprocessing: Preprocessing,
    backbone: keras.Model | None = None,
) -> Any:
    builder, own_options = _BUILDERS[task.name]
    options = settings.model_dump(include={*_TASK_OPTIONS, *_SHARED_OPTIONS}, exclude_none=True)
    if foreign := [key for key in _TASK_OPTIONS if key in options and key not in own_options]:
        raise InputError(f"`{foreign[0]}` does not apply here, because the data is for {task.name}.")
    options["backbone"] = options["backbone"] if backbone is None else backbone
    if settings.version < 3 and settings.variant != "none":
        options = {"strength": 1.0, "local_context": False} | options
    weights = None if settings.weights == "none" or settings.init else settings.weights
    keras.utils.set_random_seed(settings.seed)
    usual = keras.config.dtype_policy()
    keras.config.set_dtype_policy(settings.precision or "float32")
    try:
        return builder(graph, weights=weights, preprocessing=preprocessing, **options)
    finally:
        keras.config.set_dtype_policy(usual)


def load_start(settings: Settings, task: Task) -> tuple[Any, Settings]:
    """The model that `init` names, and the settings with its architecture wherever they name none."""
    assert settings.init
    path = locate_model(settings.init)
    if path.suffix.lower() != ".keras":
        raise InputError(f"`init` must be a run folder or a .keras file; got {path}.")
    if path.with_name(SETTINGS).is_file():
        earlier = Settings.load(path.with_name(SETTINGS))
        inherited = earlier.model_dump(
            include={*_SHARED_OPTIONS, *_BUILDERS[task.name][1]}, exclude_none=True
        )
        settings = Settings(**inherited).updated(settings.given())
    start = models.load_model(path)
    if not isinstance(start, models.SGRModel):
        raise InputError(f"`init` must be a model from `sgr train` or from our builders; {path} is not.")
    return start, settings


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
