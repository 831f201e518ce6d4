"""Finds the float32 TFLite copy of a .keras file, which gives its answers without the wait for TensorFlow.

The copy is named after a digest of the model's bytes and of this package's version. So it can never be
taken for the copy of another model, and nothing has to remove it when the model changes.
"""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from sgr_keras import __version__
from sgr_keras.errors import InputError
from sgr_keras.inference.runners import TFLiteModel
from sgr_keras.parallel import core_count

FOLDER = ".quick-start"
_MOST_THREADS = 8  # LiteRT shares out one photo at a time, which leaves little for more threads to do.


def is_wanted() -> bool:
    """False if the user has turned copies off, or if TensorFlow may have a GPU, which a copy cannot use."""
    gpus_are_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    may_have_gpu = sys.platform == "linux" and shutil.which("nvidia-smi") and not gpus_are_hidden
    return os.environ.get("SGR_QUICK_START") != "0" and not may_have_gpu


def copy_path(model_file: Path) -> Path:
    """Where the copy of the model, as it is now, belongs."""
    with model_file.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(__version__.encode())
    return model_file.parent / FOLDER / f"{digest.hexdigest()[:32]}.tflite"


def open_copy(model_file: Path) -> TFLiteModel | None:
    """The model's copy, or None if it is unwanted, missing or damaged."""
    if not is_wanted() or not (model_file.parent / FOLDER).is_dir():
        return None
    try:
        return TFLiteModel(copy_path(model_file), threads=min(core_count(), _MOST_THREADS))
    except InputError:
        return None
