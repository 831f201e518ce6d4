import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sgr_keras.files import atomic_path

# The real command, which sends itself SIGTERM when it comes to the named function.
STOPPED = """
import importlib, signal, sys
from sgr_keras.cli.main import main
module, function = sys.argv.pop(1).split(":")
setattr(importlib.import_module(module), function, lambda *_: signal.raise_signal(signal.SIGTERM))
main()
"""


@pytest.mark.parametrize(
    "command", ["shutil:copyfileobj inspect data.zip", "os:fsync graph build voc --out scratch/graph.json"]
)
def test_sigterm_leaves_no_temporary_folder(tmp_path, command):
    (scratch := tmp_path / "scratch").mkdir()
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("cat/1.jpg", "")
    environment = os.environ | {"TMPDIR": str(scratch)}
    result = subprocess.run([sys.executable, "-c", STOPPED, *command.split()], cwd=tmp_path, env=environment)
    assert (result.returncode, list(scratch.iterdir())) == (143, [])


def test_a_folder_survives_a_stop_while_it_is_replaced(tmp_path, monkeypatch):
    (folder := tmp_path / ("x" * 255)).mkdir()
    (folder / "old").touch()
    monkeypatch.setattr(Path, "replace", lambda *_: sys.exit())
    with pytest.raises(SystemExit), atomic_path(folder) as draft:
        draft.mkdir()
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "old"]
