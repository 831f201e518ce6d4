"""Which labels are probably wrong: the model is sure of another class, and not out of habit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LEAST_DOUBT_NAMED = 0.02
_HALF_WEIGHT_SHARE = 0.02  # A region that covers this much of its photo counts half.
_HALF_WEIGHT_CHANCE = 0.05  # So does one whose label is this likely, given the guesses.


class Suspect(NamedTuple):
    suspicion: float  # from 0 to 1
    doubted: np.ndarray  # the photo's regions that add most to it, the most doubted first


def find_suspects(photos: Sequence[np.ndarray], n_classes: int) -> list[Suspect]:
    """For each photo's regions, how suspect its label is, in the light of all the others."""
    doubts = _doubts(np.concatenate(photos), n_classes)
    ends = np.cumsum([len(regions) for regions in photos])
    suspects = []
    for regions, doubt in zip(photos, np.split(doubts, ends[:-1]), strict=True):
        order = np.argsort(-doubt, kind="stable")
        named = order[doubt[order] >= _LEAST_DOUBT_NAMED]
        any_is_wrong = 1 - np.prod(1 - doubt)
        suspects.append(Suspect(float(any_is_wrong), regions[named]))
    return suspects


def _doubts(regions: np.ndarray, n_classes: int) -> np.ndarray:
    """From 0 to 1 for each region. The model's guesses are first read as what they turn out to be elsewhere.

    So a model that calls most blouses shirts casts no doubt on a blouse by calling it a shirt.
    """
    labels, guesses, confidences = regions["label"][:, None], regions["guesses"], regions["confidences"]
    weights = regions["share"] / (regions["share"] + _HALF_WEIGHT_SHARE)
    votes = weights[:, None] * confidences
    # [label, guess]. Each class starts with one right vote, so with no other evidence a guess is believed.
    record = np.zeros((n_classes, n_classes))
    np.add.at(record, (labels, guesses), votes)
    record[np.diag_indices(n_classes)] += 1
    # A region's own votes are taken out, or a wrong label would vouch for itself.
    scale = confidences / (record.sum(0)[guesses] - votes)
    for_label = (scale * (record[labels, guesses] - votes)).sum(1).clip(0)
    for_guess = (scale * record[guesses[:, :1], guesses]).sum(1)
    lead = np.where(guesses[:, 0] == labels[:, 0], 0, (for_guess - for_label).clip(0))
    return weights * lead * _HALF_WEIGHT_CHANCE / (_HALF_WEIGHT_CHANCE + for_label)
