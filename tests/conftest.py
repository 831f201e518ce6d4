import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Converting each tiny run would take longer than training it. The tests of the copy turn this on again.
os.environ["SGR_QUICK_START"] = "0"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SGR_TEST_DATA")
    if not folder:
        pytest.skip("SGR_TEST_DATA is not set")
    return Path(folder)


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
