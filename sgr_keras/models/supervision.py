"""The losses that teach SGR layers what their nodes mean."""

from collections.abc import Sequence

import keras
from keras import ops
from scipy import sparse

from sgr_keras.aliases import Tensor
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import Shape
from sgr_keras.layers.recording import Record
from sgr_keras.models.losses import LabelLoss, PresenceLoss
from sgr_keras.models.outputs import task_of
from sgr_keras.replicas import replica_count
from sgr_keras.tasks.label_sets import LabelSets

Results = float | list[float] | dict[str, float]  # of Keras's `evaluate`
VOTE_LOSS_WEIGHT = 0.4
PRESENCE_LOSS_WEIGHT = 1.0


class Supervision:
    """Scores votes and presence against the labels, and keeps the running mean of each loss for the logs.

    Args:
        labels: the loss whose counts and label sets apply to the votes too.
        scores_shape: that of the model's main output.
        kinds: the kinds of `Record` that the model's layers make.
    """

    def __init__(
        self, class_names: Sequence[str], labels: LabelLoss, scores_shape: Shape, kinds: Sequence[str]
    ) -> None:
        self.class_names, self.task = class_names, task_of(scores_shape)
        self.label_rank = len(scores_shape) - 1
        self.sets = LabelSets(len(class_names), labels.label_sets)
        self.vote_loss = LabelLoss(labels.class_counts, plain=True, label_sets=labels.label_sets)
        self.means = {kind: keras.metrics.Mean(name=f"{kind}_loss") for kind in ("labels", *kinds)}

    def losses(self, records: Sequence[Record], y: Tensor, sample_weight: Tensor) -> dict[str, Tensor]:
        """The weighted loss of each kind, summed over the layers."""
        found: dict[str, Tensor] = {}
        for kind, layer, logits in records:
            score = self._votes if kind == "votes" else self._presence
            found[kind] = found.get(kind, 0.0) + score(layer.graph, logits, y, sample_weight)
        return found

    def log(self, losses: dict[str, Tensor], photos: Tensor) -> None:
        for kind, mean in self.means.items():
            # Each replica holds its share of a loss.
            mean.update_state(losses.get(kind, 0.0) * replica_count(), sample_weight=photos)

    def left_out_of(self, results: Results) -> Results:
        """Keras's list of results without the named losses, so that `loss, accuracy = ...` unpacks it."""
        if not isinstance(results, list):
            return results
        kept = results[: -len(self.means)]
        return kept if len(kept) > 1 else kept[0]

    def _votes(self, graph: KnowledgeGraph, logits: Tensor, y: Tensor, sample_weight: Tensor) -> Tensor:
        nodes, candidates = graph.indices(self.class_names), graph.indices(graph.classes)
        if nodes != candidates:
            channel = {node: place for place, node in enumerate(candidates)}
            logits = ops.take(logits, [channel[node] for node in nodes], axis=-1)
        if logits.shape[-1] == 1:  # The only class gets every vote.
            return 0.0
        return VOTE_LOSS_WEIGHT * self.vote_loss(y, self.task.answer_from_votes(logits), sample_weight)

    def _presence(self, graph: KnowledgeGraph, logits: Tensor, y: Tensor, sample_weight: Tensor) -> Tensor:
        nodes = sparse.csr_array(graph.ancestry()[graph.indices(self.class_names)])
        loss = PresenceLoss(nodes, self.sets, self.label_rank)
        return PRESENCE_LOSS_WEIGHT * loss(y, logits, sample_weight)
