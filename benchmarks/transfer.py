"""Does `--init` pay? From half of `clothing` with coarse labels to a few other photos with fine ones.

    python benchmarks/transfer.py CLOTHING_FOLDER

The coarse labels are the groups of the built-in graph. Scores are on the validation split, with fine labels.
"""

import argparse
import tempfile

import numpy as np

import sgr_keras as sgr


def arrays(samples, new_ids):
    return [sample.image() for sample in samples], [new_ids[sample.label()] for sample in samples]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--photos", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    dataset, graph = sgr.data.open_dataset(arguments.data), sgr.KnowledgeGraph.load("clothing")
    train, val, fine_names = dataset.splits["train"], dataset.splits["val"], dataset.class_names
    groups = [graph.parents.get(name, (name,))[0] for name in fine_names]
    coarse_names, coarse_ids = np.unique(groups, return_inverse=True)
    coarse = sgr.data.from_arrays(
        *arrays(train[::2], coarse_ids), coarse_names.tolist(), arrays(val[:8], coarse_ids)
    )
    same = np.arange(len(fine_names))
    few = [train[1::2][i] for i in np.random.default_rng(0).permutation(len(train) // 2)[: arguments.photos]]
    fine = sgr.training.prepare(sgr.data.from_arrays(*arrays(few, same), fine_names, arrays(val, same)))
    settings = sgr.training.Settings(
        graph="clothing", size=(481, 320), keep="last", frozen={"validate_every": 999}
    )
    with tempfile.TemporaryDirectory() as run:
        sgr.training.train(coarse, settings, run, quiet=True)
        for title, start in (("afresh", {}), ("--init", {"init": run})):
            scores = [
                100 * sgr.training.train(fine, settings.updated(start, seed=seed), quiet=True).metrics["miou"]
                for seed in range(arguments.seeds)
            ]
            print(f"{title}: mIoU {np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}")


if __name__ == "__main__":
    main()
