"""`sgr train`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sgr_keras.cli import training_options as options
from sgr_keras.console import err, native_logs_hidden, out


def train(
    data: options.Data,
    run: Annotated[Path, Option("--out", metavar="RUN", help="The folder to write.")] = Path(
        "saved_models/run"
    ),
    graph: options.Graph = None,
    config: options.Config = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    teacher: options.Teacher = None,
    variant: Annotated[str | None, Option(help="default, paper, or none for no SGR layer.")] = None,
    size: options.Size = None,
    epochs: options.Epochs = None,
    finetune: Annotated[
        bool | None, Option(help="After the head, train the backbone too. [default: briefly, without a GPU]")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Photos in a step, over all devices.")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    init: Annotated[
        str | None, Option(metavar="RUN", help="Start from this run, matching nodes by name.")
    ] = None,
    changes: options.Changes = None,
    data_format: options.Format = None,
    cache: options.Cache = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run that is in RUN.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Train a segmenter or a classifier. The same command resumes an unfinished run."""
    from sgr_keras import training
    from sgr_keras.training.folder import INFERRED, MODEL, RunFolder

    model = {"graph": graph, "init": init, "backbone": backbone, "weights": weights, "variant": variant}
    phases = {
        "frozen": {"batch_size": batch_size},
        "finetune": {"batch_size": batch_size, "enabled": finetune},
    }
    settings = options.settings(
        config, changes, **model, **phases, teacher=teacher, size=size, epochs=epochs, seed=seed
    )
    if "TF_CONFIG" not in os.environ:  # Otherwise the chief decides, and tells the other workers.
        RunFolder(run).check(overwrite)
    prepared = training.prepare(data, cache, data_format)
    with native_logs_hidden():  # Importing TensorFlow and starting its runtime are noisy.
        from sgr_keras.training import trainer

        strategy = training.default_strategy()
    try:
        result = trainer.train(prepared, settings, run, strategy=strategy, overwrite=overwrite, quiet=quiet)
    except training.Interrupted as stop:
        err.print(str(stop))
        raise typer.Exit(130) from None
    if result.folder:
        from sgr_keras.cli.quick_start import keep_copy
        from sgr_keras.reports.scores import print_scores
        from sgr_keras.reports.training import draw_run

        draw_run(run)
        for name, scorer in result.scorers.by_name.items():
            where = f" of {name}" if len(data) > 1 else ""
            out.print(f"Validation{where}, with the weights of epoch {result.kept_epoch}:")
            print_scores(scorer.result())
        if prepared.unmasked:
            out.print(f"The inferred masks are in {run / INFERRED}. They are model-labelled: look at a few.")
        out.print(f"Saved {run / MODEL}")
        if "TF_CONFIG" not in os.environ:  # A cluster's workers should end together.
            keep_copy(run)
