"""On car-parts: mirroring with swapped labels against none, and padding against stretching.

Usage: mirror_and_fit.py CACHE [SEED ...]. The training photos are squares, so one model serves both fits.
First, the shipped model is scored both ways on portrait crops of CamVid's test photos.
"""

import sys
from dataclasses import replace
from pathlib import Path

from scarce import DATA, car_parts

import sgr_keras as sgr
from sgr_keras.inference.evaluation import score

camvid = sgr.data.open_dataset(DATA / "camvid")
portraits = [(sample.image()[:, 120:360], sample.label()[:, 120:360]) for sample in camvid.splits["test"]]
predictor = sgr.inference.load_predictor(Path(__file__).parents[1] / "saved_models/camvid/model.tflite")
for fit in ("stretch", "pad"):
    predictor.preprocessing = replace(predictor.preprocessing, fit=fit)
    print(f"portrait CamVid, {fit}: {score(predictor, portraits, camvid.class_names).headline:.1%}")

dataset = car_parts()
data = sgr.training.prepare(dataset, cache=sys.argv[1])
for seed in map(int, sys.argv[2:] or range(3)):
    for flip in (True, False):
        result = sgr.training.train(data, sgr.training.Settings(seed=seed, frozen={"flip": flip}), quiet=True)
        curve = [f"{row['val_miou']:.1%}" for row in result.history if row["val_miou"] is not None]
        print(f"seed {seed}, flip {flip}: validation {', '.join(curve)}", flush=True)
        for fit in ("stretch", "pad"):
            result.model.preprocessing = replace(result.model.preprocessing, fit=fit)
            scores = sgr.inference.evaluate(sgr.inference.load_predictor(result.model), dataset, "test")
            print(f"  test, {fit}: {scores['miou']:.1%}", flush=True)
