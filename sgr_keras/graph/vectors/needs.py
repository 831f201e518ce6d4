"""Says how to get gensim, which pip cannot install on Python 3.14."""

from importlib.util import find_spec

from sgr_keras.errors import InputError


def check_gensim(purpose: str) -> None:
    if find_spec("gensim") is None:
        raise InputError(f"{purpose} needs gensim. Install it with `python -m sgr_keras.build_gensim`")
