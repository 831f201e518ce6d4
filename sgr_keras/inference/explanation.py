"""What a model's SGR layer saw in one photo."""

from dataclasses import dataclass

import keras
import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.inference.description import Description
from sgr_keras.layers.base import membership
from sgr_keras.layers.recording import recording
from sgr_keras.models.description import describe
from sgr_keras.preprocessing import as_channels
from sgr_keras.preprocessing.scores import without_padding


@dataclass(frozen=True)
class Explanation:
    graph: KnowledgeGraph
    votes: np.ndarray  # [h, w, nodes]: each pixel's vote for each concept. A group holds those below it.
    presence: np.ndarray  # [nodes]: after reasoning, the probability that the concept is in the photo

    @property
    def strongest_vote(self) -> np.ndarray:
        """[nodes]: the evidence for each concept before reasoning."""
        return self.votes.max(axis=(0, 1))


def explain(model: keras.Model, photo: np.ndarray) -> Explanation:
    """Explains the model's last SGR layer. `photo` is uint8 RGB, [H, W, 3]."""
    described = Description.from_dict(describe(model))
    tile = described.preprocessing.whole(photo.shape[:2])
    photo = as_channels(tile.pixels(photo), described.channels)
    network = model.scores_model() if hasattr(model, "scores_model") else model
    with recording() as records:
        network(photo[None].astype("float32"), training=False)
    last = {record.kind: record for record in records}
    if set(last) != {"votes", "presence"}:
        raise InputError(
            "There is nothing to explain: the model has no SGR layer of the default variant, "
            "and only that variant's nodes are trained to mean their names."
        )
    votes, presence = (keras.ops.cast(last[kind].logits[0], "float32") for kind in ("votes", "presence"))
    graph = last["votes"].layer.graph
    return Explanation(
        graph,
        without_padding(keras.ops.convert_to_numpy(keras.ops.softmax(votes)), tile.extent)
        @ membership(graph),
        keras.ops.convert_to_numpy(keras.ops.sigmoid(presence)),
    )
