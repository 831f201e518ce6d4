"""What a finished training gives."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.models import SGRModel
from sgr_keras.tasks.scorer import Scorer, SetScorers
from sgr_keras.training.settings import Settings


@dataclass(frozen=True)
class Result:
    model: SGRModel
    settings: Settings  # with every default filled in
    scorers: SetScorers  # of each set's validation split, with the weights that were kept
    history: list[dict[str, Json]]  # the rows of log.csv
    kept_epoch: int
    folder: Path | None  # None if this process wrote nothing

    @property
    def scorer(self) -> Scorer:
        """That of the first labelled set."""
        return next(iter(self.scorers.by_name.values()))

    @property
    def metrics(self) -> dict[str, Json]:
        """As `sgr evaluate --json` gives them for the first labelled set. With several, "sets" has all."""
        results = {name: {"split": "val", **scorer.result()} for name, scorer in self.scorers.by_name.items()}
        return next(iter(results.values())) | ({"sets": results} if len(results) > 1 else {})


def stored_metrics(result: Result) -> dict[str, Json]:
    """The content of metrics.json."""
    names, counts = result.scorer.confusion.class_names, result.scorer.confusion.counts
    confusion = {
        name: {names[column]: int(row[column]) for column in np.flatnonzero(row).tolist()}
        for name, row in zip(names, counts, strict=True)
    }
    seconds = result.history[-1]["seconds"]
    return result.metrics | {"kept_epoch": result.kept_epoch, "seconds": seconds, "confusion": confusion}
