"""The error for anything that the user can put right, and the checks that raise it."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A bad argument, file or setting. The command line prints it without a traceback and exits with 2."""


@contextmanager
def faults_of(path: object) -> Iterator[None]:
    """Starts the message of an InputError from the block with `path`, unless it names that already."""
    try:
        yield
    except InputError as error:
        raise (error if str(path) in str(error) else InputError(f"{path}: {error}")) from None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known name, with a leading space, or "" if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def check_choice(argument: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        listed = ", ".join(map(repr, choices))
        hint = did_you_mean(str(value), map(str, choices)) if isinstance(value, str) else ""
        raise InputError(f"`{argument}` must be one of {listed}; got {value!r}.{hint}")


def check_positive_int(argument: str, value: object) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < 1:
        raise InputError(f"`{argument}` must be a positive integer; got {value!r}.")
