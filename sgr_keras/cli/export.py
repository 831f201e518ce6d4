"""`sgr export`: a checked TFLite file or SavedModel."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from sgr_keras import console
from sgr_keras.sizes import parse_size

if TYPE_CHECKING:
    from sgr_keras.export import ExportReport
    from sgr_keras.export.options import Format, InputType, Output, Quantize

SHOWN_GPU_PROBLEMS = 5


def export(
    model: Annotated[Path, Argument(help="A run folder or a .keras file.")],
    out: Annotated[Path, Option(help="The .tflite file or SavedModel folder to write.")],
    format: Annotated[str, Option(metavar="tflite|savedmodel")] = "tflite",
    quantize: Annotated[
        str, Option(metavar="none|float16|dynamic|int8|integer", help="The last two need --data.")
    ] = "none",
    data: Annotated[
        str | None, Option(help="A data set: calibration uses train, and the check runs on val.")
    ] = None,
    size: Annotated[str | None, Option(metavar="HxW", help="Photo size. [default: as in training]")] = None,
    input_type: Annotated[
        str | None, Option("--input", metavar="float32|uint8", help="[default: float32; uint8 for integer]")
    ] = None,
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
    from sgr_keras.export import export_model

    photo_size = None if size is None else parse_size(size, "--size")
    console.err.print("Exporting, and checking against Keras...")
    report = export_model(
        model,
        out,
        # The call checks these four itself, and suggests the nearest choice for a typo.
        format=cast("Format", format),
        quantize=cast("Quantize", quantize),
        input_type=cast("InputType | None", input_type),
        output=cast("Output", output),
        size=photo_size,
        data=data,
        max_drop=max_drop,
    )
    if as_json:
        console.out.print(json.dumps(dataclasses.asdict(report), default=str, indent=2))
    else:
        _print_report(report)


def _print_report(report: ExportReport) -> None:
    say, check, (height, width) = console.out.print, report.check, report.input_size
    say(f"Wrote {report.path} ({report.size_bytes / 1e6:.2f} MB).")
    source = "generated photos (give --data to use your own)" if check.generated else "validation photos"
    say(f"Checked against Keras on {check.photos} {source}, at {height}x{width}:")
    say(f"  agreement     {100 * check.agreement:.2f}% of {check.unit}")
    if check.score_error is not None:
        say(f"  score error   {check.score_error:.2g}")
    if check.keras_score is not None and check.exported_score is not None:
        before, after = 100 * check.keras_score, 100 * check.exported_score
        say(f"  {check.metric:14}{after:.2f}%, against {before:.2f}% in Keras ({after - before:+.2f})")
    threads = ", one thread" if report.min_runtime else ""
    say(f"  latency       {check.latency_ms:.1f} ms for one input on this machine{threads}")
    for note in report.notes:
        say(note)
    if report.min_runtime:
        say(f"Its ops need TensorFlow Lite {report.min_runtime} or later, or LiteRT.")
    if report.gpu_problems:
        say(f"The GPU delegate would leave {len(report.gpu_problems)} op(s) to the CPU:")
        for problem in report.gpu_problems[:SHOWN_GPU_PROBLEMS]:
            say(f"  {problem}")
    elif report.min_runtime:
        say("The file keeps to the GPU delegate's rules. That was read from the file, not run on a phone.")
