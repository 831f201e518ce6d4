"""Trains with defaults on generated 12-megapixel photos with thin lines, and scores new ones.

Usage: thin_lines.py FOLDER.
"""

import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

LINE_WIDTH = 9


def scene(seed, size):
    """Dark lines over a mottled wall, with dark blots that are not labelled."""
    rng, (height, width) = np.random.default_rng(seed), size
    mottle = rng.integers(110, 220, (height // 100, width // 100, 3), np.uint8)
    photo = Image.fromarray(mottle).resize((width, height), Image.Resampling.BICUBIC)
    mask = Image.new("L", (width, height))
    for x, y, side in rng.integers((0, 0, 40), (width, height, 160), (25, 3)).tolist():
        ImageDraw.Draw(photo).ellipse((x, y, x + side, y + side), tuple(rng.integers(40, 90, 3).tolist()))
    for _ in range(4):
        points = [tuple(point) for point in rng.integers((width, height), size=(3, 2)).tolist()]
        ImageDraw.Draw(photo).line(points, tuple(rng.integers(40, 90, 3).tolist()), LINE_WIDTH)
        ImageDraw.Draw(mask).line(points, 1, LINE_WIDTH)
    grain = rng.integers(24, size=(height, width, 1), dtype=np.uint8)
    return Image.fromarray(np.minimum(photo, 231) + grain), mask


def write_photos(folder):
    for index, split in enumerate(["train"] * 12 + ["val"] * 2 + ["test"] * 4):
        photo, mask = scene(index, (3000, 4000) if index % 2 else (4000, 3000))
        for kind, picture, suffix in (("images", photo, "jpg"), ("masks", mask, "png")):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
            picture.save(folder / kind / split / f"{index}.{suffix}")
    (folder / "classes.txt").write_text("background\nline\n")


def sgr(*arguments):
    command = [sys.executable, "-m", "sgr_keras", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    photos, run = Path(sys.argv[1]) / "photos", Path(sys.argv[1]) / "run"
    if not photos.exists():
        write_photos(photos)
    sgr("train", photos, "--out", run, "--overwrite")
    scores = json.loads(sgr("evaluate", run, photos, "--split", "test", "--json"))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"IoU of the lines {scores['per_class_iou']['line']:.3f}, peak memory {usage.ru_maxrss / 1e6:.2f} GB"
    )
