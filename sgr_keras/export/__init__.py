"""TFLite files and SavedModels: writing them, and checking them against Keras."""

from typing import TYPE_CHECKING

from sgr_keras import lazy
from sgr_keras.inference.runners import SavedModel, TFLiteModel

if TYPE_CHECKING:
    from sgr_keras.export.any_format import export_model
    from sgr_keras.export.benchmarking import benchmark
    from sgr_keras.export.check import ExportRefused
    from sgr_keras.export.gpu import gpu_problems
    from sgr_keras.export.report import ExportReport
    from sgr_keras.export.savedmodel import export_savedmodel
    from sgr_keras.export.tflite import export_tflite

__all__ = [
    "ExportRefused",
    "ExportReport",
    "SavedModel",
    "TFLiteModel",
    "benchmark",
    "export_model",
    "export_savedmodel",
    "export_tflite",
    "gpu_problems",
]
__getattr__ = lazy.exports(
    __name__,
    {
        "ExportRefused": "check",
        "ExportReport": "report",
        "benchmark": "benchmarking",
        "export_model": "any_format",
        "export_savedmodel": "savedmodel",
        "export_tflite": "tflite",
        "gpu_problems": "gpu",
    },
)
