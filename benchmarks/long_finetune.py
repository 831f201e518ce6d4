"""All of clothing, with and without clothing-tagged, fine-tuned for longer than the default.

long_finetune.py CACHE [--steps 2400] [--seed 0] [--rows ROW ...]
"""

import argparse
from dataclasses import replace

from scarce import DATA, clothing

import sgr_keras as sgr
from sgr_keras.training.settings import SHORT_FINETUNE
from sgr_keras.training.strategy import Team
from sgr_keras.training.teaching import inferred_samples
from sgr_keras.training.trainer import plan_run

ROWS = ["tagged", "matched", "masks alone"]


def show(row, result, dataset):
    test = sgr.inference.evaluate(sgr.inference.load_predictor(result.model), dataset, "test")
    print(f"{row}: validation {result.metrics['miou']:.2%}, test {test['miou']:.2%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache")
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", nargs="+", default=ROWS, choices=ROWS)
    options = parser.parse_args()
    dataset, length = clothing(), {"epochs": options.steps // 100, "validate_every": 1000, "crop": (352, 256)}
    settings = sgr.training.Settings(
        seed=options.seed, keep="last", frozen={"validate_every": 1000}, finetune=SHORT_FINETUNE | length
    )
    if rows := [row for row in options.rows if row != "masks alone"]:
        data = sgr.training.prepare([dataset, DATA / "clothing-tagged"], options.cache)
        planned = plan_run(data, settings, Team(sgr.training.default_strategy()))
        inferred = inferred_samples(planned)  # Both rows learn from the same masks.
        for row in rows:
            run = replace(
                planned, asked=settings.updated(teacher="dinov2_small") if row == "matched" else settings
            )
            run.begin()
            show(row, run.train(inferred), dataset)
    if "masks alone" in options.rows:
        data = sgr.training.prepare(dataset, options.cache)
        show("masks alone", sgr.training.train(data, settings.updated(variant="none"), quiet=True), dataset)


if __name__ == "__main__":
    main()
