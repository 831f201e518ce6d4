"""What an export returns."""

from dataclasses import dataclass, field
from pathlib import Path

from sgr_keras.export.check import Check
from sgr_keras.preprocessing import Size


@dataclass(frozen=True)
class ExportReport:
    """What was written, and how it compares with the Keras model.

    Args:
        path: the file or folder.
        size_bytes: its size.
        input_size: the (height, width) of the inputs that it was checked on.
        check: its answers beside those of Keras.
        notes: what a program that runs it must know, such as how to cut photos into tiles.
        gpu_problems: for a TFLite file, the ops that the GPU delegate would leave to the CPU.
        min_runtime: for a TFLite file, the oldest TensorFlow Lite that has all its ops.

    Example:
        >>> report = sgr.export.export_model("run", "new.tflite")
        >>> report.size_bytes == report.path.stat().st_size
        True
    """

    path: Path
    size_bytes: int
    input_size: Size
    check: Check
    notes: list[str] = field(default_factory=list)
    gpu_problems: list[str] = field(default_factory=list)
    min_runtime: str | None = None
