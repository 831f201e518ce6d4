"""Node classification: Cora with Kipf and Welling's settings, and Zachary's karate club.

    python benchmarks/cora.py [CORA.NPZ] [--seeds 40] [--peer PYTHON]

PYTHON is an interpreter that has PyTorch Geometric, for cora_pyg.py. Every run is 200 epochs, with no early
stopping. Its time covers building the model, training and predicting, but not imports.
"""

import argparse
import os
import runpy
import subprocess
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from sgr_keras.nodes import NodeClassifier

HERE = Path(__file__).parent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cora", nargs="?", default=Path(os.environ.get("SGR_TEST_DATA", "."), "cora.npz"))
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--peer")
    options = parser.parse_args()

    cora = np.load(options.cora)
    labels, train, test = cora["labels"], cora["train_idx"], cora["test_idx"]
    features = sparse.csr_array(cora["features"] / cora["features"].sum(axis=1, keepdims=True))
    edges = sparse.coo_array((np.ones(len(cora["edges"])), cora["edges"].T), shape=(len(labels),) * 2)
    accuracies, seconds = [], []
    for seed in range(options.seeds):
        start = time.perf_counter()
        model = NodeClassifier(edges.maximum(edges.T), labels.max() + 1, features, seed=seed)
        model.fit_quickly(train, labels[train])
        accuracies.append(100 * np.mean(model(test).numpy().argmax(axis=1) == labels[test]))
        seconds.append(time.perf_counter() - start)
    print(
        f"Cora, sgr-keras: {np.mean(accuracies):.2f}% ± {np.std(accuracies):.2f} over {options.seeds} seeds, "
        f"median {np.median(seconds):.2f} s a run",
        flush=True,
    )
    tens = [f"{np.mean(accuracies[first : first + 10]):.2f}" for first in range(0, options.seeds, 10)]
    print(f"  each ten seeds in turn: {', '.join(tens)}", flush=True)
    if options.peer:
        subprocess.run([options.peer, HERE / "cora_pyg.py", options.cora], check=True)

    club = runpy.run_path(str(HERE.parent / "examples" / "karate_club.py"))
    right = [int((club["train"](seed)[2] == club["FACTIONS"]).sum()) for seed in range(10)]
    print(f"Karate club: median {np.median(right):g} of 34; by seed {right}")


if __name__ == "__main__":
    main()
