"""What `sgr train` and `sgr compare` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError

if TYPE_CHECKING:
    from sgr_keras.training.settings import Settings

Data = Annotated[
    list[str],
    Argument(metavar="DATA...", help="Data sets with masks, class folders, tags or no labels; or cifar100."),
]
Teacher = Annotated[
    str | None,
    Option(
        metavar="NAME|RUN|none",
        help="A larger model that infers missing masks, and whose features the model learns from. "
        "[default: dinov2_small, if masks are missing or coarse]",
    ),
]
Graph = Annotated[str | None, Option(help="A graph file or built-in name. [default: made from the data]")]
Config = Annotated[Path | None, Option(help="A YAML recipe. Other options override it.")]
Backbone = Annotated[
    str | None,
    Option(
        help="mobilenetv3_large (default) or _small; mobilenetv4_small; resnet18, 50 or 101; "
        "dinov2_small or _base; densenet100."
    ),
]
Weights = Annotated[str | None, Option(help="imagenet (default), none, or a timm .safetensors file.")]
Size = Annotated[
    str | None, Option(metavar="HxW", help="The size of the model's input. [default: from the data]")
]
Epochs = Annotated[int | None, Option(help="Epochs in all, shared between the phases that run.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any recipe setting, as in frozen.views=4.")
]
Format = Annotated[str | None, Option("--format", help="The data's format. [default: detected]")]
Cache = Annotated[Path | None, Option(help="Keep frozen features in this folder, for later runs.")]


def settings(config: Path | None, changes: list[str] | None, **flags: object) -> "Settings":
    """The recipe, overridden by the flags that were given, and those by `--set`."""
    from sgr_keras.training.settings import Settings

    recipe = Settings.load(config) if config else Settings()
    return recipe.updated(_given(flags), *map(_parse_change, changes or ()))


def _given(flags: dict[str, Json]) -> dict[str, Json]:
    return {
        key: _given(value) if isinstance(value, dict) else value
        for key, value in flags.items()
        if value is not None
    }


def _parse_change(text: str) -> dict[str, Json]:
    from sgr_keras.yaml_files import parse_yaml

    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as frozen.views=4; got {text!r}.")
    section, _, name = key.strip().partition(".")
    return {section: {name: parse_yaml(value)} if name else parse_yaml(value)}
