"""From settings to a model."""

from collections.abc import Callable

import keras

from sgr_keras import models
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.inference import locate_model
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.tasks import Task
from sgr_keras.training.folder import SETTINGS
from sgr_keras.training.settings import Settings

_BUILDERS: dict[str, tuple[Callable[..., models.SGRModel], tuple[str, ...]]] = {
    "segmentation": (models.build_segmenter, ("decoder", "output_stride")),
    "classification": (models.build_classifier, ("sgr_layers",)),
}
_TASK_OPTIONS = ("decoder", "output_stride", "sgr_layers")
_SHARED_OPTIONS = ("backbone", "variant", "width", "node_dim", "strength")


def build_model(
    settings: Settings,
    task: Task,
    graph: KnowledgeGraph,
    preprocessing: Preprocessing,
    backbone: keras.Model | None = None,
) -> models.SGRModel:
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


def load_start(settings: Settings, task: Task) -> tuple[models.SGRModel, Settings]:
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
