import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Converting each tiny run would take longer than training it. The tests of the copy turn this on again.
os.environ["SGR_QUICK_START"] = "0"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A few words of a skipped test's name or reason, and how to run such tests.
HOW_TO_RUN = {
    "SGR_TEST_DATA": "Real data sets: set SGR_TEST_DATA to their folder.",
    "Model Garden": "Model Garden: run `make test-garden`.",
    "WordNet": "WordNet: install it, as with `apt install wordnet-base`.",
    "SGR_MEDIAPIPE_PYTHON": "MediaPipe: set SGR_MEDIAPIPE_PYTHON to a Python that has it, or run `.ci/run`.",
    "unshare": "MediaPipe: run as a user who may use Linux's `unshare -n`, which keeps it off the network.",
    "old_runtime": "Older TFLite runtimes: list their Pythons in SGR_OLD_TFLITE_PYTHONS, or run `.ci/run`.",
    "SGR_VULKAN_PREFIX": "LiteRT's GPU accelerator: install micromamba, and run `.ci/run`.",
    "Cannot download": "Pretrained weights: run again with a connection to huggingface.co.",
}


def pytest_terminal_summary(terminalreporter):
    """Says what was skipped and how to run it, in one line for each cause."""
    files = defaultdict(set)
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        known = (advice for words, advice in HOW_TO_RUN.items() if words in f"{report.nodeid} {reason}")
        files[next(known, reason)].add(Path(report.fspath).name)
    if files:
        terminalreporter.section("skipped, and how to run it")
    for advice, names in files.items():
        where = ", ".join(sorted(names)) if len(names) <= 2 else f"{len(names)} files"
        terminalreporter.line(f"{advice} ({where})")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SGR_TEST_DATA")
    if not folder:
        pytest.skip("SGR_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """The files that an example may name. The top of docs/reference.md lists them for the reader."""
    stored = Path(__file__).parent / "fixtures/version-2"
    folder = tmp_path_factory.mktemp("examples")
    shutil.copytree(stored / "run", folder / "run")
    shutil.copy(stored / "model.tflite", folder)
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
def sgr_cli(monkeypatch, capfd):
    """Runs `sgr ARGS` in this process, which saves importing TensorFlow again."""

    def run(*args):
        from sgr_keras.cli.main import main

        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["sgr", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(args, stop.value.code or 0, *capfd.readouterr())

    return run
