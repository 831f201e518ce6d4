"""Puts labels and TFLite metadata into a file, so that MediaPipe's vision tasks run it as it is.

No metadata writer installs beside current TensorFlow, so the few tables are built here. Their slots are
the field numbers of `metadata_schema.fbs` and `image_segmenter_metadata_schema.fbs`.
"""

import io
import json
import zipfile
from typing import Any

import flatbuffers
import numpy as np

from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.inference.runners import DESCRIPTION_FILE

LABELS_FILE = "labels.txt"
_FEATURE, _IMAGE = 1, 2  # ContentProperties
_RGB, _GRAYSCALE = 1, 2  # ColorSpaceType
_AXIS_LABELS, _VALUE_LABELS = 2, 3  # AssociatedFileType
_NORMALIZATION = 1  # ProcessUnitOptions
_NO_ACTIVATION, _SOFTMAX = 0, 2  # Activation

# A table maps slots to values: an int is an enum, a str a string, an array a vector of numbers, a dict a
# table and a list a vector of tables.
Table = dict[int, Any]


def companion_files(description: dict[str, Any]) -> dict[str, str]:
    labels = "".join(f"{' '.join(name.splitlines())}\n" for name in description["class_names"])
    return {LABELS_FILE: labels, DESCRIPTION_FILE: json.dumps(description)}


def with_metadata(model: FlatModel, description: dict[str, Any]) -> bytes:
    """The finished file: the model, its metadata, and its companion files in an appended zip archive."""
    model.add_metadata("TFLITE_METADATA", _finish(_model_table(description), b"M001"))
    file = io.BytesIO(model.to_bytes())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_STORED) as archive:  # MediaPipe cannot inflate.
        for name, text in companion_files(description).items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def _model_table(description: dict[str, Any]) -> Table:
    segments, output = description["task"] == "segmentation", description["export"]["output"]
    # The model normalises inside, so MediaPipe is told to subtract 0 and divide by 1.
    unchanged = {0: _NORMALIZATION, 1: {0: np.zeros(1, np.float32), 1: np.ones(1, np.float32)}}
    photo = {0: "photo", 1: "RGB, 0 to 255", 3: {0: _IMAGE, 1: {0: _RGB}}, 4: [unchanged]}
    labels = {0: LABELS_FILE, 2: _VALUE_LABELS if output == "classes" else _AXIS_LABELS}
    content = {0: _IMAGE, 1: {0: _GRAYSCALE}} if segments else {0: _FEATURE, 1: {}}
    subgraph = {2: [photo], 3: [{0: output, 3: content, 6: [labels]}]}
    if segments:
        activation = _SOFTMAX if output.endswith("scores") else _NO_ACTIVATION
        options = _finish({0: activation, 1: "1.0.0"}, b"V001")
        subgraph[9] = [{0: "SEGMENTER_METADATA", 1: np.frombuffer(options, np.uint8)}]
    name, parser_version = ("ImageSegmenter", "1.5.0") if segments else ("ImageClassifier", "1.0.0")
    return {0: name, 3: [subgraph], 7: parser_version}


def _finish(root: Table, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder(0)
    builder.Finish(_pack(builder, root), identifier)
    return bytes(builder.Output())


def _pack(builder: flatbuffers.Builder, value: Any) -> int:
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        builder.Prep(16, value.nbytes)
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        tables = [_pack(builder, table) for table in value]
        builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            builder.PrependUOffsetTRelative(table)
        return builder.EndVector()
    offsets = {slot: _pack(builder, field) for slot, field in value.items() if not isinstance(field, int)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return builder.EndObject()
