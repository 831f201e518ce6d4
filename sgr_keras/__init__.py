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


def _register_with_keras(_keras: object) -> None:
    importlib.import_module("sgr_keras.layers")
    importlib.import_module("sgr_keras.models")


# Otherwise TensorFlow takes all of a GPU's memory at once.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

# Runs now if Keras is already imported, and otherwise as soon as it is.
wrapt.register_post_import_hook(_register_with_keras, "keras")
