"""The tasks' losses. A label is a set of classes, and its cross-entropy is -log Σ p over that set.

Each loss gives one value for each photo. Their mean over all replicas' photos is the loss of the batch.
"""

import numpy as np
from keras import ops
from scipy import sparse

from sgr_keras.aliases import Tensor
from sgr_keras.matrices import ConstantMatrix, one_hot_rows
from sgr_keras.replicas import replica_mean
from sgr_keras.tasks.label_sets import UNKNOWN, LabelSets
from sgr_keras.tasks.targets import Targets

# This share of a photo's label is spread over all classes. Siblings get 20 times the smoothing weight.
_SMOOTHING, _SIBLING_ODDS = 0.2, 20.0
_IMPOSSIBLE = -1e9  # A log-probability that vanishes in a sum, and unlike -inf keeps gradients finite.


def mask_loss(targets: Targets, logits: Tensor, sets: LabelSets, plain: bool) -> Tensor:
    """Balanced cross-entropy, and unless `plain`, Dice over the labels and over the groups."""
    targets, log_probabilities = targets.at(logits), ops.log_softmax(logits)
    slots = _slots(targets.labels, sets)
    loss = _mean_over_batch(-_log_likelihood(targets, log_probabilities, sets), _weights(targets, sets))
    if plain:
        return loss
    # Row l sums the probabilities over the pixels of label l. Dice at any level follows from it.
    probabilities = ops.reshape(ops.exp(log_probabilities), (-1, sets.class_count))
    if targets.weights is not None:
        probabilities *= ops.reshape(targets.weights, (-1, 1))
    table = ops.segment_sum(probabilities, ops.reshape(slots, (-1,)), sets.label_count + 1)
    table = replica_mean(table[: sets.label_count])
    loss += _dice(table, sets, sets.members.T, occurs=ops.sum(table, axis=1) > 0)
    return loss if sets.groups is None else loss + _dice(table, sets, _group_members(sets))


def photo_loss(targets: Targets, logits: Tensor, sets: LabelSets, plain: bool) -> Tensor:
    """Balanced cross-entropy, and unless `plain`, smoothing that favours the label's siblings."""
    log_probabilities = ops.log_softmax(logits)
    likelihood = _log_likelihood(targets, log_probabilities, sets)
    if not plain:
        allowed = _allowed_classes(targets, sets)
        groups = ConstantMatrix(_group_members(sets))
        is_sibling = groups.transposed.mix_columns(groups.mix_columns(allowed)) > 0
        spread = ops.where(is_sibling, _SIBLING_ODDS, 1.0)
        spread *= _SMOOTHING / ops.sum(spread, axis=1, keepdims=True)
        # What falls inside the set stays with it as a whole, or "footwear" would pull boots and shoes level.
        outside = spread * (1 - allowed)
        likelihood += ops.sum(outside * (log_probabilities - likelihood[:, None]), axis=1)
    return _mean_over_batch(-likelihood, _weights(targets, sets))


def presence_loss(targets: Targets, logits: Tensor, sets: LabelSets, nodes: sparse.csr_array) -> Tensor:
    """Binary cross-entropy on whether each node is in the photo. `nodes` is classes × nodes.

    A node is present if some label of the photo lies within it, and absent if no label meets it.
    """
    present = _labels_present(targets, sets)
    inside, straddling = map(ConstantMatrix, sets.relations(nodes))
    truth = ops.minimum(inside.mix_columns(present), 1.0)
    # The labels say nothing of a photo with no labels, nor of a node with no class below it.
    weights = ops.max(present, axis=1, keepdims=True) * (nodes.sum(axis=0) > 0).astype("float32")
    if sets.has_sets:
        weights *= ops.maximum(truth, 1 - ops.minimum(straddling.mix_columns(present), 1.0))
    return _mean_over_batch(ops.binary_crossentropy(truth, logits, from_logits=True), weights)


def _slots(labels: Tensor, sets: LabelSets) -> Tensor:
    """The labels, with every other id moved to an extra, last one."""
    return ops.where((labels >= 0) & (labels < sets.label_count), labels, sets.label_count)


def _for_each_pixel(per_photo: Tensor, labels: Tensor) -> Tensor:
    return ops.reshape(per_photo, (-1, *[1] * (len(labels.shape) - 1)))


def _has_tags(targets: Targets) -> Tensor:
    return ops.any(targets.tags > 0, axis=1)


def _is_one_of_the_tags(targets: Targets) -> Tensor:
    return ops.equal(targets.labels, UNKNOWN) & _for_each_pixel(_has_tags(targets), targets.labels)


def _tagged_classes(targets: Targets, sets: LabelSets) -> Tensor:
    """[batch, classes]: 1 for the classes of any of the photo's tags."""
    tags = ops.cast(targets.tags > 0, "float32")
    return ops.minimum(ConstantMatrix(sets.members).mix_columns(tags), 1.0) if sets.has_sets else tags


def _weights(targets: Targets, sets: LabelSets) -> Tensor:
    *by_label, average = sets.weights()
    weights = ops.take(np.array([*by_label, 0], "float32"), _slots(targets.labels, sets))
    if targets.tags is not None:
        weights = ops.where(_is_one_of_the_tags(targets), float(average), weights)
    return weights if targets.weights is None else weights * targets.weights


def _set_rows(targets: Targets, sets: LabelSets) -> tuple[Tensor, Tensor]:
    """A table of the sets' and the tags' classes, and each pixel's row in it. Row 0 is for all others."""
    labels = targets.labels
    table = ops.convert_to_tensor(np.vstack([np.ones(sets.class_count), sets.sets]), "float32")
    is_set = (labels >= sets.class_count) & (labels < sets.label_count)
    rows = ops.where(is_set, labels - sets.class_count + 1, 0)
    if targets.tags is None:
        return table, rows
    own_rows = _for_each_pixel(ops.arange(ops.shape(labels)[0], dtype="int32") + table.shape[0], labels)
    return (
        ops.concatenate([table, _tagged_classes(targets, sets)]),
        ops.where(_is_one_of_the_tags(targets), own_rows, rows),
    )


def _log_likelihood(targets: Targets, log_probabilities: Tensor, sets: LabelSets) -> Tensor:
    """log Σ p over each label's classes. Where the label is ignored, any finite value."""
    of_class = _picked(log_probabilities, ops.clip(targets.labels, 0, sets.class_count - 1))
    if not sets.has_sets and targets.tags is None:
        return of_class
    table, rows = _set_rows(targets, sets)
    of_set = ops.logsumexp(log_probabilities + ops.take((1 - table) * _IMPOSSIBLE, rows, axis=0), axis=-1)
    return ops.where(rows > 0, of_set, of_class)


def _allowed_classes(targets: Targets, sets: LabelSets) -> Tensor:
    """[batch, classes]: 1 for the classes of each photo's label."""
    of_class = ops.one_hot(
        ops.clip(targets.labels, 0, sets.class_count - 1), sets.class_count, dtype="float32"
    )
    if not sets.has_sets and targets.tags is None:
        return of_class
    table, rows = _set_rows(targets, sets)
    return ops.where(rows[:, None] > 0, ops.take(table, rows, axis=0), of_class)


def _labels_present(targets: Targets, sets: LabelSets) -> Tensor:
    """[batch, labels]: 1 for a photo's tags if it has any, and otherwise for the labels in its mask."""
    batch, width = ops.shape(targets.labels)[0], sets.label_count + 1
    offsets = _for_each_pixel(width * ops.arange(batch, dtype="int32"), targets.labels)
    slots = ops.reshape(_slots(targets.labels, sets) + offsets, (-1,))
    pixels = ops.segment_sum(ops.ones_like(slots, dtype="float32"), slots, batch * width)
    present = ops.reshape(pixels, (batch, width))[:, :-1] > 0
    if targets.tags is not None:
        present = ops.where(_has_tags(targets)[:, None], targets.tags > 0, present)
    return ops.cast(present, "float32")


def _picked(values: Tensor, indices: Tensor) -> Tensor:
    """values[..., indices], one entry from each row."""
    width, flat = values.shape[-1], ops.reshape(indices, (-1,))
    positions = ops.arange(ops.shape(flat)[0]) * width + flat
    return ops.reshape(ops.take(ops.reshape(values, (-1,)), positions), ops.shape(indices))


def _mean_over_batch(losses: Tensor, weights: Tensor) -> Tensor:
    """One value for each photo, whose mean over the global batch is the weighted mean of `losses`."""
    per_photo, pixel_axes = losses * weights, tuple(range(1, len(losses.shape)))
    if pixel_axes:
        per_photo = ops.sum(per_photo, axis=pixel_axes)
    # Sums, since replicas may have unequal shares of the batch, or none of it.
    totals = replica_mean(ops.stack([ops.sum(ops.ones_like(per_photo)), ops.sum(weights)]))
    return per_photo * ops.stop_gradient(ops.divide_no_nan(totals[0], totals[1]))


def _group_members(sets: LabelSets) -> sparse.csr_array:
    """Classes × groups. With no groups, all classes are in one."""
    groups = list(sets.groups or [0] * sets.class_count)
    return one_hot_rows(groups, max(groups) + 1)


def _dice(table: Tensor, sets: LabelSets, concepts: sparse.csr_array, occurs: Tensor = None) -> Tensor:
    """1 - Dice, averaged over the concepts that occur. `concepts` is classes × concepts.

    A pixel whose label lies partly inside a concept counts neither for it nor against it.
    """
    inside, straddling = map(ConstantMatrix, sets.relations(concepts))
    members = ConstantMatrix(concepts)
    by_concept = table if members.is_identity else members.mix_columns(table)
    labelled = inside.transposed.mix_rows(ops.sum(table, axis=1, keepdims=True))[:, 0]
    predicted = ops.sum(by_concept, axis=0)
    if sets.has_sets:
        predicted -= straddling.column_sums(by_concept)
    occurs = ops.cast(labelled > 0 if occurs is None else occurs, table.dtype)
    # The 1 keeps the gradient of an absent concept finite, however little of it is predicted.
    losses = 1 - 2 * inside.column_sums(by_concept) / (labelled + predicted + (1 - occurs))
    return ops.divide_no_nan(ops.sum(losses * occurs), ops.sum(occurs))
