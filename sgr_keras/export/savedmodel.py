"""Writes a SavedModel that needs only TensorFlow, once it has matched Keras."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import keras
import tensorflow as tf

from sgr_keras.data import Dataset
from sgr_keras.errors import InputError
from sgr_keras.export.check import EXACT_DEVICE
from sgr_keras.export.convert import converter_logs_hidden, in_float32, infer
from sgr_keras.export.encoded import can_serve_encoded, encoded_signature
from sgr_keras.export.job import Job
from sgr_keras.export.metadata import LABELS_FILE, companion_files
from sgr_keras.export.photos import Example
from sgr_keras.export.report import ExportReport
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.inference.runners import DESCRIPTION_FILE, EXTRAS_FOLDER, SavedModel
from sgr_keras.models import SGRModel
from sgr_keras.preprocessing import Size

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
    data: Dataset | PathLike | None = None,
    samples: Iterable[Example] | None = None,
    max_drop: float | None = None,
    class_names: Sequence[str] | None = None,
) -> ExportReport:
    """Writes a SavedModel. Raises `ExportRefused`, and writes nothing, if it does not match the model.

    Its signatures are:

    `serve` and `serving_default`: float32 photos [B, H, W, 3], at any size that the model takes, to logits.
    `serve_scores`: the same, but a built segmenter's logits stay at its decoder's resolution.
    `serve_encoded`: [B] JPEG, PNG, BMP or GIF files as bytes, to `scores` and `classes` at `size`.

    Args:
        model: a functional Keras model that takes photos in 0–255.
        path: the folder to write.
        size, data, samples, max_drop, class_names: as in `export_tflite`.

    Returns:
        The folder's size, and how it compares with the model.

    Example:
        >>> import keras
        >>> model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(2, 1)])
        >>> sgr.export.export_savedmodel(model, "saved").check.score_error < 0.001
        True
    """
    _check_destination(Path(path))
    job = Job(model, size, data, class_names)
    enlarges = isinstance(model, SGRModel) and model.scores_model() is not model
    with atomic_path(path) as draft:
        with in_float32(job.network), converter_logs_hidden():
            _archive(job, enlarges).write_out(str(draft), verbose=False)
        (draft / EXTRAS_FOLDER).mkdir()
        for name, text in companion_files(job.stored).items():
            (draft / EXTRAS_FOLDER / name).write_text(text, encoding="utf-8")
        with tf.device(EXACT_DEVICE):
            check = job.checked(SavedModel(draft, "serve_scores"), samples, max_drop)
    size_bytes = sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file())
    notes = job.notes()
    if not can_serve_encoded(job.described):
        notes.append("So there is no `serve_encoded`. Call `serve_scores`, as export/run_savedmodel.py does.")
    return ExportReport(Path(path), size_bytes, job.checked_size, check, notes)


def _archive(job: Job, enlarges: bool) -> keras.export.ExportArchive:
    """`enlarges` says that the model's own last step, left out of `job.network`, is a resize."""
    photos = tf.TensorSpec((None, *job.network.inputs[0].shape[1:]), tf.float32, "photo")

    @tf.function(input_signature=[photos], autograph=False)
    def serve_scores(photo: tf.Tensor) -> tf.Tensor:
        return infer(job.network, photo)

    @tf.function(input_signature=[photos], autograph=False)
    def serve(photo: tf.Tensor) -> tf.Tensor:
        scores = serve_scores(photo)
        return tf.image.resize(scores, tf.shape(photo)[1:3]) if enlarges and scores.ndim == 4 else scores

    signatures = {"serve": serve, "serve_scores": serve_scores}
    if can_serve_encoded(job.described):
        signatures["serve_encoded"] = encoded_signature(serve, job.described)
    archive = keras.export.ExportArchive()
    archive.track(job.network)
    for name, function in signatures.items():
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
