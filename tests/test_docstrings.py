"""Runs the examples in the package's docstrings, each docstring in a fresh folder of generated files."""

import contextlib
import doctest
import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sgr_keras as sgr
from sgr_keras.graph.wordnet.database import find_wordnet

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/fixtures/version-2"


def modules_with_examples():
    for file in sorted(ROOT.glob("sgr_keras/**/*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            yield ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """The files that an example may name. The top of docs/reference.md lists them for the reader."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(STORED / "run", folder / "run")
    shutil.copy(STORED / "model.tflite", folder)
    for kind in ("images", "masks"):
        (folder / "photos" / kind).mkdir(parents=True)
    (folder / "photos/classes.txt").write_text("sky\nroad\ncar\n")
    random = np.random.default_rng(0)
    for index in range(10):
        mask = random.integers(3, size=(2, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1)
        photo = 150 * np.eye(3)[mask] + random.integers(100, size=(32, 48, 3))
        Image.fromarray(photo.astype(np.uint8)).save(folder / f"photos/images/{index}.jpg")
        Image.fromarray(mask).save(folder / f"photos/masks/{index}.png")
    shutil.copy(folder / "photos/images/0.jpg", folder / "street.jpg")
    return folder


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
