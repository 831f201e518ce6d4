"""What every format provides, and what its reader hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sgr_keras.data.dataset import Sample
from sgr_keras.data.description import Description
from sgr_keras.data.listing import File, Files, Listing


@dataclass
class Findings:
    """Problems stop training; warnings do not."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Item(NamedTuple):
    """A photo, with the files that label it. It has no split yet."""

    photo: File  # or the file that the photo is kept in
    labels: tuple[File, ...] = ()
    sample: Sample | None = None  # None if it has no label
    lacks: str = "mask"


class Contents(NamedTuple):
    items: Sequence[Item]
    class_names: Sequence[str] = ()
    own_names: Sequence[str] = ()  # the classes as the files call them, before any is renamed or ignored
    other_files: Files = ()  # read, though they label no photo
    task: Literal["segmentation", "classification"] = "segmentation"


class Format(NamedTuple):
    """`evidence` finds the label files, `propose` completes a description that has them, and `read` obeys it.

    The first two are given what the user stated. `read` selects from the listing only what it is told to.
    """

    needs: str
    evidence: Callable[[Listing, Description], Files]
    propose: Callable[[Listing, Description, Findings], Description]
    read: Callable[[Listing, Description, Findings], Contents]
