"""Opens a model in any of its formats as one kind of thing: a function from photos to logits."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.inference import quick_start
from sgr_keras.inference.runners import SavedModel, TFLiteModel
from sgr_keras.preprocessing import Size

if TYPE_CHECKING:
    import keras

_KINDS = "a run folder, a .keras file, a .tflite file or a SavedModel"


class DescribedModel(Protocol):
    """Turns a batch of photos into logits, and says what they mean, as `TFLiteModel` and `SavedModel` do."""

    @property
    def description(self) -> Mapping[str, Json]: ...

    def __call__(self, batch: np.ndarray) -> np.ndarray: ...


type ModelSource = PathLike | keras.Model | DescribedModel


class Runner(NamedTuple):
    logits: Callable[[np.ndarray], np.ndarray]
    description: Mapping[str, Json]
    only_size: Size | None = None  # Set if the model takes no other.


def locate_model(path: PathLike) -> Path:
    """Finds the model that a path stands for, without opening it.

    Args:
        path: a run folder, a .keras file, a .tflite file or a SavedModel's folder.

    Returns:
        The .keras file, the .tflite file or the SavedModel's folder.

    Example:
        >>> sgr.inference.locate_model("run").as_posix()
        'run/model.keras'
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"There is no model at {path}. Give {_KINDS}.")
    if (path / "model.keras").is_file():
        return path / "model.keras"
    is_model_file = path.is_file() and path.suffix.lower() in (".keras", ".tflite")
    if is_model_file or (path / "saved_model.pb").is_file():
        return path
    if (path / "run.json").is_file():
        stopped = path / "interrupted.keras"
        other = f", or give {stopped}" if stopped.is_file() else ""
        raise InputError(
            f"The run in {path} has no model yet. Repeat its `sgr train` command to finish{other}."
        )
    raise InputError(f"{path} is not {_KINDS}.")


def open_runner(model: ModelSource, own_size_only: bool = False) -> Runner:
    """With `own_size_only`, every input will have the model's own size, so a run's quick copy will do."""
    if isinstance(model, str | os.PathLike):
        path = locate_model(model)
        copy = quick_start.open_copy(path) if own_size_only and path.suffix == ".keras" else None
        model = copy or _load(path)
    if hasattr(model, "predict_on_batch"):
        return _keras_runner(model)
    if not hasattr(model, "description"):
        raise InputError(
            f"`model` must be a Keras model or the path of {_KINDS}; got {type(model).__name__}."
        )
    return Runner(model, model.description, getattr(model, "input_size", None))


def _load(path: Path) -> "keras.Model | DescribedModel":
    if path.is_dir():
        return SavedModel(path, "serve_scores")
    if path.suffix.lower() == ".tflite":
        return TFLiteModel(path)
    with native_logs_hidden():
        from sgr_keras.models import load_model

        return load_model(path)


def _keras_runner(model: "keras.Model") -> Runner:
    from sgr_keras.models.description import describe, logits_model

    description, size = describe(model), tuple(model.input_shape[1:3])
    return Runner(logits_model(model).predict_on_batch, description, size if all(size) else None)
