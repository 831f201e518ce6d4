"""Runs exported files on LiteRT's real GPU accelerator, with Mesa's software Vulkan driver as the GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sgr_keras.export import export_tflite

ON_GPU = """
import sys
import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import GpuOptions, Options

options = Options(hardware_accelerators=HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=True))
model = CompiledModel.from_file(sys.argv[1], options=options)
assert model.is_fully_accelerated()
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
inputs[0].write(np.load("photo.npy"))
model.run_by_index(0, inputs, outputs)
np.save("scores.npy", outputs[0].read(int(sys.argv[2]), np.float32))
"""


@pytest.fixture
def gpu_error(scenes, invoke, tmp_path):
    if not (prefix := os.environ.get("SGR_VULKAN_PREFIX")):
        pytest.skip("SGR_VULKAN_PREFIX does not name an installation of lavapipe and the Vulkan loader")
    driver = next(Path(prefix).glob("share/vulkan/icd.d/lvp*.json"))
    environment = os.environ | {"LD_LIBRARY_PATH": f"{prefix}/lib", "VK_ICD_FILENAMES": str(driver)}

    def measure(path):
        photo = scenes[0][-1:].astype("float32")
        expected = invoke(path.read_bytes(), photo).ravel()
        np.save(tmp_path / "photo.npy", photo)
        command = [sys.executable, "-c", ON_GPU, path, str(expected.size)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return np.linalg.norm(np.load(tmp_path / "scores.npy") - expected) / np.linalg.norm(expected)

    return measure


def test_default_segmenter(gpu_error, files):
    assert gpu_error(files / "none.tflite") < 1e-4


def test_int8(gpu_error, segmenter, scenes, tmp_path):
    report = export_tflite(
        segmenter,
        tmp_path / "m.tflite",
        quantize="int8",
        calibration=scenes[0],
        samples=[(scenes[0][0], None)],
    )
    assert gpu_error(report.path) < 0.03


@pytest.mark.parametrize("options", [{"variant": "paper"}, {"propagation": "attention", "classify": True}])
def test_own_model(gpu_error, own_model, tmp_path, options):
    assert gpu_error(export_tflite(own_model(**options), tmp_path / "m.tflite").path) < 1e-4
