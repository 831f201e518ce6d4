"""Writes a SavedModel that needs only TensorFlow, once it has matched Keras."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from sgr_keras.errors import InputError
from sgr_keras.export.check import Sample, compare
from sgr_keras.export.convert import Size, check_exportable, converter_logs_hidden, in_float32, infer
from sgr_keras.export.metadata import LABELS_FILE, companion_files
from sgr_keras.export.report import ExportReport, exported_description, settle_size
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.inference.runners import DESCRIPTION_FILE, EXTRAS_FOLDER, SavedModel
from sgr_keras.models import SGRModel

UNSIZED_CHECK = (224, 224)  # For a model that names no size.
_DESCRIBED = f"{EXTRAS_FOLDER}/{DESCRIPTION_FILE}"
_OUR_FILES = {
    _DESCRIBED,
    f"{EXTRAS_FOLDER}/{LABELS_FILE}",
    "fingerprint.pb",
    "saved_model.pb",
    "variables/variables.data-00000-of-00001",
    "variables/variables.index",
}


def export_savedmodel(
    model: keras.Model,
    path: PathLike,
    *,
    size: Size | None = None,
    samples: Iterable[Sample] | None = None,
    max_drop: float | None = None,
    class_names: Sequence[str] | None = None,
) -> ExportReport:
    """Exports `model` to the folder `path`. The arguments are as in `export_tflite`. The signatures are:

    `serve` and `serving_default`: float32 photos [B, H, W, 3], at any size that the model takes, to logits.
    `serve_scores`: the same, but a built segmenter's logits stay at its decoder's resolution.
    `serve_encoded`: [B] JPEG, PNG, BMP or GIF files as bytes, resized to `size`, to `scores` and `classes`.
    """
    check_exportable(model)
    _check_destination(Path(path))
    size = settle_size(model, size)
    description = exported_description(model, size, class_names, "none", "scores")
    with atomic_path(path) as draft:
        with in_float32(model), converter_logs_hidden():
            _archive(model, size).write_out(str(draft), verbose=False)
        (draft / EXTRAS_FOLDER).mkdir()
        for name, text in companion_files(description).items():
            (draft / EXTRAS_FOLDER / name).write_text(text, encoding="utf-8")
        check = compare(model, SavedModel(draft), size or UNSIZED_CHECK, samples, description)
        check.enforce("none", max_drop)
    size_bytes = sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file())
    return ExportReport(Path(path), size_bytes, size or UNSIZED_CHECK, check)


def _archive(model: keras.Model, size: Size | None) -> Any:
    photos = tf.TensorSpec((None, *model.inputs[0].shape[1:]), tf.float32, "photo")
    network = model.scores_model() if isinstance(model, SGRModel) else model
    serve_scores = tf.function(lambda photo: infer(network, photo), input_signature=[photos], autograph=False)

    @tf.function(input_signature=[photos], autograph=False)
    def serve(photo: Any) -> Any:
        scores = serve_scores(photo)
        if network is model or len(scores.shape) == 2:
            return scores
        return tf.image.resize(scores, tf.shape(photo)[1:3])

    def decode(file: Any) -> Any:
        photo = tf.cast(tf.io.decode_image(file, channels=3, expand_animations=False), tf.float32)
        photo.set_shape((None, None, 3))
        return tf.image.resize(photo, size, antialias=True) if size else photo

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.string, "files")], autograph=False)
    def serve_encoded(files: Any) -> dict[str, Any]:
        scores = serve(tf.map_fn(decode, files, fn_output_signature=tf.float32))
        return {"scores": scores, "classes": tf.argmax(scores, -1, tf.int32)}

    archive = keras.export.ExportArchive()
    archive.track(model)
    for name, function in (
        ("serve", serve),
        ("serve_scores", serve_scores),
        ("serve_encoded", serve_encoded),
    ):
        function.get_concrete_function()
        archive.add_endpoint(name, function)
    return archive


def _check_destination(path: Path) -> None:
    """Only an earlier export, with nothing added to it, is replaced."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / _DESCRIBED).is_file():
        raise InputError(f"{path} exists, and `sgr export` did not write it. Choose another name.")
    for file in path.rglob("*"):
        name = file.relative_to(path).as_posix()
        if name not in _OUR_FILES and (file.is_symlink() or not file.is_dir()):
            raise InputError(
                f"{path} holds more than an earlier export, such as {name}. Move it, or choose another name."
            )
