import functools
import re
from pathlib import Path

import keras


def test_every_replacement_in_the_manual_exists():
    page = (Path(__file__).parents[2] / "docs" / "garden.md").read_text(encoding="utf-8")
    names = re.findall(r"`keras\.([\w.]+)", page)
    assert len(names) > 20
    find = functools.partial(functools.reduce, lambda parent, name: getattr(parent, name, None))
    assert [name for name in names if find(name.split("."), keras) is None] == []
