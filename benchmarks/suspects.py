"""How many wrong masks `sgr evaluate` ranks among its top tenth of suspects.

    python benchmarks/suspects.py MODEL DATA [--split val] [--seeds 5]

DATA has the classes of the built-in `clothing` hierarchy. For each seed, 5% of the photos are drawn at
random and their masks are corrupted: a class gives all its pixels to one of its siblings, drawn at random
from the classes with the same parent. There are three readings of which classes do so:

    every    every class in the mask that has a sibling. This is the headline figure.
    worn     the same, except hair and skin. They are siblings, and their swap is easy to see.
    one      one of the worn classes, however small its region.

For comparison, the photos are also ranked by their score alone. The suspect score was chosen on seeds from
100 up.
"""

import argparse
from dataclasses import replace

import numpy as np

import sgr_keras as sgr
from sgr_keras.inference.suspects import find_suspects

CORRUPTED, TOP = 0.05, 0.1
READINGS = ("every", "worn", "one")


def siblings_by_id(names):
    parents = sgr.KnowledgeGraph.load("clothing").parents
    above = [set(parents.get(name, ())) for name in names]
    return [[j for j, other in enumerate(above) if j != i and own & other] for i, own in enumerate(above)]


def corrupted(sample, reading, names, siblings, random):
    mask = sample.label()
    swapped = [
        class_id
        for class_id in np.unique(mask[mask >= 0])
        if siblings[class_id] and (reading == "every" or names[class_id] not in ("hair", "skin"))
    ]
    if reading == "one" and swapped:
        swapped = [random.choice(swapped)]
    wrong = mask.copy()
    for class_id in swapped:
        wrong[mask == class_id] = random.choice(siblings[class_id])
    return replace(sample, label=lambda: wrong)


def share_found(ranking, places):
    top = np.argsort(ranking, kind="stable")[: round(TOP * len(ranking))]
    return np.isin(places, top).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--split", default="val")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    predictor, dataset = sgr.inference.load_predictor(arguments.model), sgr.data.open_dataset(arguments.data)
    names, siblings = dataset.class_names, siblings_by_id(dataset.class_names)
    clean = sgr.inference.examine(predictor, dataset, arguments.split)
    count = round(CORRUPTED * len(clean.photos))
    print(f"mIoU {clean.figures['miou']:.1%}; {count} of {len(clean.photos)} masks corrupted")
    print(f"{'reading':8} {'by score':>8} {'by suspicion':>12}  for each seed")
    for reading in READINGS:
        found = []
        for seed in range(arguments.seeds):
            random, photos = np.random.default_rng(seed), list(clean.photos)
            places = random.choice(len(photos), count, replace=False)
            samples = [corrupted(photos[i].sample, reading, names, siblings, random) for i in places]
            # The other photos' regions do not change, so the model need not see them again.
            changed = sgr.inference.examine(predictor, replace(dataset, splits={"test": samples}), "test")
            for place, photo in zip(places, changed.photos, strict=True):
                photos[place] = photo
            suspects = find_suspects([photo.regions for photo in photos], len(clean.confusion.class_names))
            rankings = [photo.score for photo in photos], [-suspect.suspicion for suspect in suspects]
            found.append([share_found(ranking, places) for ranking in rankings])
        by_score, by_suspicion = np.mean(found, axis=0)
        each = " ".join(f"{share:.0%}" for _, share in found)
        print(f"{reading:8} {by_score:8.0%} {by_suspicion:12.0%}  {each}", flush=True)


if __name__ == "__main__":
    main()
