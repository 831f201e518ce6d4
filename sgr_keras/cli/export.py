"""`sgr export`: a checked TFLite file or SavedModel."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sgr_keras import console
from sgr_keras.errors import InputError, check_choice
from sgr_keras.sizes import parse_size

if TYPE_CHECKING:
    from sgr_keras.data import Sample
    from sgr_keras.export import ExportReport

CALIBRATION_PHOTOS = {"segmentation": 64, "classification": 256}
CHECK_PHOTOS = {"segmentation": 200, "classification": 1000}
SHOWN_GPU_PROBLEMS = 5


def export(
    model: Annotated[Path, Argument(help="A run folder or a .keras file.")],
    out: Annotated[Path, Option(help="The .tflite file or SavedModel folder to write.")],
    format: Annotated[str, Option(metavar="tflite|savedmodel")] = "tflite",
    quantize: Annotated[str, Option(metavar="none|float16|dynamic|int8", help="int8 needs --data.")] = "none",
    data: Annotated[
        str | None, Option(help="A data set: int8 calibrates on train, and the check runs on val.")
    ] = None,
    size: Annotated[str | None, Option(metavar="HxW", help="Photo size. [default: as in training]")] = None,
    input_type: Annotated[str, Option("--input", metavar="float32|uint8")] = "float32",
    output: Annotated[
        str,
        Option(
            metavar="scores|probabilities|full-scores|classes",
            help="The first two are at the decoder's resolution, the others at the photo's.",
        ),
    ] = "scores",
    max_drop: Annotated[
        float | None, Option(min=0, help="Points of accuracy that may be lost. [default: by --quantize]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Export a model for phones or servers, and check the result against Keras."""
    from sgr_keras.export.options import check_tflite_options

    check_choice("--format", format, ("tflite", "savedmodel"))
    check_tflite_options(quantize, input_type, output)
    tflite_options: dict[str, Any] = {"quantize": quantize, "input_type": input_type, "output": output}
    if format == "savedmodel" and (quantize, input_type, output) != ("none", "float32", "scores"):
        raise InputError("--quantize, --input and --output are for --format tflite.")
    if quantize == "int8" and data is None:
        raise InputError(
            "int8 measures ranges on your photos, so it needs --data. float16 and dynamic do not."
        )
    options: dict[str, Any] = {
        "size": None if size is None else parse_size(size, "--size"),
        "max_drop": max_drop,
    }
    network = load_keras(model)

    from sgr_keras.export import export_savedmodel, export_tflite

    if data is not None:
        options |= _from_data(network, data, options["size"], calibrate=quantize == "int8")
    console.err.print("Exporting, and checking against Keras...")
    if format == "tflite":
        report = export_tflite(network, out, **tflite_options, **options)
    else:
        report = export_savedmodel(network, out, **options)
    if as_json:
        console.out.print(json.dumps(dataclasses.asdict(report), default=str, indent=2))
    else:
        _print_report(report, format)


def load_keras(model: Path) -> Any:
    from sgr_keras.inference import locate_model

    path = locate_model(model)
    if path.suffix.lower() != ".keras":
        raise InputError(f"{model} is already exported. Give a run folder or a .keras file.")
    with console.native_logs_hidden():
        from sgr_keras.export.convert import check_exportable
        from sgr_keras.models import load_model

        network = load_model(path)
    check_exportable(network)
    return network


def _from_data(network: Any, data: str, size: tuple[int, int] | None, calibrate: bool) -> dict[str, Any]:
    """The export's `samples`, and its `calibration` and `class_names` where they are needed."""
    from sgr_keras.data import open_dataset, resize_image
    from sgr_keras.export.report import settle_size
    from sgr_keras.inference import class_ids
    from sgr_keras.models.description import describe

    dataset, description, size = open_dataset(data), describe(network), settle_size(network, size)
    if dataset.task != description["task"]:
        raise InputError(f"The model is for {description['task']}, but the data is for {dataset.task}.")
    if not len(dataset.splits.get("train", ())) and (calibrate or not len(dataset.splits.get("val", ()))):
        raise InputError(f"{data} has no training photos. Test photos are never used to tune an export.")
    splits = dataset.with_validation(0).splits
    names = description["class_names"]
    if names == [str(index) for index in range(len(dataset.class_names))]:
        console.err.print("The model names no classes, so it is given the data's, in their order.")
        names = list(dataset.class_names)
    ids = class_ids(dataset.class_names, names)

    def photo(sample: Sample) -> Any:
        return resize_image(sample.image(), size) if size else sample.image()

    checked = _spread(splits["val"], CHECK_PHOTOS[dataset.task])
    options = {"class_names": names, "samples": ((photo(sample), ids[sample.label()]) for sample in checked)}
    if calibrate:
        options["calibration"] = map(photo, _spread(splits["train"], CALIBRATION_PHOTOS[dataset.task]))
    return options


def _spread(samples: Sequence[Sample], most: int) -> Iterator[Sample]:
    """Evenly spaced, since data sets are sorted by class or by scene."""
    count = min(len(samples), most)
    return (samples[index * len(samples) // count] for index in range(count))


def _print_report(report: ExportReport, format: str) -> None:
    say, check, (height, width) = console.out.print, report.check, report.input_size
    say(f"Wrote {report.path} ({report.size_bytes / 1e6:.2f} MB).")
    source = "generated photos (give --data to use your own)" if check.generated else "validation photos"
    say(f"Checked against Keras on {check.photos} {source}, at {height}x{width}:")
    say(f"  agreement     {100 * check.agreement:.2f}% of {'pixels' if check.metric == 'mIoU' else 'photos'}")
    if check.score_error is not None:
        say(f"  score error   {check.score_error:.2g}")
    if check.keras_score is not None and check.exported_score is not None:
        before, after = 100 * check.keras_score, 100 * check.exported_score
        say(f"  {check.metric:14}{after:.2f}%, against {before:.2f}% in Keras ({after - before:+.2f})")
    say(f"  latency       {check.latency_ms:.1f} ms on this machine{', one thread' * (format == 'tflite')}")
    if report.gpu_problems:
        say(f"The GPU delegate would leave {len(report.gpu_problems)} op(s) to the CPU:")
        for problem in report.gpu_problems[:SHOWN_GPU_PROBLEMS]:
            say(f"  {problem}")
    elif format == "tflite":
        say("The file keeps to the GPU delegate's rules. That was read from the file, not run on a phone.")
