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
    """What `train` returns.

    Attributes:
        model: the trained model, with the weights that were kept.
        settings: the recipe, with every default filled in.
        scorers: the scores of each set's validation split.
        history: the rows of log.csv, one for each epoch.
        kept_epoch: the epoch whose weights were kept, counting from 1.
        folder: the run folder, or None if this process wrote nothing.

    Example:
        >>> import json
        >>> stored = json.loads(Path("run/metrics.json").read_text())  # A run keeps its `Result.metrics`.
        >>> stored["split"], list(stored["per_class_iou"])
        ('val', ['sky', 'road', 'car'])
    """

    model: SGRModel
    settings: Settings
    scorers: SetScorers
    history: list[dict[str, Json]]
    kept_epoch: int
    folder: Path | None

    @property
    def scorer(self) -> Scorer:
        """The scorer of the first labelled set."""
        return next(iter(self.scorers.by_name.values()))

    @property
    def metrics(self) -> dict[str, Json]:
        """The first labelled set's, as `sgr evaluate --json` gives them. With several, "sets" has all."""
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
