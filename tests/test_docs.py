"""Runs each page's Python examples, in order, in a folder that holds the files that they name."""

import re
import shutil
from pathlib import Path

import pytest

import sgr_keras as sgr

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/*.md")),
    *ROOT.glob("saved_models/camvid/*.md"),
]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def users_folder(example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, users_folder):
    exec(compile("\n".join(examples(page)), page.name, "exec"), {})


def test_links_lead_somewhere():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("training/*.yaml")), ids=lambda recipe: recipe.name)
def test_each_recipe_reads(recipe):
    assert sgr.training.Settings.load(recipe).given()
