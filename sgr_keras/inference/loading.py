"""Opens a model in any of its formats as one kind of thing: a function from photos to logits."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike

_KINDS = "a run folder, a .keras file, a .tflite file or a SavedModel"


class Runner(NamedTuple):
    logits: Callable[[np.ndarray], np.ndarray]
    description: Mapping[str, Any]
    only_size: tuple[int, int] | None = None  # Set if the model takes no other.


def locate_model(path: PathLike) -> Path:
    """The .keras file, .tflite file or SavedModel folder that `path` stands for."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"There is no model at {path}. Give {_KINDS}.")
    if (path / "model.keras").is_file():
        return path / "model.keras"
    if (path / "saved_model.pb").is_file() or (
        path.is_file() and path.suffix.lower() in (".keras", ".tflite")
    ):
        return path
    if (path / "run.json").is_file():
        stopped = path / "interrupted.keras"
        other = f", or give {stopped}" if stopped.is_file() else ""
        raise InputError(
            f"The run in {path} has no model yet. Repeat its `sgr train` command to finish{other}."
        )
    raise InputError(f"{path} is not {_KINDS}.")


def open_runner(model: Any) -> Runner:
    """`model` is a path, a Keras model, or a `TFLiteModel` or `SavedModel`."""
    if isinstance(model, str | os.PathLike):
        model = _load(locate_model(model))
    if hasattr(model, "predict_on_batch"):
        return _keras_runner(model)
    if not hasattr(model, "description"):
        raise InputError(
            f"`model` must be a Keras model or the path of {_KINDS}; got {type(model).__name__}."
        )
    return Runner(model, model.description, getattr(model, "input_size", None))


def _load(path: Path) -> Any:
    if path.is_dir() or path.suffix.lower() == ".tflite":
        from sgr_keras.inference import runners

        return runners.SavedModel(path, "serve_scores") if path.is_dir() else runners.TFLiteModel(path)
    with native_logs_hidden():
        from sgr_keras.models import load_model

        return load_model(path)


def _keras_runner(model: Any) -> Runner:
    from sgr_keras.models.description import describe, logits_model

    description, size = describe(model), tuple(model.input_shape[1:3])
    return Runner(logits_model(model).predict_on_batch, description, size if all(size) else None)
