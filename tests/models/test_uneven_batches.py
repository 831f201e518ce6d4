import json
import subprocess
import sys
from pathlib import Path

import numpy as np


def test_two_replicas_equal_one_device_when_the_last_batch_leaves_one_of_them_empty():
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("uneven_batches.py")], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-4000:]
    one, two = json.loads(done.stdout.splitlines()[-1])
    assert set(two) == {"weights", "loss", "labels_loss", "votes_loss", "presence_loss", "miou"}
    for name, values in two.items():
        np.testing.assert_allclose(values, one[name], atol=1e-4, equal_nan=False, err_msg=name)
