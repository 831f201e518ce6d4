"""Everything that can be set for a run, and every default."""

import math
import os
import re
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.files import PathLike, read_text
from sgr_keras.sizes import parse_size
from sgr_keras.tasks import Task
from sgr_keras.yaml_files import parse_yaml

# A recipe of an earlier version trains as that version did, which lets an unfinished run resume.
VERSION = 3
LONGEST_RECIPE = 100_000
LONGEST_SIDE = 4096
PHASES = ("frozen", "finetune")


def _height_and_width(size: object) -> object:
    return parse_size(str(size), "size") if isinstance(size, str | int) else size


Side = Annotated[int, Field(ge=8, le=LONGEST_SIDE)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_height_and_width)]
Share = Annotated[float, Field(ge=0, lt=1)]


class _Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Phase(_Strict):
    """A stretch of training with its own optimizer and schedule. `None` is filled in from the data."""

    enabled: bool | None = None
    epochs: NonNegativeInt | None = None
    steps_per_epoch: PositiveInt | None = None
    batch_size: PositiveInt = 8  # over all devices together
    optimizer: Literal["adamw", "sgd"] = "adamw"  # with cosine and polynomial decay respectively
    learning_rate: PositiveFloat = 2e-3
    weight_decay: float = Field(default=1e-2, ge=0)
    warmup: Share = 0.05  # of the phase's steps
    average: Share = 0.0  # momentum of a moving average of the weights; 0 for none
    validate_every: PositiveInt | None = None  # epochs; the last one is always validated
    patience: PositiveInt | None = None  # validations without a new best before the phase ends
    flip: bool = True
    scale: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.5)
    colour: Share = 0.2

    def is_wanted(self, default: bool) -> bool:
        if self.enabled is not None:
            return self.enabled
        return default if self.epochs is None else self.epochs > 0


class Frozen(Phase):
    """The head alone, on features that are computed once."""

    learning_rate: PositiveFloat = 8e-3
    views: PositiveInt = 2  # of each photo: plain, flipped, then randomly augmented


class Finetune(Phase):
    """The whole model, on photos."""

    learning_rate: PositiveFloat = 3e-3
    backbone_rate: PositiveFloat = 0.07  # times `learning_rate`
    crop: Size | None = None
    freeze_batch_norm: bool = True  # the backbone's
    freeze_layers: NonNegativeInt = 0  # the backbone's first so many that have weights
    freeze_wide_kernels: bool = False  # the backbone's depthwise ones of over 3 × 3
    match_teacher: NonNegativeFloat | None = None  # the weight of the loss on the teacher's features


# The fields above are the defaults for segmentation from pretrained weights. These differ from them,
# as does each task's `recipe`.
FROM_SCRATCH = {"finetune": {"learning_rate": 2e-3, "backbone_rate": 1.0, "freeze_batch_norm": False}}
# Adam's step does not depend on a weight's size, and this backbone's are about a third of MobileNetV3's.
_BACKBONE_RATES = {"mobilenetv4_small": 0.02}
# Without a GPU, a mobile segmenter is fine-tuned for a fixed number of steps, on crops.
SHORT_FINETUNE: dict[str, Json] = {
    "epochs": 8,
    "steps_per_epoch": 100,
    "validate_every": 8,
    "batch_size": 4,
    "learning_rate": 4e-3,
    "scale": (0.75, 1.25),
    "freeze_layers": 3,
    "freeze_wide_kernels": True,
}
_SHORT_CROP, _SMALLEST_SIDE_TO_CROP = 0.75, 192
EPOCHS = {"frozen": 12, "finetune": 30}
FEWEST_STEPS = 300  # A small data set gets more epochs, to reach this.
VALIDATIONS = 5  # in a phase


class Settings(_Strict):
    """A recipe. Whatever is left out gets a default that suits the data and the machine.

    It takes each setting that [Training](training.md#recipes) lists, by name, and a section as a dict.

    Example:
        >>> settings = sgr.training.Settings(backbone="resnet18", size="240x320", finetune={"epochs": 20})
        >>> settings.size, settings.updated(seed=1).finetune.epochs
        ((240, 320), 20)
    """

    version: int = Field(default=VERSION, ge=1, le=VERSION)
    graph: str | None = None
    init: str | None = None
    teacher: str = "dinov2_small"  # a backbone, a trained model, or "none"
    backbone: str = "mobilenetv3_large"
    weights: str = "imagenet"
    output_stride: PositiveInt | None = None
    decoder: str | None = None
    variant: Literal["default", "paper", "none"] = "default"
    width: PositiveInt | None = None
    node_dim: PositiveInt | None = None
    strength: PositiveFloat | None = None
    sgr_layers: PositiveInt | None = None
    size: Size | None = None
    fit: Literal["stretch", "pad"] | None = None
    window: Literal["none"] | Size | None = None  # of a tile, in the photos' pixels
    groups: dict[str, Literal["inclusive", "exclusive"]] = {}  # whether a label covers its own kinds
    train_images: PositiveInt | None = None  # in all for segmentation; of each class for classification
    train_on_validation: bool = False  # for a last run, once the settings are chosen
    balance_classes: bool = True
    seed: int = Field(default=0, ge=0, lt=2**31)
    epochs: PositiveInt | None = None  # in all, shared between the phases in proportion
    frozen: Frozen = Frozen()
    finetune: Finetune = Finetune()
    teaching: Frozen = Frozen()  # the teacher's head
    keep: Literal["best", "last"] = "best"
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] | None = None
    xla: bool = False
    checkpoint_seconds: float = Field(default=60, ge=0)

    def __init__(self, /, **values: object) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise InputError("\n".join(map(_explain, error.errors()[:10]))) from None

    @pydantic.field_validator("weights", "teacher", mode="before")
    @classmethod
    def _no_weights(cls, weights: object) -> object:
        return str(weights).lower() if str(weights).lower() in ("none", "imagenet") else weights

    @pydantic.field_validator(*PHASES, "teaching", mode="before")
    @classmethod
    def _empty_section(cls, section: object) -> object:
        return {} if section is None else section

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Reads a YAML recipe. Files that it names are relative to it."""
        text = read_text(path)
        try:
            if len(text) > LONGEST_RECIPE:
                raise InputError(f"A recipe has at most {LONGEST_RECIPE:,} characters.")
            values = parse_yaml(text)
            if not isinstance(values, dict):
                raise InputError("A recipe holds lines of `setting: value`.")
            for key in ("graph", "init", "weights", "teacher"):
                name = values.get(key)
                is_word = key != "init" and re.fullmatch(r"[\w-]+", str(name))  # Such as a built-in graph.
                if isinstance(name, str) and not is_word:
                    values[key] = os.path.abspath(Path(path).parent / Path(name).expanduser())  # noqa: PTH100
            return cls(**values)
        except InputError as error:
            raise InputError(f"In {path}: {error}") from None

    def updated(self, *changes: Mapping[str, Json], **more: object) -> Self:
        """A copy with some values replaced, such as `updated(seed=1, frozen={"views": 4})`."""
        return type(self)(**merged(self.given(), *changes, more))

    def given(self) -> dict[str, Json]:
        """The values that were set, as opposed to defaults."""
        return self.model_dump(exclude_unset=True)

    def paths(self) -> list[str]:
        """The settings, other than `graph`, that name a file or folder."""
        is_path = {
            "init": self.init is not None,
            "weights": self.weights not in ("none", "imagenet"),
            "teacher": self.teacher not in ("none", "dinov2_small", "dinov2_base")
            and Path(self.teacher).exists(),
        }
        return [key for key in is_path if is_path[key]]

    @property
    def is_pretrained(self) -> bool:
        return self.weights != "none" or self.init is not None

    def phases(self) -> Iterator[tuple[str, Frozen | Finetune]]:
        return ((name, getattr(self, name)) for name in PHASES if getattr(self, name).epochs)

    @property
    def planned_epochs(self) -> int:
        return (self.frozen.epochs or 0) + (self.finetune.epochs or 0)

    def resolved(
        self, task: Task, images: int, gpu: bool, replicas: int, usual_epochs: Mapping[str, int] = EPOCHS
    ) -> Self:
        """A copy with the defaults filled in for this data and machine."""
        chooses = self.keep == "best" or self.frozen.patience or self.finetune.patience
        if self.train_on_validation and chooses:
            raise InputError(
                "`train_on_validation` leaves no photos to choose by: use `keep: last` and no `patience`."
            )
        is_short = not gpu and self._suits_a_short_finetune(task)
        values = self._over_defaults(task, is_short).model_dump()
        wanted = self._wanted_phases(can_afford_finetune=gpu or is_short)
        for name in PHASES:
            phase = values[name]
            if "batch_size" not in getattr(self, name).model_fields_set:
                phase["batch_size"] = replicas * math.ceil(min(phase["batch_size"], images) / replicas)
            phase["steps_per_epoch"] = phase["steps_per_epoch"] or math.ceil(images / phase["batch_size"])
            usual = max(usual_epochs[name], math.ceil(FEWEST_STEPS / phase["steps_per_epoch"]))
            phase.update(enabled=None, epochs=(phase["epochs"] or usual) if wanted[name] else 0)
        _share_epochs(values)
        for name in PHASES:
            phase = values[name]
            phase["validate_every"] = phase["validate_every"] or math.ceil(phase["epochs"] / VALIDATIONS) or 1
            if phase["epochs"] and phase["batch_size"] % replicas:
                raise InputError(f"`{name}.batch_size` must be a multiple of the {replicas} devices in use.")
        return type(self)(**values)

    def _over_defaults(self, task: Task, is_short: bool) -> Self:
        start = self._for_pretrained_backbone() if self.is_pretrained else FROM_SCRATCH
        short = {"finetune": self._short_finetune()} if is_short else {}
        return type(self)(**merged(task.recipe, start, short, self.given()))

    def _for_pretrained_backbone(self) -> dict[str, Json]:
        if self.version < 3 or self.backbone not in _BACKBONE_RATES:
            return {}
        return {"finetune": {"backbone_rate": _BACKBONE_RATES[self.backbone]}}

    def _wanted_phases(self, can_afford_finetune: bool) -> dict[str, bool]:
        """A fine-tune that would be slow has to be asked for, unless nothing is learned without it."""
        frozen = self.frozen.is_wanted(default=self.is_pretrained)
        finetune = self.finetune.is_wanted(default=can_afford_finetune or not (self.is_pretrained and frozen))
        return {"frozen": frozen, "finetune": finetune}

    def _suits_a_short_finetune(self, task: Task) -> bool:
        """A recipe that says anything of which phases run, or for how long, gets just what it says."""
        lengths = [(phase.enabled, phase.epochs) for phase in (self.frozen, self.finetune)]
        is_open = self.epochs is None and lengths == [(None, None)] * 2
        is_mobile = self.backbone.startswith("mobilenet")
        return self.version >= 3 and is_open and is_mobile and task.has_masks and self.is_pretrained

    def _short_finetune(self) -> dict[str, Json]:
        if self.size is None or min(self.size) < _SMALLEST_SIDE_TO_CROP:
            return SHORT_FINETUNE
        return SHORT_FINETUNE | {"crop": [32 * round(side * _SHORT_CROP / 32) for side in self.size]}


def _share_epochs(values: dict[str, Json]) -> None:
    frozen, finetune, total = values["frozen"], values["finetune"], values.pop("epochs")
    planned = frozen["epochs"] + finetune["epochs"]
    if not planned:
        raise InputError("There is nothing to train: both `frozen` and `finetune` are switched off.")
    if total:
        frozen["epochs"] = total * frozen["epochs"] // planned
        finetune["epochs"] = total - frozen["epochs"]


def merged(*layers: Mapping[str, Json]) -> dict[str, Json]:
    """Later values win, section by section."""
    result: dict[str, Json] = {}
    for layer in layers:
        for key, value in layer.items():
            both_sections = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both_sections else value
    return result


def _explain(problem: Json) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"]).replace("`size`", f"`{key}`")
    if problem["type"] != "extra_forbidden":
        return f"`{key}`: {problem['msg'].removeprefix('Input ')}; got {reprlib.repr(problem['input'])}."
    known = [*Settings.model_fields]
    known += [f"{name}.{field}" for name in PHASES for field in type(getattr(Settings(), name)).model_fields]
    elsewhere = [f"`{name}`" for name in known if name.split(".")[-1] == problem["loc"][-1]]
    hint = f" Did you mean {' or '.join(elsewhere)}?" if elsewhere else did_you_mean(key, known)
    return f"`{key}` is not a setting.{hint}"
