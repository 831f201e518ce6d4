"""Does the graph help? Trains five models on the same data, schedule and seeds."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from scipy import stats

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, read_text, write_text
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.training.folder import differences
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import Settings

FORMAT_VERSION = 1
RESULTS = "comparison.json"
DEFAULT = "default"
_Change = Callable[[KnowledgeGraph, int], KnowledgeGraph]
ROWS: dict[str, tuple[str, _Change]] = {
    "no SGR": ("none", lambda graph, seed: graph.without_edges()),
    "paper": ("paper", lambda graph, seed: graph),
    DEFAULT: ("default", lambda graph, seed: graph),
    "no edges": ("default", lambda graph, seed: graph.without_edges()),
    "shuffled": ("default", lambda graph, seed: graph.shuffled(seed)),
}
Trial = dict[str, Any]


@dataclass(frozen=True)
class Difference:
    """The default's mean minus another row's, with the half-width of its 95% interval (Welch)."""

    mean: float
    margin: float | None  # None with a single seed

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return "one seed cannot tell this from noise"
        if abs(self.mean) <= self.margin:
            return "within the noise"
        return "the default is better" if self.mean > 0 else "the default is worse"


@dataclass(frozen=True)
class Comparison:
    task: str
    trials: Mapping[str, Sequence[Trial]]  # by row, one for each seed

    def scores(self, row: str) -> np.ndarray:
        """Validation mIoU or top-1 accuracy for each seed."""
        return self.figures(row, "miou" if self.task == "segmentation" else "accuracy")

    def figures(self, row: str, key: str) -> np.ndarray:
        return np.array([trial[key] for trial in self.trials[row]], dtype=float)

    def difference(self, row: str) -> Difference:
        ours, theirs = self.scores(DEFAULT), self.scores(row)
        mean = float(ours.mean() - theirs.mean())
        if len(ours) < 2:
            return Difference(mean, None)
        variances = np.array([ours.var(ddof=1), theirs.var(ddof=1)]) / len(ours)
        if not variances.any():
            return Difference(mean, 0.0)
        freedom = variances.sum() ** 2 / (variances**2).sum() * (len(ours) - 1)
        return Difference(mean, float(stats.t.ppf(0.975, freedom) * np.sqrt(variances.sum())))

    def per_class(self, row: str) -> dict[str, float]:
        """Mean IoU or accuracy of each class that occurs in the validation labels."""
        key = "per_class_iou" if self.task == "segmentation" else "per_class_accuracy"
        trials = self.trials[row]
        names = [name for name, support in trials[0]["per_class_support"].items() if support]
        return {name: float(np.mean([trial[key][name] for trial in trials])) for name in names}


def compare(
    data: Prepared,
    settings: Settings,
    out: PathLike,
    seeds: int = 3,
    say: Callable[[str], None] = lambda _: None,
) -> Comparison:
    """Trains whichever trials `out` does not hold yet. Seeds count up from `settings.seed`."""
    folder, classes = Path(out), data.dataset.class_names
    if folder.exists() and not (folder / RESULTS).exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
    if settings.train_on_validation:
        raise InputError("A comparison is scored on the validation photos. Turn `train_on_validation` off.")
    if settings.graph:
        graph = KnowledgeGraph.load(settings.graph)
    else:
        graph, how = data.default_graph(data.training_samples(settings.train_images, settings.seed))
        say(f"No graph was given. {how}")
    graph = graph if graph.classes == list(classes) else graph.subgraph(classes)
    # The last epoch, because the best of several on validation would flatter the noisier rows.
    settings = settings.updated(keep="last")
    identity = settings.model_dump(mode="json", exclude={"graph", "variant", "checkpoint_seconds"}) | {
        "graph": hashlib.sha256(json.dumps(graph.to_dict()).encode()).hexdigest()[:12],
        "data": data.fingerprint,
    }
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another comparison is writing {folder}.") from None
    with lock:
        trials = _stored_trials(folder / RESULTS, identity)
        for index in range(seeds):
            for row in (row for row in ROWS if len(trials[row]) <= index):
                trials[row].append(_trial(data, settings.updated(seed=settings.seed + index), graph, row))
                stored = {"version": FORMAT_VERSION, "identity": identity, "trials": trials}
                write_text(folder / RESULTS, json.dumps(stored, indent=1))
                score = Comparison(data.dataset.task, trials).scores(row)[-1]
                say(f"Seed {index + 1} of {seeds}, {row}: {score:.1%}")
    return Comparison(data.dataset.task, {row: trials[row][:seeds] for row in ROWS})


def _stored_trials(path: Path, identity: Mapping[str, Any]) -> dict[str, list[Trial]]:
    if not path.exists():
        return {row: [] for row in ROWS}
    try:
        stored = json.loads(read_text(path))
        version, before, trials = stored["version"], stored["identity"], stored["trials"]
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path} is not a comparison's results. Choose another folder.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade sgr-keras to open it.")
    if changed := list(differences(before, identity)):
        raise InputError(
            "\n  ".join([f"{path.parent} holds another comparison. Choose another folder.", *changed])
        )
    return trials


def _trial(data: Prepared, settings: Settings, graph: KnowledgeGraph, row: str) -> Trial:
    import keras

    from sgr_keras.training.trainer import train

    variant, change = ROWS[row]
    result = train(data, settings.updated(variant=variant), graph=change(graph, settings.seed), quiet=True)
    result.scorer.graph = graph  # Every row's mistakes are measured in the true hierarchy.
    cost = {"weights": result.model.count_params(), "milliseconds": _milliseconds(result.model)}
    keras.backend.clear_session()
    return {"seed": settings.seed} | cost | result.metrics


def _milliseconds(model: Any) -> float:
    """The median time for one photo in Keras. The median also passes over the first call's tracing."""
    network, photo = model.scores_model(), np.zeros((1, *model.input_size, 3), "float32")
    times = []
    for _ in range(11):
        start = time.perf_counter()
        network.predict_on_batch(photo)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))
