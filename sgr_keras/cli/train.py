"""`sgr train`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from sgr_keras.console import err, native_logs_hidden, out
from sgr_keras.errors import InputError


def train(
    data: Annotated[str, Argument(metavar="DATA", help="A data set's folder, or cifar100.")],
    run: Annotated[Path, Option("--out", metavar="RUN", help="The folder to write.")] = Path(
        "saved_models/run"
    ),
    graph: Annotated[
        str | None, Option(help="A graph file or built-in name. [default: made from the data]")
    ] = None,
    config: Annotated[Path | None, Option(help="A YAML recipe. Other options override it.")] = None,
    backbone: Annotated[
        str | None, Option(help="mobilenetv3_large (default) or _small; resnet18, 50 or 101; densenet100.")
    ] = None,
    weights: Annotated[
        str | None, Option(help="imagenet (default), none, or a timm .safetensors file.")
    ] = None,
    variant: Annotated[str | None, Option(help="default, paper, or none for no SGR layer.")] = None,
    size: Annotated[
        str | None, Option(metavar="HxW", help="Resize photos to this. [default: from the data]")
    ] = None,
    epochs: Annotated[int | None, Option(help="Epochs in all, shared between the phases that run.")] = None,
    finetune: Annotated[
        bool | None, Option(help="After the head, train the backbone too. [default: only with a GPU]")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Photos in a step, over all devices.")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    init: Annotated[
        str | None, Option(metavar="RUN", help="Start from this run, matching nodes by name.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any recipe setting, as in frozen.views=4."),
    ] = None,
    data_format: Annotated[
        str | None, Option("--format", help="The data's format. [default: detected]")
    ] = None,
    cache: Annotated[Path | None, Option(help="Keep frozen features in this folder, for later runs.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run that is in RUN.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Train a segmenter or a classifier. The same command resumes an unfinished run."""
    from sgr_keras import training
    from sgr_keras.data import open_dataset
    from sgr_keras.training.folder import MODEL, RunFolder
    from sgr_keras.training.settings import PHASES, Settings

    model = {"graph": graph, "init": init, "backbone": backbone, "weights": weights, "variant": variant}
    flags = model | {"size": size, "epochs": epochs, "seed": seed}
    settings = (Settings.load(config) if config else Settings()).updated(
        {key: value for key, value in flags.items() if value is not None},
        {phase: {"batch_size": batch_size} for phase in PHASES if batch_size is not None},
        {} if finetune is None else {"finetune": {"enabled": finetune}},
        *map(_parse_change, changes or ()),
    )
    if "TF_CONFIG" not in os.environ:  # Otherwise the chief decides, and tells the other workers.
        RunFolder(run).check(overwrite)
    prepared = training.prepare(open_dataset(data, data_format), cache)
    with native_logs_hidden():  # Importing TensorFlow and starting its runtime are noisy.
        from sgr_keras.training import trainer

        strategy = training.default_strategy()
    try:
        result = trainer.train(prepared, settings, run, strategy=strategy, overwrite=overwrite, quiet=quiet)
    except training.Interrupted as stop:
        err.print(str(stop))
        raise typer.Exit(130) from None
    if result.folder:
        from sgr_keras.reports.scores import print_scores
        from sgr_keras.reports.training import draw_run

        draw_run(run)
        out.print(f"Validation, with the weights of epoch {result.kept_epoch}:")
        print_scores(result.metrics)
        out.print(f"Saved {run / MODEL}")


def _parse_change(text: str) -> dict[str, Any]:
    from sgr_keras.training.settings import parse_yaml

    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as frozen.views=4; got {text!r}.")
    section, _, name = key.strip().partition(".")
    return {section: {name: parse_yaml(value)} if name else parse_yaml(value)}
