"""Runs exported models. Both runners map a batch of RGB photos in 0–255 to float32 logits."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.console import native_logs_hidden
from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.files import PathLike, read_text
from sgr_keras.inference.description import Description
from sgr_keras.parallel import core_count

if TYPE_CHECKING:
    from ai_edge_litert.interpreter import Interpreter

FORMAT_VERSION = 3  # Version 1 always stretched, and had no checksum. Version 3 may give int8 scores.
DESCRIPTION_FILE = "sgr.json"
EXTRAS_FOLDER = "assets.extra"  # TensorFlow leaves this folder of a SavedModel to other programs.
MAX_DESCRIPTION_BYTES = 256 << 20
CLASS_MAP_MARGIN = 30.0  # The logit given to the class in a class map: a probability of 1 in float32.


def start_interpreter(content: bytes, threads: int = 1) -> "Interpreter":
    from ai_edge_litert.interpreter import Interpreter

    with native_logs_hidden():
        interpreter = Interpreter(model_content=content, num_threads=threads)
        interpreter.allocate_tensors()
    return interpreter


def run_once(content: bytes, *inputs: np.ndarray) -> list[np.ndarray]:
    interpreter = start_interpreter(content)
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def read_tflite(path: PathLike) -> bytes:
    """Any TFLite file's content. Ours carry a checksum, since LiteRT would run damaged weights."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if content[4:8] != b"TFL3":
        raise InputError(f"{path} is not a TFLite file.")
    if packed := packed_description(content):
        export = _parse_description(packed, path)["export"]
        checked = memoryview(content)[: export.get("model_bytes")]
        if "model_crc32" in export and zlib.crc32(checked) != export["model_crc32"]:
            raise InputError(f"{path} is damaged, or was changed after its export. Copy or export it again.")
    return content


@contextmanager
def litert_errors(path: PathLike) -> Iterator[None]:
    """Turns what LiteRT raises on a file that it cannot load or run into a message."""
    try:
        yield
    except (ValueError, RuntimeError, MemoryError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"LiteRT cannot load or run {path}, which may be damaged: {cause}") from None


class TFLiteModel:
    """A `.tflite` file written by `sgr export`, run by LiteRT without TensorFlow.

    Call it on photos in 0–255, [B, H, W, 3], of its `input_size`. It gives logits, [B, h, w, C] or [B, C],
    whatever the file's own output is. A segmenter's logits may be coarser than the photo, so resize them
    bilinearly before you take the best class. `load_predictor` does all of that for photos of any size.

    Args:
        path: the file.
        threads: how many threads LiteRT may use. By default one for each core, up to four.

    Attributes:
        input_size: the height and width of the photos that it takes.
        description: what the file says about itself, such as its "class_names".

    Example:
        >>> model = sgr.export.TFLiteModel("model.tflite")
        >>> model(np.zeros((1, *model.input_size, 3))).shape[-1], model.description["class_names"]
        (3, ['sky', 'road', 'car'])
    """

    def __init__(self, path: PathLike, threads: int | None = None) -> None:
        threads = min(core_count(), 4) if threads is None else threads
        check_positive_int("threads", threads)
        content = read_tflite(path)
        if not (packed := packed_description(content)):
            raise InputError(
                f"{path} holds no class names: it is cut short or damaged, or `sgr export` did not write it."
            )
        self.description = _parse_description(packed, path)
        with litert_errors(path):
            self._interpreter = start_interpreter(content, threads)
            (self._input,) = self._interpreter.get_input_details()
            (self._output,) = self._interpreter.get_output_details()
            _, height, width, self._channels = self._input["shape"].tolist()
        self._path, self.input_size = path, (height, width)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        batch = np.asarray(batch)
        if batch.shape[1:] != (*self.input_size, self._channels):
            shape = ", ".join(map(str, (*self.input_size, self._channels)))
            raise InputError(f"This file takes photos of shape [B, {shape}]; got {batch.shape}.")
        if self._input["dtype"] == np.uint8 and batch.dtype != np.uint8:
            batch = np.rint(batch).clip(0, 255)
        outputs = []
        with litert_errors(self._path):
            for photo in batch:
                self._interpreter.set_tensor(self._input["index"], photo[None].astype(self._input["dtype"]))
                self._interpreter.invoke()
                outputs.append(self._interpreter.get_tensor(self._output["index"]))
        return self._as_logits(np.concatenate(outputs))

    def _as_logits(self, output: np.ndarray) -> np.ndarray:
        kind = self.description["export"].get("output")
        if kind == "classes":
            ids = np.arange(len(self.description["class_names"]))
            return (output[..., None] == ids) * np.float32(CLASS_MAP_MARGIN)
        if output.dtype == np.int8:
            scale, zero = self._output["quantization"]
            output = (output.astype(np.float32) - zero) * scale
        if kind == "probabilities":
            return np.log(np.maximum(output, np.finfo(np.float32).tiny))
        return output


class SavedModel:
    """A SavedModel written by `sgr export`. Call it on photos in 0–255, [B, H, W, 3], to get logits.

    Args:
        path: the SavedModel's folder.
        signature: "serve" for a segmenter's logits at the photos' size, or "serve_scores" for coarser ones.

    Attributes:
        input_size: the height and width of the photos if it takes no other, and otherwise None.
        description: what the model says about itself, such as its "class_names".

    Example:
        >>> _ = sgr.export.export_model("run", "served", format="savedmodel")
        >>> sgr.export.SavedModel("served")(np.zeros((1, 16, 24, 3))).shape
        (1, 16, 24, 3)
    """

    def __init__(self, path: PathLike, signature: str = "serve") -> None:
        described = Path(path) / EXTRAS_FOLDER / DESCRIPTION_FILE
        if not described.is_file():
            raise InputError(f"{path} is not a SavedModel from `sgr export`: it has no {DESCRIPTION_FILE}.")
        self.description = _parse_description(read_text(described), path)
        with native_logs_hidden():
            import tensorflow as tf
            from google.protobuf.message import DecodeError

            failures = (OSError, ValueError, LookupError, AttributeError, DecodeError, tf.errors.OpError)
            try:
                self._loaded = tf.saved_model.load(os.fspath(path))
                self._serve = getattr(self._loaded, signature)
            except failures as error:
                cause = str(error).strip().partition("\n")[0]
                raise InputError(f"TensorFlow cannot load {path}, which may be damaged: {cause}") from None
        self._shape = self._loaded.signatures[signature].inputs[0].shape
        _, height, width, _ = self._shape
        self.input_size = (height, width) if height and width else None

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        batch = np.asarray(batch, np.float32)
        if not self._shape.is_compatible_with(batch.shape):
            raise InputError(f"This model takes photos of shape {self._shape}; got {batch.shape}.")
        return self._serve(batch).numpy()


def packed_description(content: bytes) -> bytes | None:
    """TFLite's metadata convention appends files to the model as a zip archive. None if ours is not there."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(DESCRIPTION_FILE) as packed:
            return packed.read(MAX_DESCRIPTION_BYTES)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, EOFError, OSError):
        return None


def _parse_description(text: str | bytes, path: PathLike) -> dict[str, Json]:
    try:
        description = json.loads(text)
        newer = description["export"]["version"] > FORMAT_VERSION
        if not newer:
            Description.from_dict(description)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"The description inside {path} is damaged. Export the model again.") from None
    if newer:
        raise InputError(f"{path} was written by a newer sgr-keras. Upgrade to read it.")
    return description
