"""Runs the examples in the package's docstrings, each docstring in a fresh folder of generated files."""

import contextlib
import doctest
import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import sgr_keras as sgr
from sgr_keras.graph.wordnet.database import find_wordnet

ROOT = Path(__file__).parents[1]


def modules_with_examples():
    for file in sorted(ROOT.glob("sgr_keras/**/*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            yield ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture
def no_downloads(monkeypatch):
    def refuse(repository, *_, **__):
        pytest.fail(f"An example asks for the weights of {repository}.")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", refuse)


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_the_examples_run(name, example_files, no_downloads, tmp_path):
    if name == "sgr_keras.garden":
        pytest.importorskip("official", reason="Model Garden is not installed; `make test-garden` has it")
    module = importlib.import_module(name)
    docstrings = doctest.DocTestFinder().find(module, extraglobs={"sgr": sgr, "np": np, "Path": Path})
    docstrings = [docstring for docstring in docstrings if docstring.examples]
    assert docstrings
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failures = []
    runnable = [one for one in docstrings if find_wordnet() or not one.name.endswith("wordnet")]
    for docstring in runnable:
        with contextlib.chdir(shutil.copytree(example_files, tmp_path / docstring.name)):
            runner.run(docstring, out=failures.append)
    assert not failures, "".join(failures)
    if runnable != docstrings:
        pytest.skip("WordNet is not installed; `apt install wordnet-base` has it")
