"""What a model's SGR layer saw in one photo."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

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
    """What an SGR layer saw in one photo.

    Attributes:
        graph: the layer's graph, whose nodes the arrays count.
        votes: [h, w, nodes], each pixel's vote for each concept. A group holds the votes of those below it.
        presence: [nodes], the probability that each concept is in the photo, after reasoning.
    """

    graph: KnowledgeGraph
    votes: np.ndarray
    presence: np.ndarray

    @property
    def strongest_vote(self) -> np.ndarray:
        """[nodes]: the evidence for each concept before reasoning."""
        return self.votes.max(axis=(0, 1))


def explain(model: keras.Model, photo: np.ndarray) -> Explanation:
    """Shows what a model's last SGR layer saw in a photo.

    Args:
        model: a Keras model that has an SGR layer of the default variant.
        photo: a uint8 RGB array, [height, width, 3].

    Returns:
        The layer's `graph`; each pixel's `votes` for each concept, [h, w, nodes]; and each concept's
        `presence`, [nodes], which is the probability that it is in the photo.

    Example:
        >>> from sgr_keras.inference.explanation import explain
        >>> seen = explain(sgr.models.load_model("run/model.keras"), sgr.data.read_image("street.jpg"))
        >>> seen.votes.shape[-1] == len(seen.presence) == len(seen.graph)
        True
    """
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
    graph = last["votes"].layer.graph
    votes = ops.softmax(ops.cast(last["votes"].logits[0], "float32"))
    presence = ops.sigmoid(ops.cast(last["presence"].logits[0], "float32"))
    for_classes = without_padding(ops.convert_to_numpy(votes), tile.extent)
    return Explanation(graph, for_classes @ membership(graph), ops.convert_to_numpy(presence))
