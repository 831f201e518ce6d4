"""`sgr evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgr_keras.cli.inference_options import (
    Flip,
    Level,
    Model,
    Scales,
    Window,
    predictor_settings,
)
from sgr_keras.console import err, out, progress_of


def evaluate(
    model: Model,
    data: Annotated[str, Argument(metavar="DATA", help="A data set's folder, or cifar100.")],
    split: Annotated[str | None, Option(help="train, val or test. [default: val]")] = None,
    scales: Scales = "1",
    flip: Flip = False,
    window: Window = None,
    level: Level = None,
    data_format: Annotated[
        str | None, Option("--format", help="The data's format. [default: detected]")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with each photo's score. Shares are fractions.")
    ] = False,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Write a page of the worst photos, confusions and suspect labels."),
    ] = None,
    score_drafts: Annotated[
        bool, Option("--score-drafts", help="Also score against drafted labels that nobody has edited.")
    ] = False,
) -> None:
    """Score a model on labelled photos."""
    from sgr_keras import inference
    from sgr_keras.data import open_dataset
    from sgr_keras.reports.page import check_report_path, write_report
    from sgr_keras.reports.scores import print_scores

    # Mistakes in the arguments are found before the wait for TensorFlow.
    settings = predictor_settings(scales, flip, window, level)
    model_file = inference.locate_model(model)
    if report:
        check_report_path(report)
    dataset = open_dataset(data, data_format)
    for warning in dataset.warnings:
        err.print(f"Warning: {warning}")
    predictor = inference.load_predictor(model_file, **settings)
    with progress_of("Scoring") as show:
        evaluation = inference.examine(
            predictor, dataset, split, show, score_drafts=score_drafts, by_photo=as_json or bool(report)
        )
    result = evaluation.figures
    for note in result["notes"]:
        err.print(note)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        out.print(f"The {result['split']} split:")
        print_scores(result)
    if report:
        with progress_of("Drawing") as show:
            write_report(evaluation, report, f"{model.resolve().name} on {Path(data).resolve().name}", show)
        err.print(f"Wrote {report}. Open it in a browser.")
