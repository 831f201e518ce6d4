"""Does the graph help? Trains several models on the same data, schedule and seeds."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from filelock import FileLock, Timeout
from scipy import stats

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.errors import InputError, check_choice
from sgr_keras.files import PathLike, read_text, write_text
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.tasks.scorer import SetScorers
from sgr_keras.training.folder import changes
from sgr_keras.training.prepared import Prepared
from sgr_keras.training.settings import Settings

if TYPE_CHECKING:
    from sgr_keras.models import SGRModel
    from sgr_keras.training.run import Run


class Row(NamedTuple):
    """Labels keep their meaning in every row. The changed graph serves the model, and the use of tags."""

    variant: str = "default"
    change: Callable[[KnowledgeGraph, int], KnowledgeGraph] = lambda graph, seed: graph
    uses_unmasked: bool = True


FORMAT_VERSION = 3
RESULTS = "comparison.json"
DEFAULT = "default"
ROWS = {
    "masks alone": Row(uses_unmasked=False),
    "no SGR": Row("none", lambda graph, seed: graph.without_edges()),
    "paper": Row("paper"),
    DEFAULT: Row(),
    "no edges": Row(change=lambda graph, seed: graph.without_edges()),
    "shuffled": Row(change=KnowledgeGraph.shuffled),
}
Trial = dict[str, Json]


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
        """mIoU or top-1 accuracy for each seed."""
        return self.figures(row, tasks.named(self.task).headline.key)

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
        """Mean IoU or accuracy of each class that occurs in the scored labels."""
        key = tasks.named(self.task).by_class[0].key
        trials = self.trials[row]
        names = [name for name, support in trials[0]["per_class_support"].items() if support]
        return {name: float(np.mean([trial[key][name] for trial in trials])) for name in names}


def compare(
    data: Prepared,
    settings: Settings,
    out: PathLike,
    seeds: int = 3,
    say: Callable[[str], None] = lambda _: None,
    split: Literal["val", "test"] = "val",
    rows: Sequence[str] | None = None,
) -> Comparison:
    """Trains whichever trials `out` does not hold yet.

    Args:
        data: from `prepare`.
        settings: the recipe of every row.
        out: the comparison's folder.
        seeds: how many, counting up from `settings.seed`.
        say: is given a sentence after each trial.
        split: what is scored, in the first set that has it.
        rows: the names in `ROWS` to train beside the default. By default, all that differ on this data.

    Returns:
        Each row's scores for each seed.
    """
    from sgr_keras.training.strategy import Team, default_strategy
    from sgr_keras.training.trainer import plan_run

    folder, rows = Path(out), _chosen_rows(data, rows)
    if folder.exists() and not (folder / RESULTS).exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
    check_choice("split", split, ("val", "test"))
    if not any(split in summary.splits for summary in data.labelled.values()):
        raise InputError("The data has no test split.")
    if settings.train_on_validation and split == "val":
        raise InputError("A comparison is scored on the validation photos. Turn `train_on_validation` off.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another comparison is writing {folder}.") from None
    with lock:
        stored = _read(folder / RESULTS)
        # The last epoch, because the best of several on validation would flatter the noisier rows.
        settings = settings.updated(keep="last", version=min(settings.version, stored["version"]))
        team = Team(default_strategy())
        first = plan_run(data, settings, team)
        if weight := first.settings.finetune.match_teacher:
            # The identity would otherwise not tell a teacher that was named from the same one by default.
            settings = settings.updated(finetune={"match_teacher": weight})
        for note in (*data.warnings(), *first.notes):
            say(note)
        identity = settings.model_dump(mode="json", exclude={"graph", "variant", "checkpoint_seconds"}) | {
            "graph": hashlib.sha256(json.dumps(first.graph.to_dict()).encode()).hexdigest()[:12],
            "data": data.fingerprint,
            "split": split,
        }
        _refuse_another(folder, stored, identity)
        trials = {row: [] for row in rows} | stored["trials"]
        for index in range(seeds):
            for row in (row for row in rows if len(trials[row]) <= index):
                run = plan_run(data, settings.updated(seed=settings.seed + index), team, graph=first.graph)
                trials[row].append(_trial(run, ROWS[row], split))
                write_text(
                    folder / RESULTS, json.dumps(stored | {"identity": identity, "trials": trials}, indent=1)
                )
                score = Comparison(data.task.name, trials).scores(row)[-1]
                say(f"Seed {index + 1} of {seeds}, {row}: {score:.1%}")
    return Comparison(data.task.name, {row: trials[row][:seeds] for row in rows})


def _chosen_rows(data: Prepared, asked: Sequence[str] | None) -> list[str]:
    for row in asked or ():
        check_choice("rows", row, ROWS)
        if not (ROWS[row].uses_unmasked or data.unmasked):
            raise InputError(f"Every photo has a label, so the row {row!r} would only repeat the default.")
    if asked:
        return [row for row in ROWS if row in (DEFAULT, *asked)]
    return [name for name, row in ROWS.items() if row.uses_unmasked or data.unmasked]


def _read(path: Path) -> dict[str, Json]:
    if not path.exists():
        return {"version": FORMAT_VERSION, "identity": None, "trials": {}}
    try:
        stored = json.loads(read_text(path))
        stored = {key: stored[key] for key in ("version", "identity", "trials")}
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path} is not a comparison's results. Choose another folder.") from None
    if stored["version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} has format version {stored['version']}. Upgrade sgr-keras to open it.")
    return stored


def _refuse_another(folder: Path, stored: Mapping[str, Json], identity: Mapping[str, Json]) -> None:
    if stored["identity"] is None:
        return
    before = {"split": "val"} | stored["identity"]
    if changed := changes(before, identity, stored["version"]):
        raise InputError(
            "\n  ".join([f"{folder} holds another comparison. Choose another folder.", *changed])
        )


def _trial(run: "Run", row: Row, split: str) -> Trial:
    import keras

    from sgr_keras.training.feeds import Answers
    from sgr_keras.training.teachers import check_teacher
    from sgr_keras.training.teaching import inferred_samples

    seed, graph = run.asked.seed, row.change(run.graph, run.asked.seed)
    run = replace(
        run, asked=run.asked.updated(variant=row.variant), graph=graph, uses_unmasked=row.uses_unmasked
    )
    if run.uses_teacher:
        check_teacher(run.settings, run.lessons)
    run.begin()
    result = run.train(inferred_samples(run))
    scorers = result.scorers if split == "val" else run.new_scorers(split)
    name, scorer = next(iter(scorers.by_name.items()))
    if split != "val":
        Answers(result.model, run.lessons, run.team).score(SetScorers({name: scorer}), split)
    where = {"set": name} if len(run.data.labelled) > 1 else {}
    cost = {"weights": result.model.count_params(), "milliseconds": _milliseconds(result.model)}
    keras.backend.clear_session()
    return {"seed": seed, **cost, "split": split, **where, **scorer.result()}


def _milliseconds(model: "SGRModel") -> float:
    """The median time for one photo in Keras. The median also passes over the first call's tracing."""
    assert model.input_size
    network, photo = model.scores_model(), np.zeros((1, *model.input_size, 3), "float32")
    times = []
    for _ in range(11):
        start = time.perf_counter()
        network.predict_on_batch(photo)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))
