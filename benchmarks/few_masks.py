"""What tags and the hierarchy are worth. Each job is one `sgr compare`, with the defaults, on a test split.

    few_masks.py OUT [JOB ...] [--seeds 3] [--cache DIR] [--version 2]

The same command resumes. It prints every job that OUT holds.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scarce import DATA, car_parts, clothing, with_masks_for, without_classes

import sgr_keras as sgr
from sgr_keras.training.compare import compare
from sgr_keras.training.settings import VERSION

FIVE = ["boots", "shorts", "blazer", "sweater", "purse"]
OTHERS = ["skirt", "coat", "sandals", "t-shirt", "stockings"]  # Nothing was tuned on these.
BACK, TAIL = ["back_bumper", "back_glass"], ["tailgate", "back_right_door"]
GRAPH_FREE = ["no edges", "shuffled"]
# Each job's data, its rows beside the default, and the classes whose mean IoU is printed too.
JOBS = {
    "clothing": (clothing, [], [FIVE, OTHERS]),
    "five": (lambda: without_classes(clothing(), FIVE), GRAPH_FREE, [FIVE]),
    "others": (lambda: without_classes(clothing(), OTHERS), ["no edges"], [OTHERS]),
    "tenth": (lambda: with_masks_for(clothing(), 72, seed=0), ["masks alone"], []),
    "tenth-and-tagged": (lambda: [with_masks_for(clothing(), 72, seed=0), DATA / "clothing-tagged"], [], []),
    "all-and-tagged": (lambda: [clothing(), DATA / "clothing-tagged"], [], []),
    "cars": (car_parts, [], [BACK, TAIL]),
    "back": (lambda: without_classes(car_parts(), BACK), ["no edges"], [BACK]),
    "tail": (lambda: without_classes(car_parts(), TAIL), ["no edges"], [TAIL]),
}


def with_spread(shares):
    spread = f" ± {100 * np.std(shares, ddof=1):.1f}" if len(shares) > 1 else ""
    return f"{100 * np.mean(shares):.1f}{spread}"


def show(job, results):
    for row, trials in json.loads(results.read_text())["trials"].items():
        if trials:
            line = (
                f"{job}, {row}, {len(trials)} seeds: mIoU {with_spread([trial['miou'] for trial in trials])}"
            )
            for names in JOBS[job][2]:
                scores = np.array([[trial["per_class_iou"][name] or 0 for name in names] for trial in trials])
                each = ", ".join(
                    f"{name} {100 * iou:.1f}" for name, iou in zip(names, scores.mean(0), strict=True)
                )
                line += f"; {with_spread(scores.mean(1))} on {each}"
            print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("jobs", nargs="*", help=f"Of {', '.join(JOBS)}.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", help="Keeps frozen features, which the jobs share.")
    parser.add_argument("--version", type=int, default=VERSION, help="Of the recipe, and so of its defaults.")
    options = parser.parse_args()
    # A comparison keeps the last epoch, so validating earlier ones would only cost time.
    settings = sgr.training.Settings(version=options.version, frozen={"validate_every": 1000})
    for job in options.jobs:
        datasets, rows, _ = JOBS[job]
        data = sgr.training.prepare(datasets(), options.cache)
        compare(data, settings, options.out / job, options.seeds, print, "test", ["default", *rows])
    for job in JOBS:
        if (results := options.out / job / "comparison.json").exists():
            show(job, results)


if __name__ == "__main__":
    main()
