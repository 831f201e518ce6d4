"""Speed and memory of reading data: the input pipeline, cached features and `sgr inspect`.

    python benchmarks/pipeline.py [CAMVID] [--only inspect|scaling|crops|features]

Each row runs in its own process, so that its peak memory is its own. Needs Linux.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE, BATCH = (360, 480), 8


def measured(*arguments):
    """Runs Python. Gives its output, wall seconds, CPU seconds and peak MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return (
        output.strip(),
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss / 1024,
    )


def inspect_row(title, folder, scratch):
    _, wall, cpu, peak = measured("-m", "sgr_keras", "inspect", folder, "--sheet", scratch / "sheet.jpg")
    print(f"sgr inspect, {title:<26} {wall:6.2f} s {cpu:6.2f} CPU s {peak:6.0f} MB", flush=True)


def generated(folder, count):
    """`count` links to one generated 32 × 32 photo and mask."""
    from PIL import Image

    for kind, picture in (
        ("images", Image.effect_noise((32, 32), 60)),
        ("masks", Image.new("L", (32, 32), 1)),
    ):
        (folder / kind).mkdir(parents=True)
        picture.save(folder / kind / "0.png")
        for number in range(1, count):
            os.link(folder / kind / "0.png", folder / kind / f"{number}.png")
    (folder / "classes.txt").write_text("a\nb\nc")
    return folder


def rate(batches, steps):
    iterator = iter(batches)
    next(iterator)
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(steps):
        next(iterator)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return f"{steps * BATCH / wall:6.0f} a second {1000 * cpu / steps / BATCH:5.2f} CPU ms each"


def child(job, camvid, copies):
    from sgr_keras.data import Augmentation, open_dataset
    from sgr_keras.data.features import FeatureCache
    from sgr_keras.data.pipeline import batches

    # Repeated samples are decoded and cached apart, as different photos would be.
    samples = list(open_dataset(camvid).splits["train"]) * copies
    if job == "crops":
        print(rate(batches(samples, SIZE, BATCH, augment=Augmentation()), 400))
        return
    import keras

    # A stand-in that costs next to nothing to run, with 0.5 MB of float16 features a photo.
    photo = keras.Input((None, None, 3))
    backbone = keras.Model(photo, [keras.layers.Conv2D(384, 1, strides=16)(photo)])
    cache = FeatureCache(backbone, samples, SIZE)
    print(
        rate(cache.batches(BATCH), 400),
        f"({cache.nbytes / 2**20:.0f} MB {'on disk' if cache.on_disk else 'held'})",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", nargs="?", default=Path(os.environ.get("SGR_TEST_DATA", ".")) / "camvid")
    parser.add_argument("--only", choices=["inspect", "scaling", "crops", "features"])
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if options.child:
        return child(options.only, options.camvid, options.child)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.only in (None, "inspect"):
            inspect_row("CamVid", options.camvid, scratch)
        if options.only in (None, "scaling"):
            for count in (20, 2_000, 20_000):
                inspect_row(f"{count:,} generated photos", generated(scratch / "set", count), scratch)
                shutil.rmtree(scratch / "set")
    for job in ("crops", "features"):
        for copies in (1, 10) if options.only in (None, job) else ():
            output, _, _, peak = measured(__file__, options.camvid, "--only", job, "--child", copies)
            print(
                f"{job + ',':<9} CamVid × {copies:<2} at 360 × 480 {peak:6.0f} MB peak {output}", flush=True
            )


if __name__ == "__main__":
    main()
