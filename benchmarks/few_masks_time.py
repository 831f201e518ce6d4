"""Time and memory of one run from 72 of clothing's masks and many tags, with no cached features.

    few_masks_time.py [--photos 1796] [--config RECIPE.yaml]

The tagged photos are the rest of clothing's, and then those of clothing-tagged.
"""

import argparse
import resource
import time
from dataclasses import replace

from scarce import DATA, clothing, with_masks_for

import sgr_keras as sgr

MASKS = 72


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=1796)
    parser.add_argument("--config")
    options = parser.parse_args()
    began = time.perf_counter()
    dataset = with_masks_for(clothing(), MASKS, seed=0)
    tagged = [*dataset.unmasked, *sgr.data.open_dataset(DATA / "clothing-tagged").unmasked]
    dataset = replace(dataset, unmasked=tagged[: options.photos - MASKS])
    settings = sgr.training.Settings.load(options.config) if options.config else None
    model = sgr.training.train(dataset, settings, quiet=True).model
    wall, processor = time.perf_counter() - began, time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    miou = sgr.inference.evaluate(sgr.inference.load_predictor(model), dataset, "test")["miou"]
    print(
        f"{MASKS + len(dataset.unmasked)} photos: {wall:.0f} s, {processor:.0f} s of CPU time, "
        f"{peak:.1f} GB, test mIoU {miou:.1%}"
    )


if __name__ == "__main__":
    main()
