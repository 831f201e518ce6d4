"""docs/reference.md, and the docstrings that it is made of."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import griffe
import pytest

ROOT = Path(__file__).parents[1]
script = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/make_reference.py")))


@pytest.fixture(scope="module")
def package():
    return script.load()


def test_the_reference_is_up_to_date(package):
    is_current = script.PAGE.read_text(encoding="utf-8") == script.reference(package)
    assert is_current, "Run `make reference`."


def test_public_names_have_args_returns_and_an_example(package):
    assert script.all_gaps(package) == {}


def test_every_name_that_the_manual_shows_is_in_the_reference(package):
    listed = {item.path for _, members in script.public_names(package) for item in members}
    pages = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page != script.PAGE]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    shown = [
        f"{module}.{name}" for module, name in re.findall(r"\bsgr(?:_keras)?((?:\.\w+)+)\.(\w+)\(", text)
    ]
    for module, names in re.findall(r"^from sgr_keras(\S*) import (\w+(?:, \w+)*)", text, re.MULTILINE):
        shown += [f"{module}.{name}" for name in names.split(", ")]
    assert len(shown) > 20
    # `sgr.metrics.IoU` is made on first use, which reading the source does not show.
    items = [package[name[1:].replace("metrics.IoU", "models.IoU")] for name in shown]
    owners = [item.parent if item.parent.is_class else item for item in items if not item.is_module]
    assert {owner.canonical_path for owner in owners} - listed == set()


@pytest.mark.parametrize(
    ("docstring", "gaps"),
    [
        ("", ["a description", "Args for a, b", "Returns", "an Example that runs"]),
        ("Adds.\n\nArgs:\n    a, b: Numbers.\n\nReturns:\n    The sum.\n\nExample:\n    >>> add(1, 2)", []),
        (
            "Adds.\n\nArgs:\n    a: As\n        b: one.\n\nExample:\n    >>> add(1, 2)  # doctest: +SKIP",
            ["Args for b", "Returns", "an Example that runs"],
        ),
    ],
)
def test_gaps_are_found(docstring, gaps):
    with griffe.temporary_visited_module(f"def add(a, b, **options) -> int:\n    {docstring!r}") as module:
        assert list(script.gaps(module["add"])) == gaps
