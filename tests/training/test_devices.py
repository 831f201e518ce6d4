"""No GPU takes part: the driver, TensorFlow's answers and the installed libraries are all mocked."""

import os
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf

from sgr_keras.training import devices


@pytest.mark.parametrize(
    ("differences", "advice"),
    [
        ({"driver": None}, None),
        ({"gpus": ["GPU:0"]}, None),
        ({}, f'pip install "tensorflow[and-cuda]=={tf.__version__}"'),
        ({"visible": "-1"}, "CUDA_VISIBLE_DEVICES=-1 hides"),
        ({"built": False}, "built without CUDA"),
        ({"libraries": ["cudnn"]}, "check that `nvidia-smi` lists a GPU"),
    ],
)
def test_an_unseen_gpu_is_explained(monkeypatch, capfd, differences, advice):
    machine = {"driver": "nvidia-smi", "gpus": [], "visible": "0", "built": True, "libraries": []}
    machine |= differences
    monkeypatch.setattr(devices.shutil, "which", lambda name: machine["driver"])
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: machine["gpus"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", machine["visible"])
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: machine["built"])
    monkeypatch.setattr(devices.metadata, "distributions", lambda name: machine["libraries"])
    devices.report_unseen_gpu.__wrapped__()
    said = capfd.readouterr().err
    assert advice in said if advice else not said


@pytest.mark.skipif(os.name != "posix", reason="needs make")
def test_make_installs_cuda_where_there_is_a_driver(tmp_path):
    (tmp_path / "nvidia-smi").touch(mode=0o755)
    environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    def planned(*options):
        command = ["make", "--dry-run", "--always-make", "install", *options]
        return subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment, text=True)

    assert ".[gpu]" in planned()
    assert ".[gpu]" not in planned("GPU=")
