"""Speed and memory of reading data: the input pipeline, cached features and `sgr inspect`.

    python benchmarks/pipeline.py [CAMVID] [--only inspect|scaling|crops|features|large]

Each row runs in its own process, so that its peak memory is its own. Needs Linux.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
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


def large_photos(camvid):
    """From the second epoch on, with 160 of CamVid's photos enlarged to 2048 × 1024 and saved as PNG."""
    from PIL import Image

    from sgr_keras.data import Augmentation
    from sgr_keras.data.pipeline import batches
    from sgr_keras.preprocessing import Preprocessing, resize_image, resize_mask

    with tempfile.TemporaryDirectory() as folder:
        samples, size = [], (1024, 2048)
        for index, sample in enumerate(camvid[:160]):
            path = Path(folder) / f"{index}.png"
            Image.fromarray(resize_image(sample.image(), size)).save(path, compress_level=1)
            samples.append(replace(sample, photo=path, label=lambda s=sample: resize_mask(s.label(), size)))
        for framing in (Preprocessing((320, 624), "pad"), Preprocessing((416, 416), "pad", (416, 416))):
            stream = iter(batches(samples, framing, BATCH, augment=Augmentation()))
            for _ in range(len(samples) // BATCH):
                next(stream)
            print(f"{framing}: {rate(stream, 100)}")


def child(job, camvid, copies):
    from sgr_keras.data import Augmentation, open_dataset
    from sgr_keras.data.features import FeatureCache
    from sgr_keras.data.pipeline import batches

    if job == "large":
        return large_photos(open_dataset(camvid).splits["train"])
    # Each copy is decoded and cached apart, as another photo would be.
    samples = [replace(sample) for sample in list(open_dataset(camvid).splits["train"]) * copies]
    if job == "crops":
        print(rate(batches(samples, SIZE, BATCH, augment=Augmentation()), 400))
        return
    import keras

    # A stand-in that costs next to nothing to run, with 0.5 MB of float16 features a photo.
    photo = keras.Input((None, None, 3))
    backbone = keras.Model(photo, [keras.layers.Conv2D(384, 1, strides=16)(photo)])
    cache = FeatureCache(backbone, samples[: len(samples) // copies], SIZE, views=copies)
    print(rate(cache.batches(BATCH), 400))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", nargs="?", default=Path(os.environ.get("SGR_TEST_DATA", ".")) / "camvid")
    parser.add_argument("--only", choices=["inspect", "scaling", "crops", "features", "large"])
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
    if options.only in (None, "large"):
        output, _, _, peak = measured(__file__, options.camvid, "--only", "large", "--child", 1)
        print(f"2048 × 1024 PNGs, {peak:.0f} MB peak\n{output}", flush=True)
    for job in ("crops", "features"):
        for copies in (1, 10) if options.only in (None, job) else ():
            output, _, _, peak = measured(__file__, options.camvid, "--only", job, "--child", copies)
            print(
                f"{job + ',':<9} CamVid × {copies:<2} at 360 × 480 {peak:6.0f} MB peak {output}", flush=True
            )


if __name__ == "__main__":
    main()
