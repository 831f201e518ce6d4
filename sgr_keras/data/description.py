"""`dataset.yaml`: everything that decides how a data set is read."""

import posixpath
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sgr_keras.data.class_lists import is_void, tidy_name
from sgr_keras.errors import InputError, did_you_mean, faults_of
from sgr_keras.files import read_text
from sgr_keras.yaml_files import parse_yaml

FILE_NAME, VERSION = "dataset.yaml", 1
VOID = "void"  # what an ignored class is called once it is renamed
MAX_CHARACTERS, MAX_WILDCARDS = 2_000_000, 5
Channel = Literal["red", "green", "blue", "alpha", "index"]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _tidy_path(path: str) -> str:
    if path.replace("**", "*").count("*") > MAX_WILDCARDS or "\0" in path:
        raise ValueError(f"{path!r} is not a path with at most {MAX_WILDCARDS} wildcards")
    path = path.replace("\\", "/")
    return posixpath.normpath(Path.home().as_posix() + path[1:] if path.startswith("~/") else path)


def _numbered(classes: object) -> object:
    return {str(id): name for id, name in enumerate(classes)} if isinstance(classes, list) else classes


Name = Annotated[str, AfterValidator(tidy_name)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
Location = Annotated[str, AfterValidator(_tidy_path)]
Paths = Annotated[list[Location], BeforeValidator(_as_list)]


class Description(BaseModel):
    """The keys of `dataset.yaml`, which docs/dataset-yaml.md explains. Detection fills those left out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: int = VERSION
    format: str | None = None
    root: Location | None = None
    photos: Paths = []
    labels: Paths = []
    splits: dict[Literal["train", "val", "test"], Paths] = {}
    classes: Annotated[dict[str, Name] | Location | None, BeforeValidator(_numbered)] = None
    id_column: str | None = None
    channel: Channel | None = None
    rename: dict[Name, Name] = {}
    merge: dict[Name, Names] = {}
    ignore: Names = []
    mirror: list[tuple[Name, Name]] | None = None
    tags: Paths = []
    unlabelled: Paths = []
    only: Paths = []
    exclude: Paths = []
    groups: Location | None = None
    colours: dict[Name, Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]] = {}
    drafts: Location | None = None
    checked: Paths = []

    def filled(self, **proposed: object) -> Self:
        """A copy that takes `proposed` wherever this one says nothing."""
        return self.changed(**{key: value for key, value in proposed.items() if not getattr(self, key)})

    def changed(self, **values: object) -> Self:
        return self.model_copy(update=values)

    def excluding(self, paths: Iterable[str]) -> Self:
        return self.changed(exclude=[*self.exclude, *paths])

    def new_names(self) -> dict[str, str]:
        """What `rename`, `merge` and `ignore` turn each name into."""
        merged = {old: new for new, olds in self.merge.items() for old in olds}
        names = {old: VOID if new in self.ignore else new for old, new in (self.rename | merged).items()}
        return names | dict.fromkeys(self.ignore, VOID)

    def renumber(self, names: Iterable[str]) -> tuple[list[str], dict[str, int]]:
        """The classes that `names` become, in order, and the id of each name that is not ignored."""
        new_names = self.new_names()
        kept = {name: new for name in names if not is_void(new := new_names.get(name, name))}
        ids = {new: number for number, new in enumerate(dict.fromkeys(kept.values()))}
        return list(ids), {name: ids[new] for name, new in kept.items()}

    def paths(self) -> dict[str, list[str]]:
        """Every path and pattern, under its key."""
        keys = ("photos", "labels", "tags", "unlabelled", "only", "exclude")
        paths = {key: getattr(self, key) for key in keys}
        paths["splits"] = [path for entries in self.splits.values() for path in entries]
        paths["checked"] = self.checked
        paths["classes"] = [self.classes] if isinstance(self.classes, str) else []
        return paths

    def to_yaml(self) -> str:
        values = {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)
        if isinstance(self.classes, dict):
            values["classes"] = {
                int(key) if key.isdecimal() else key: name for key, name in self.classes.items()
            }
        return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def line(**setting: object) -> str:
    """A line of dataset.yaml, for a message.

    >>> line(exclude=["old", "*.bak"])
    "`exclude: [old, '*.bak']`"
    """
    text = yaml.safe_dump(
        setting, sort_keys=False, allow_unicode=True, default_flow_style=True, width=sys.maxsize
    )
    return f"`{text.strip()[1:-1]}`"


def read_yaml(path: Path) -> dict[str, object]:
    if path.is_file() and path.stat().st_size > 4 * MAX_CHARACTERS:
        raise InputError(f"{path} may have at most {MAX_CHARACTERS:,} characters.")
    text = read_text(path)
    with faults_of(path):
        values = parse_yaml(text, MAX_CHARACTERS) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines such as `format: masks`.")
    return values


def parse_description(values: dict[str, object], origin: Path) -> Description:
    if str(values.get("version") or VERSION) != str(VERSION):
        raise InputError(
            f"{origin} has version {values['version']}, and this sgr-keras reads version {VERSION}. "
            "Upgrade it."
        )
    if unknown := [key for key in values if key not in Description.model_fields]:
        hint = did_you_mean(unknown[0], Description.model_fields)
        raise InputError(
            f"{origin} has the unknown key {unknown[0]!r}.{hint} The keys: "
            f"{', '.join(Description.model_fields)}."
        )
    given = {key: value for key, value in values.items() if value is not None}
    try:
        description = Description.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        hint = ' Put quotes around a colour such as "#ff0000".' if fault["input"] is None else ""
        raise InputError(
            f"{origin}: `{fault['loc'][0]}` cannot hold {fault['input']!r:.80}. {fault['msg']}.{hint}"
        ) from None
    changed = [*description.rename, *(old for olds in description.merge.values() for old in olds)]
    if len(set(changed)) < len(changed):
        twice = max(changed, key=changed.count)
        raise InputError(f"{origin}: `rename` and `merge` give {twice!r} more than one new name.")
    return description
