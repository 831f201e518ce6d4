"""What is wrong with a data set."""

from collections import Counter
from collections.abc import Iterable

from sgr_keras.errors import InputError


class Problem(str):
    """A message that knows its kind, such as "missing mask". Plain strings all count as one kind."""

    kind: str

    def __new__(cls, kind: str, message: str) -> "Problem":
        problem = super().__new__(cls, message)
        problem.kind = kind
        return problem

    def __reduce__(self) -> tuple[type["Problem"], tuple[str, str]]:
        return Problem, (self.kind, str(self))  # for `copy.deepcopy`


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
    count = "1 problem" if len(distinct) == 1 else f"{len(distinct):,} problems"
    raise InputError("\n  ".join([f"The data has {count}:", *lines]))
