"""Our quantiser beside ai-edge-quantizer: accuracy, size, time and the oldest runtime that each file names.

    python benchmarks/quantizers.py MODEL.keras DATA PEERS_PYTHON [--split test] [--keep FOLDER]

PEERS_PYTHON has ai-edge-quantizer 0.10. Both start from one float32 file and calibrate on the same training
photos. Times are processor time on one thread. --keep leaves the files there, for mobile.py.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from mobile import median_ms

import sgr_keras as sgr
from sgr_keras.export import integer, quantize
from sgr_keras.export.convert import to_flat_model
from sgr_keras.export.flatbuffer import FlatModel
from sgr_keras.export.job import Job
from sgr_keras.export.photos import calibration_inputs
from sgr_keras.export.profile import ready_interpreter, xnnpack_partitions
from sgr_keras.export.versions import min_runtime, raise_versions
from sgr_keras.inference.predictor import Predictor


def write_ours(folder, photos):
    edits = {
        "float16": quantize.to_float16,
        "dynamic": quantize.to_dynamic,
        "int8": lambda model: quantize.to_int8(model, photos),
        "integer": lambda model: integer.to_integer(model, photos),
    }
    for name, edit in edits.items():
        model = FlatModel((folder / "float32.tflite").read_bytes())
        edit(model)
        raise_versions(model)
        (folder / f"ours-{name}.tflite").write_bytes(model.to_bytes())


class Runner:
    """Runs any file on photos in 0–255, whichever types its input and output have."""

    def __init__(self, content, description):
        self.interpreter, self.description = ready_interpreter(content, 1), description

    def __call__(self, batch):
        return np.concatenate([self.logits(photo[None].astype(np.float32)) for photo in batch])

    def logits(self, photo):
        (source,), (result,) = self.interpreter.get_input_details(), self.interpreter.get_output_details()
        scale, zero = source["quantization"]
        if scale:
            limits = np.iinfo(source["dtype"])
            photo = np.rint(photo / scale + zero).clip(limits.min, limits.max)
        self.interpreter.set_tensor(source["index"], photo.astype(source["dtype"]))
        self.interpreter.invoke()
        scale, zero = result["quantization"]
        return (self.interpreter.get_tensor(result["index"]).astype(np.float32) - zero) * (scale or 1)


def print_row(path, description, dataset, split):
    content = path.read_bytes()
    try:
        runner = Runner(content, description)
        miou = 100 * sgr.inference.evaluate(Predictor(runner), dataset, split)["miou"]
    except (RuntimeError, ValueError) as error:
        print(f"{path.stem:28} does not run: {' '.join(str(error).split())[:150]}")
        return
    (ms,) = median_ms({path: runner.interpreter}, 4, time.process_time).values()
    model = FlatModel(content)
    float_ops = sum(model.dtype(op.outputs[0]) == "float32" for op in model.ops)
    counts = f"{xnnpack_partitions(runner.interpreter):11} {float_ops:10} {min_runtime(model):>8}"
    print(f"{path.stem:28} {miou:6.2f} {len(content) / 1e6:6.2f} {ms:6.1f} {counts}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("python")
    parser.add_argument("--split", default="val")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    dataset = sgr.data.open_dataset(arguments.data).with_validation()
    job = Job(sgr.models.load_model(arguments.model), None, dataset, None)
    photos = calibration_inputs(None, job.dataset, job.described)

    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        float32 = to_flat_model(job.network, job.checked_size, "scores")
        for index, tensor in enumerate(float32.tensors):  # ai-edge-quantizer tells tensors apart by name.
            if index not in float32.graph.inputs:
                tensor.name += f";{index}".encode()
        (folder / "float32.tflite").write_bytes(float32.to_bytes())
        np.save(folder / "photos.npy", photos)
        write_ours(folder, photos)
        theirs = [arguments.python, Path(__file__).with_name("quantizers_peer.py"), folder]
        subprocess.run(theirs, check=True, stdout=subprocess.DEVNULL)
        print(f"{'':28}   mIoU     MB     ms  partitions  float ops  runtime")
        for path in sorted(folder.glob("*.tflite")):
            print_row(path, job.stored, dataset, arguments.split)


if __name__ == "__main__":
    main()
