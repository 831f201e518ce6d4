"""Peak memory and time of `sgr predict` on a 6000 × 4000 photo.

    python benchmarks/large_photo.py [MODEL...]

Without MODEL it builds the default segmenter, untrained, with 182 classes. Its answers are noisier than a
trained model's, which is the slow case. The photo is generated. Rows past 2 GB are marked.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT_MB = 2000
SETTINGS = [[], ["--window", "1000x1500"], ["--flip", "--min-confidence", "0.5"]]
ANY_SIZE_SETTINGS = [["--scales", "0.75,1,1.5", "--flip"]]


def write_inputs(folder, with_models):
    import numpy as np
    from PIL import Image

    patches = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8))
    patches.resize((6000, 4000), Image.Resampling.BICUBIC).save(folder / "photo.jpg")
    if with_models:
        import sgr_keras as sgr

        graph = sgr.KnowledgeGraph.load("coco-stuff")
        model = sgr.models.build_segmenter(graph, weights=None, input_size=(360, 480))
        # Gives the batch normalisation real statistics, without which the whole photo gets one class.
        for _ in range(30):
            model(np.asarray(patches.resize((128, 96)), "float32")[None], training=True)
        model.save(folder / "182-classes.keras")
        sgr.export.export_tflite(model, folder / "182-classes.tflite")
        sgr.export.export_savedmodel(model, folder / "182-classes.saved")


def measure(model, folder, settings):
    command = [
        sys.executable,
        "-m",
        "sgr_keras",
        "predict",
        model,
        folder / "photo.jpg",
        "--out",
        folder / "out",
    ]
    start = time.perf_counter()
    process = subprocess.Popen([*command, *settings], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"sgr predict failed on {model}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    row = f"{model.name:20} {' '.join(settings):30} {megabytes:8.0f} {seconds:7.1f} {cpu:6.1f}"
    print(row + "  over the limit" * (megabytes > LIMIT_MB), flush=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, models = Path(scratch), [Path(path) for path in sys.argv[1:]]
        # In another process, because a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_inputs, args=(folder, not models))
        writer.start()
        writer.join()
        if writer.exitcode:
            sys.exit(1)
        print(f"{'model':20} {'settings':30} {'peak MB':>8} {'seconds':>7} {'CPU s':>6}")
        for model in models or sorted(folder.glob("182-classes.*")):
            for settings in SETTINGS + ANY_SIZE_SETTINGS * (model.suffix != ".tflite"):
                measure(model, folder, settings)


if __name__ == "__main__":
    main()
