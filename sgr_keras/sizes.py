"""Image sizes as people type them."""

import re

from sgr_keras.errors import InputError


def parse_size(text: str, argument: str = "--size") -> tuple[int, int]:
    """Height and width from `360x480`, or from one number for a square."""
    sides = re.split(r"\s*[x×]\s*", text.strip().lower())
    if len(sides) > 2 or not all(side.isdecimal() and len(side) < 10 and int(side) for side in sides):
        raise InputError(f"`{argument}` must be height x width, such as 360x480; got {text!r}.")
    return int(sides[0]), int(sides[-1])
