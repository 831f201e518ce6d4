"""What is wrong with a data set."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.lists import counted


class Problem(str):
    """A message that knows its kind, such as "missing mask". Plain strings all count as one kind."""

    kind: str

    def __new__(cls, kind: str, message: str) -> "Problem":
        problem = super().__new__(cls, message)
        problem.kind = kind
        return problem

    def __reduce__(self) -> tuple[type["Problem"], tuple[str, str]]:
        return Problem, (self.kind, str(self))  # for `copy.deepcopy`


def check_mask_fits(name: str, size: tuple[int, ...], label: np.ndarray) -> None:
    """Raises an InputError if the label is a mask whose size is not the photo's."""
    if label.shape != size[: label.ndim]:
        hint = " Masks must match the photo once it is turned upright." if label.shape[::-1] == size else ""
        raise InputError(
            f"{name} is {size[0]}x{size[1]} and its mask is {'x'.join(map(str, label.shape))} "
            f"(height x width): the sizes differ.{hint}"
        )


def raise_problems(problems: Iterable[str], limit: int | None = 30) -> None:
    """Raises one InputError that lists at most `limit` of the problems, if there are any."""
    distinct = list(dict.fromkeys(problems))
    if not distinct:
        return
    # Some of each kind are shown, so that a thousand missing masks do not hide one cut-off file.
    seen: Counter[str] = Counter()
    place_in_kind = {}
    for problem in distinct:
        kind = problem.kind if isinstance(problem, Problem) else ""
        seen[kind] += 1
        place_in_kind[problem] = seen[kind]
    shown = set(sorted(distinct, key=lambda problem: place_in_kind[problem])[:limit])
    lines = [problem for problem in distinct if problem in shown]
    if len(distinct) > len(lines):
        lines.append(f"and {len(distinct) - len(lines):,} more; `sgr inspect` lists them all.")
    raise InputError("\n  ".join([f"The data has {counted(len(distinct), 'problem')}:", *lines]))
