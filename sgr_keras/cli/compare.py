"""`sgr compare`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from sgr_keras.cli import training_options as options
from sgr_keras.console import err, native_logs_hidden, out


def compare(
    data: options.Data,
    folder: Annotated[Path, Option("--out", help="Where the results go.")] = Path("saved_models/comparison"),
    seeds: Annotated[int, Option(min=1, max=100, help="Runs of each model.")] = 3,
    split: Annotated[
        Literal["val", "test"], Option(help="What to score. Keep test for settled settings.")
    ] = "val",
    rows: Annotated[
        list[str] | None, Option("--row", help="Train only this beside the default, as in --row 'no edges'.")
    ] = None,
    teacher: options.Teacher = None,
    graph: options.Graph = None,
    config: options.Config = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    size: options.Size = None,
    epochs: options.Epochs = None,
    changes: options.Changes = None,
    data_format: options.Format = None,
    cache: options.Cache = None,
) -> None:
    """Find out whether the graph helps on your data. The same command resumes."""
    from sgr_keras import training
    from sgr_keras.reports.comparison import print_comparison, save_page
    from sgr_keras.training.compare import compare as run_trials

    settings = options.settings(
        config,
        changes,
        teacher=teacher,
        graph=graph,
        backbone=backbone,
        weights=weights,
        size=size,
        epochs=epochs,
    )
    prepared = training.prepare(data, cache, data_format)
    with native_logs_hidden():
        training.default_strategy()
    comparison = run_trials(prepared, settings, folder, seeds, err.print, split, rows)
    print_comparison(comparison)
    out.print(f"Saved {save_page(comparison, folder, data)}")
