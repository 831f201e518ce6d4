"""The default against `--variant none` on fully labelled photos, on the test splits.

    never_worse.py OUT [SET ...] [--seeds 3] [--cache DIR]

Each set is one `sgr compare`, and the same command resumes. It prints every set that OUT holds.
"""

import argparse
import json
from pathlib import Path

from few_masks import with_spread
from scarce import DATA, car_parts, clothing

import sgr_keras as sgr
from sgr_keras.training.compare import compare

SETS = {"camvid": lambda: DATA / "camvid", "clothing": clothing, "car-parts": car_parts}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("sets", nargs="*", help=f"Of {', '.join(SETS)}.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", help="Keeps frozen features.")
    options = parser.parse_args()
    # A comparison keeps the last epoch, so validating earlier ones would only cost time.
    settings = sgr.training.Settings(frozen={"validate_every": 1000})
    for name in options.sets:
        data = sgr.training.prepare(SETS[name](), options.cache)
        compare(data, settings, options.out / name, options.seeds, print, "test", ["default", "no SGR"])
    for name in SETS:
        if (results := options.out / name / "comparison.json").exists():
            for row, trials in json.loads(results.read_text())["trials"].items():
                print(
                    f"{name}, {row}, {len(trials)} seeds: {with_spread([trial['miou'] for trial in trials])}"
                )


if __name__ == "__main__":
    main()
