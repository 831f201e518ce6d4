"""Symbolic Graph Reasoning for Keras 3."""

import importlib
import os
from typing import TYPE_CHECKING, Any

import wrapt

from sgr_keras.errors import InputError

if TYPE_CHECKING:
    from sgr_keras import data, export, graph, inference, layers, metrics, models, preprocessing, training
    from sgr_keras.graph import KnowledgeGraph

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "KnowledgeGraph",
    "data",
    "export",
    "graph",
    "inference",
    "layers",
    "metrics",
    "models",
    "preprocessing",
    "training",
]


def __getattr__(name: str) -> Any:
    # Lazy, so that graphs, data checks and .tflite files never wait for TensorFlow.
    if name == "KnowledgeGraph":
        return importlib.import_module("sgr_keras.graph").KnowledgeGraph
    if name in __all__:
        return importlib.import_module(f"sgr_keras.{name}")
    raise AttributeError(f"module 'sgr_keras' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _import_after(module: str, follower: str) -> None:
    """Runs now if `module` is already imported, and otherwise as soon as all of it is."""
    wrapt.register_post_import_hook(lambda _: importlib.import_module(follower), module)


# Otherwise TensorFlow takes all of a GPU's memory at once.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

# Importing these registers their classes with Keras. The models wait for the layers, which may
# themselves be what is importing Keras.
_import_after("keras", "sgr_keras.layers")
_import_after("sgr_keras.layers", "sgr_keras.models")
