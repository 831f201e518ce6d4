import numpy as np
import pytest

from sgr_keras import KnowledgeGraph

CLASSES = ["car", "bus", "tree", "sky"]
PARENTS = {
    "car": ["vehicle"],
    "bus": ["vehicle"],
    "vehicle": ["object"],
    "tree": ["object"],
    "object": ["entity"],
    "sky": ["entity"],
}
COLOURS = np.uint8([[255, 0, 0], [255, 0, 255], [0, 255, 0], [0, 0, 255]])


@pytest.fixture(scope="session")
def graph():
    names = ["entity", "object", "vehicle", *reversed(CLASSES)]
    adjacency = [[b in PARENTS.get(a, ()) or a in PARENTS.get(b, ()) for b in names] for a in names]
    return KnowledgeGraph(names, np.float32(adjacency), parents=PARENTS, classes=CLASSES)


class ColourModel:
    """Stands in for an exported model: a class's logit is how near a pixel is to the class's colour."""

    colours = COLOURS

    def __init__(self, graph, task="segmentation", size=(16, 24)):
        self.description = {
            "task": task,
            "class_names": CLASSES,
            "input_size": size,
            "graph": graph.to_dict(),
        }
        self.shapes = []

    def __call__(self, batch):
        self.shapes.append(batch.shape)
        logits = -np.abs(batch[..., None, :] - COLOURS).sum(-1) / 32
        return logits if self.description["task"] == "segmentation" else logits.mean((1, 2))


@pytest.fixture
def colour_model(graph):
    return lambda *args, **kwargs: ColourModel(graph, *args, **kwargs)
