"""Puts labels and TFLite metadata into a file, so that MediaPipe's vision tasks run it as it is.

No metadata writer installs beside current TensorFlow, so the few tables are built here. Their names are
those of `metadata_schema.fbs` and `image_segmenter_metadata_schema.fbs`.
"""

import io
import json
import zipfile
import zlib

import flatbuffers
import numpy as np

from sgr_keras.export.description import Stored, preparation
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.inference.description import Description
from sgr_keras.inference.runners import DESCRIPTION_FILE

LABELS_FILE = "labels.txt"
_MOST_CATEGORIES = 255  # The mask has 8 bits, and 255 means "unlabelled".
_FEATURE, _IMAGE = 1, 2  # ContentProperties
_UNKNOWN, _RGB, _GRAYSCALE = 0, 1, 2  # ColorSpaceType
_COLOR_SPACES = {1: _GRAYSCALE, 3: _RGB}  # By the number of channels.
_AXIS_LABELS, _VALUE_LABELS = 2, 3  # AssociatedFileType
_NORMALIZATION = 1  # ProcessUnitOptions
_NO_ACTIVATION, _SOFTMAX = 0, 2  # Activation
# The slots of the fields that are used. A union has two: one for its type, and one for its value.
_SLOTS = {
    "AssociatedFile": {"name": 0, "type": 2},
    "Content": {"content_properties_type": 0, "content_properties": 1},
    "CustomMetadata": {"name": 0, "data": 1},
    "FeatureProperties": {},
    "ImageProperties": {"color_space": 0},
    "ImageSegmenterOptions": {"activation": 0, "min_parser_version": 1},
    "ModelMetadata": {"name": 0, "subgraph_metadata": 3, "min_parser_version": 7},
    "NormalizationOptions": {"mean": 0, "std": 1},
    "ProcessUnit": {"options_type": 0, "options": 1},
    "SubGraphMetadata": {"input_tensor_metadata": 2, "output_tensor_metadata": 3, "custom_metadata": 9},
    "TensorMetadata": {"name": 0, "description": 1, "content": 3, "process_units": 4, "associated_files": 6},
}

# A table maps slots to values: an int is an enum, a str a string, an array a vector of numbers, a dict a
# table and a list a vector of tables.
Table = dict[int, "int | str | np.ndarray | Table | list[Table]"]


def companion_files(description: Stored) -> dict[str, str]:
    labels = "".join(f"{' '.join(name.splitlines())}\n" for name in description["class_names"])
    return {LABELS_FILE: labels, DESCRIPTION_FILE: json.dumps(description)}


def with_metadata(model: FlatModel, description: Stored) -> bytes:
    """The finished file: the model, its metadata, and its companion files in an appended zip archive."""
    described = Description.from_dict(description)
    table = _MEDIAPIPE_TASKS[described.task.name](_photo(described), description["export"]["output"])
    model.set_metadata("TFLITE_METADATA", _finish(table, b"M001"))
    content = model.to_bytes()
    checksum = {"model_bytes": len(content), "model_crc32": zlib.crc32(content)}
    description = description | {"export": description["export"] | checksum}
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_STORED) as archive:  # MediaPipe cannot inflate.
        for name, text in companion_files(description).items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def mediapipe_notes(described: Description) -> list[str]:
    """Where MediaPipe's own handling of a photo or a mask would give a wrong answer."""
    notes, preprocessing = [], described.preprocessing
    if preprocessing.window or preprocessing.fit == "pad":
        notes.append(
            "MediaPipe stretches whole photos, so prepare them first, as export/run_mediapipe.py does."
        )
    if described.task.has_masks and len(described.class_names) > _MOST_CATEGORIES:
        notes.append(
            f"MediaPipe's category mask holds {_MOST_CATEGORIES} classes, and this model has "
            f"{len(described.class_names)}. Use its confidence masks, as export/run_mediapipe.py does."
        )
    return notes


def _segmenter(photo: Table, output: str) -> Table:
    activation = _SOFTMAX if output.endswith("scores") else _NO_ACTIVATION
    options = _table("ImageSegmenterOptions", activation=activation, min_parser_version="1.0.0")
    packed = np.frombuffer(_finish(options, b"V001"), np.uint8)
    subgraph = _table(
        "SubGraphMetadata",
        input_tensor_metadata=[photo],
        output_tensor_metadata=[_result(output, _image(_GRAYSCALE))],
        custom_metadata=[_table("CustomMetadata", name="SEGMENTER_METADATA", data=packed)],
    )
    return _table(
        "ModelMetadata", name="ImageSegmenter", subgraph_metadata=[subgraph], min_parser_version="1.5.0"
    )


def _classifier(photo: Table, output: str) -> Table:
    features = _table(
        "Content", content_properties_type=_FEATURE, content_properties=_table("FeatureProperties")
    )
    subgraph = _table(
        "SubGraphMetadata", input_tensor_metadata=[photo], output_tensor_metadata=[_result(output, features)]
    )
    return _table(
        "ModelMetadata", name="ImageClassifier", subgraph_metadata=[subgraph], min_parser_version="1.0.0"
    )


_MEDIAPIPE_TASKS = {"segmentation": _segmenter, "classification": _classifier}


def _photo(described: Description) -> Table:
    # The model normalises inside, so MediaPipe is told to subtract 0 and divide by 1.
    unchanged = _table("NormalizationOptions", mean=np.zeros(1, np.float32), std=np.ones(1, np.float32))
    return _table(
        "TensorMetadata",
        name="photo",
        description=" ".join(["A photo in 0 to 255.", *preparation(described)]),
        content=_image(_COLOR_SPACES.get(described.channels, _UNKNOWN)),
        process_units=[_table("ProcessUnit", options_type=_NORMALIZATION, options=unchanged)],
    )


def _result(output: str, content: Table) -> Table:
    labels = _table(
        "AssociatedFile", name=LABELS_FILE, type=_VALUE_LABELS if output == "classes" else _AXIS_LABELS
    )
    return _table("TensorMetadata", name=output, content=content, associated_files=[labels])


def _image(color_space: int) -> Table:
    properties = _table("ImageProperties", color_space=color_space)
    return _table("Content", content_properties_type=_IMAGE, content_properties=properties)


def _table(kind: str, /, **fields: int | str | np.ndarray | Table | list[Table]) -> Table:
    return {_SLOTS[kind][field]: value for field, value in fields.items()}


def _finish(root: Table, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder(0)
    builder.Finish(_pack(builder, root), identifier)
    return bytes(builder.Output())


def _pack(builder: flatbuffers.Builder, value: str | np.ndarray | Table | list[Table]) -> int:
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
