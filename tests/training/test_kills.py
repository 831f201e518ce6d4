import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "kills.py"


@pytest.mark.skipif(sys.platform != "linux", reason="forks its workers")
@pytest.mark.parametrize(("workers", "kills"), [(1, 3), (2, 1)])
def test_a_killed_run_ends_as_if_it_never_was(workers, kills):
    command = [sys.executable, SCRIPT, f"--workers={workers}", f"--kills={kills}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stdout.startswith(f"{kills} kills")
