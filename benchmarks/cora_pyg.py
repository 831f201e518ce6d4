"""The peer for cora.py: the same network and settings in PyTorch Geometric. Runs in its own environment.

"dense" features are how PyTorch Geometric's Cora comes. "sparse" ones are how ours are held.
"""

import sys
import time

import numpy as np
import torch
import torch_geometric
from torch.nn import functional
from torch_geometric.nn import GCNConv

SEEDS = 2


def dropped(features, training):
    if not features.is_sparse:
        return functional.dropout(features, 0.5, training)
    values = functional.dropout(features.values(), 0.5, training)
    return torch.sparse_coo_tensor(features.indices(), values, features.shape, is_coalesced=True)


def run(features, edges, labels, train, test):
    first = GCNConv(features.shape[1], 16, cached=True, bias=False)
    second = GCNConv(16, int(labels.max()) + 1, cached=True, bias=False)

    def logits(training):
        return second(dropped(first(dropped(features, training), edges).relu(), training), edges)

    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimizer = torch.optim.Adam(groups, lr=0.01)
    for _ in range(200):
        optimizer.zero_grad()
        functional.cross_entropy(logits(True)[train], labels[train]).backward()
        optimizer.step()
    return 100 * (logits(False)[test].argmax(dim=1) == labels[test]).float().mean().item()


def main(path):
    cora = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
    dense = cora["features"].float() / cora["features"].sum(dim=1, keepdim=True)
    edges = torch_geometric.utils.to_undirected(cora["edges"].long().T)
    split = [cora[name].long() for name in ("labels", "train_idx", "test_idx")]
    for name, features in {"dense": dense, "sparse": dense.to_sparse()}.items():
        accuracies, seconds = [], []
        for seed in range(SEEDS):
            torch.manual_seed(seed)
            start = time.perf_counter()
            accuracies.append(run(features, edges, *split))
            seconds.append(time.perf_counter() - start)
        print(
            f"Cora, PyTorch Geometric {torch_geometric.__version__}, {name} features: "
            f"{np.mean(accuracies):.2f}% over {SEEDS} seeds, best {min(seconds):.2f} s a run"
        )


if __name__ == "__main__":
    main(sys.argv[1])
