"""`sgr evaluate`."""

import json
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
from sgr_keras.console import err, out, progress_bar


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
    as_json: Annotated[bool, Option("--json", help="Print JSON, with shares as fractions.")] = False,
) -> None:
    """Score a model on labelled photos."""
    from sgr_keras import inference
    from sgr_keras.data import open_dataset
    from sgr_keras.inference.evaluation import choose_split
    from sgr_keras.reports.scores import print_scores

    # Mistakes in the arguments are found before the wait for TensorFlow.
    settings, model = predictor_settings(scales, flip, window, level), inference.locate_model(model)
    dataset = open_dataset(data, data_format)
    split, samples = choose_split(dataset, split)
    for warning in dataset.warnings:
        err.print(f"Warning: {warning}")
    if split not in dataset.splits:
        err.print(
            f"{data} has no val split. Scoring the {len(samples):,} photos that `sgr train` holds out. "
            "For a model that never saw this data, add --split train to score them all."
        )
    predictor = inference.load_predictor(model, **settings)
    with progress_bar("Scoring", len(samples)) as advance:
        result = inference.evaluate(predictor, dataset, split, advance)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        out.print(f"The {split} split:")
        print_scores(result)
