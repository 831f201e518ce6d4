import numpy as np
import pytest

import sgr_keras as sgr


@pytest.fixture
def graph():
    """Directed and weighted, with 4 classes among 6 nodes and 3 numbers a word, and a group listed first."""
    random = np.random.default_rng(0)
    adjacency = random.uniform(0.2, 1, (6, 6)) * (random.random((6, 6)) < 0.5) * (1 - np.eye(6))
    return sgr.KnowledgeGraph(
        ["vehicle", "car", "bus", "sky", "thing", "dog"],
        adjacency,
        random.normal(size=(6, 3)),
        parents={"car": ["vehicle"], "bus": ["vehicle"], "vehicle": ["thing"], "dog": ["thing"]},
    )


@pytest.fixture(scope="session")
def trained():
    """Gives a built layer or model weights of ordinary size, so that no term hides behind a small start."""

    def randomise(layer, seed=1):
        random = np.random.default_rng(seed)
        layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])
        return layer

    return randomise
