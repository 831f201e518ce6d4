"""`train`: from a data set and settings to a run folder."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import yaml

from sgr_keras import models
from sgr_keras.data import Dataset
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, atomic_path, write_text
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.inference import Scorer
from sgr_keras.training import folder as files
from sgr_keras.training.building import build_model, load_start
from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.feeds import FeatureFeed, Feed
from sgr_keras.training.folder import RunFolder, differences
from sgr_keras.training.logs import Log
from sgr_keras.training.loop import Diverged, Interrupted, Loop
from sgr_keras.training.prepared import Prepared, prepare
from sgr_keras.training.settings import Frozen, Phase, Settings
from sgr_keras.training.strategy import Team, default_precision, default_strategy, has_gpu


@dataclass(frozen=True)
class Result:
    model: Any
    settings: Settings  # with every default filled in
    scorer: Scorer  # of the validation split, with the weights that were kept
    history: list[dict[str, Any]]  # the rows of log.csv
    kept_epoch: int
    folder: Path | None  # None if this process wrote nothing

    @property
    def metrics(self) -> dict[str, Any]:
        """As `sgr evaluate --json` gives them."""
        return {"split": "val", **self.scorer.result()}


def train(
    dataset: Dataset | Prepared,
    settings: Settings | None = None,
    out: PathLike | None = None,
    *,
    graph: KnowledgeGraph | None = None,
    backbone: keras.Model | None = None,
    strategy: tf.distribute.Strategy | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Result:
    """Trains a segmenter or a classifier, or resumes the unfinished run in `out`.

    Args:
        dataset: from `sgr.data`, or from `prepare` to share its check and features between runs.
        out: the run folder. Without one, nothing is written.
        graph: in place of `settings.graph`. With neither, one is built from the class names and labels.
        backbone: your own, in place of `settings.backbone`. Fine-tuning changes its weights.
        strategy: `default_strategy()` unless given.
        overwrite: replace another run in `out`. Its model stays until the new one is finished.
    """
    if not isinstance(dataset, Dataset | Prepared):
        raise InputError(
            "`dataset` must come from sgr.data.open_dataset, from_arrays or from_tf_dataset; "
            f"got a {type(dataset).__name__}."
        )
    if keras.backend.backend() != "tensorflow":
        raise InputError("Training runs need Keras's TensorFlow backend. On others, use `model.fit`.")
    team = Team(strategy or default_strategy())
    data = dataset if isinstance(dataset, Prepared) else prepare(dataset)
    folder = RunFolder(out) if out is not None and team.is_chief else None
    settings = settings or Settings()
    if backbone is not None:
        settings = settings.updated(backbone=f"custom, with {len(backbone.weights)} weights")
    with team.lost_workers_explained(), ExitStack() as until_the_end:
        run = _Run(data, settings, graph, team, folder, Log(folder, quiet or not team.is_chief))
        run.open(until_the_end, overwrite)
        try:
            return run.train(backbone)
        except OSError as error:
            if folder is None:
                raise
            kept = (folder / files.CHECKPOINT).exists()
            advice = " Its last checkpoint is kept, and the same command resumes from it." * kept
            raise InputError(f"Cannot write the run in {out}: {error.strerror or error}.{advice}") from error


class _Run:
    def __init__(
        self,
        data: Prepared,
        settings: Settings,
        graph: KnowledgeGraph | None,
        team: Team,
        folder: RunFolder | None,
        log: Log,
    ) -> None:
        self.data, self.team, self.folder, self.log = data, team, folder, log
        self.task, self.class_names = data.dataset.task, list(data.dataset.class_names)
        self.start = None
        if settings.init:
            self.start, settings = load_start(settings, self.task)
        self.samples = data.training_samples(
            settings.train_images, settings.seed, settings.train_on_validation
        )
        self.settings = settings.updated(precision=settings.precision or default_precision()).resolved(
            self.task, len(self.samples), data.photo_size, has_gpu(), team.strategy.num_replicas_in_sync
        )
        if graph is None and settings.graph:
            graph = KnowledgeGraph.load(settings.graph)
        self.given_graph = None if graph is None else self._for_classes(graph)

    def open(self, until_the_end: ExitStack, overwrite: bool) -> None:
        """Takes the folder, and settles the graph and where to start. The chief decides for everyone."""
        self.identity = self._identity() if self.folder or self.team.count > 1 else {}
        chiefs = json.loads(self.team.from_chief(lambda: json.dumps(self.identity).encode()))
        changed = list(differences(chiefs, self.identity))
        if self.team.add_up(np.array([len(changed)]))[0]:
            raise InputError(
                "\n  ".join(["The workers were given different data or settings.", *changed[:10]])
            )

        def stored_checkpoint() -> bytes | None:
            if self.folder is None:
                return None
            self.folder.check(overwrite)
            until_the_end.enter_context(self.folder.locked())
            resumes = self.folder.can_resume(self.identity, overwrite)
            return (self.folder / files.CHECKPOINT).read_bytes() if resumes else None

        stored = self.team.from_chief(stored_checkpoint)
        self.resumes = bool(stored)
        self.checkpoint = Checkpoint.from_bytes(stored) if stored else Checkpoint()
        for warning in self.data.summary.warnings:
            self.log.say(f"Warning: {warning}")
        graph = self.team.from_chief(lambda: json.dumps(self._choose_graph().to_dict()).encode())
        self.graph = KnowledgeGraph.from_dict(json.loads(graph))

    def train(self, backbone: keras.Model | None) -> Result:
        with self.team.strategy.scope():
            self.model = build_model(self.settings, self.task, self.graph, backbone)
        if self.start is not None:
            self.log.say(f"From {self.settings.init}: {models.transfer_weights(self.start, self.model)}")
        self._announce()
        self.team.from_chief(self._begin)
        counts = self.data.class_counts(self.samples) if self.settings.balance_classes else None
        new_scorer = partial(Scorer, self.task, self.class_names, self.graph)
        loss = models.LabelLoss(None if counts is None else counts.tolist())
        loop = Loop(
            self.model, loss, self.settings, self.team, self.folder, self.log, self.checkpoint, new_scorer
        )
        try:
            scorer = loop.run(self._feed)
        except Interrupted:
            raise Interrupted(
                f"Stopped.{self._save_unfinished()} The same command resumes the run."
            ) from None
        except Diverged as error:
            saved = self._save_unfinished() if loop.load_kept_weights() else ""
            raise Diverged(f"{error}{saved}") from None
        if self.settings.precision != "float32":
            # Mixed precision is for the device that trained. The saved model must suit any CPU.
            weights, plain = self.model.get_weights(), self.settings.updated(precision="float32")
            self.model = build_model(plain.updated(weights="none"), self.task, self.graph, backbone)
            self.model.set_weights(weights)
            feed = Feed(self.model, self.data, self.samples, plain, plain.finetune, self.team)
            scorer = feed.validate(new_scorer())
        progress, path = loop.progress, self.folder.path if self.folder else None
        result = Result(self.model, self.settings, scorer, progress.history, progress.kept_epoch, path)
        self.team.from_chief(lambda: self._finish(result))
        return result

    def _identity(self) -> dict[str, Any]:
        """What must not change between a run and its resumption."""
        graph = "built from the data"
        if self.given_graph is not None:
            digest = hashlib.sha256(json.dumps(self.given_graph.to_dict()).encode()).hexdigest()
            graph = f"{self.given_graph.summary()}, digest {digest[:12]}"
        photos = {f"{split} photos": len(samples) for split, samples in self.data.dataset.splits.items()}
        settings = self.settings.model_dump(mode="json", exclude={"graph", "checkpoint_seconds"})
        return settings | {
            "init": self.settings.init and Path(self.settings.init).resolve().name,
            "weights": Path(self.settings.weights).name,
            "graph": graph,
            "data": photos
            | {"classes": self.class_names, "digest of photos and labels": self.data.fingerprint},
        }

    def _for_classes(self, graph: KnowledgeGraph) -> KnowledgeGraph:
        return graph if graph.classes == self.class_names else graph.subgraph(self.class_names)

    def _choose_graph(self) -> KnowledgeGraph:
        if self.given_graph is not None:
            return self.given_graph
        if self.resumes and self.folder:
            return KnowledgeGraph.load(self.folder / files.GRAPH)
        known = getattr(self.start, "graph", None)
        if known is not None and all(name in known for name in self.class_names):
            graph, how = known, f"Using the graph of {self.settings.init}."
        else:
            graph, how = self.data.default_graph(self.samples)
        saved = f" It is saved as {self.folder / files.GRAPH}." if self.folder else ""
        self.log.say(f"No graph was given. {how}{saved}")
        return self._for_classes(graph)

    def _announce(self) -> None:
        dataset, settings, (height, width) = self.data.dataset, self.settings, self.model.input_size
        held_out = " (held out from the training photos)" if dataset.held_out else ""
        replicas = self.team.strategy.num_replicas_in_sync
        self.log.say(
            f"{self.task.capitalize()} of {len(self.class_names)} classes at {height}x{width}: "
            f"{len(self.samples):,} photos for training and {len(dataset.splits['val']):,} for validation"
            f"{held_out}, on {replicas} {'GPU' if has_gpu() else 'CPU'}{' devices' * (replicas > 1)}."
        )
        if settings.train_on_validation:
            self.log.say(
                "The validation photos are trained on too, so their scores say nothing of new photos."
            )
        parts = {"frozen": "the head, on frozen features", "finetune": "the whole model"}
        plan = ", then ".join(f"{phase.epochs} of {parts[name]}" for name, phase in settings.phases())
        self.log.say(
            f"Epochs: {plan}.{'' if settings.finetune.epochs else ' --finetune trains the backbone too.'}"
        )
        if self.resumes:
            self.log.say(f"Resuming in epoch {len(self.checkpoint.progress.history) + 1}.")

    def _feed(self, phase: Phase) -> Feed:
        if isinstance(phase, Frozen):
            return FeatureFeed(self.model, self.data, self.samples, self.settings, phase, self.team, self.log)
        return Feed(self.model, self.data, self.samples, self.settings, phase, self.team)

    def _begin(self) -> None:
        if self.folder is None:
            return
        self.folder.sweep()
        if self.resumes:
            return
        self.folder.begin(self.identity)
        self.graph.save(self.folder / files.GRAPH)
        recipe = self.settings.model_dump(mode="json", exclude_none=True) | {"graph": files.GRAPH}
        for key in ("init", "weights"):
            if recipe.get(key, "none") not in ("none", "imagenet"):
                recipe[key] = os.path.abspath(recipe[key])  # noqa: PTH100
        write_text(
            self.folder / files.SETTINGS, yaml.safe_dump(recipe, sort_keys=False, default_flow_style=None)
        )
        if held_out := self.data.dataset.held_out:
            self.folder.write_json(files.SPLIT, {"val": list(held_out)})

    def _save_unfinished(self) -> str:
        def save() -> bytes | None:
            if self.folder is None:
                return None
            path = self.folder.unfinished_model()
            self._save_model(path)
            return f" The model so far is in {path}.".encode(errors="replace")

        return self.team.from_chief(save).decode()

    def _finish(self, result: Result) -> None:
        if self.folder is None:
            return
        self._save_model(self.folder / files.MODEL)
        confusion = _by_name(result.scorer.confusion.counts, self.class_names)
        extra = {
            "kept_epoch": result.kept_epoch,
            "seconds": result.history[-1]["seconds"],
            "confusion": confusion,
        }
        self.folder.write_json(files.METRICS, result.metrics | extra)
        self.folder.finish()

    def _save_model(self, path: Path) -> None:
        with atomic_path(path) as draft:
            self.model.save(draft)


def _by_name(counts: np.ndarray, names: Sequence[str]) -> dict[str, dict[str, int]]:
    return {
        name: {names[column]: int(row[column]) for column in np.flatnonzero(row).tolist()}
        for name, row in zip(names, counts, strict=True)
    }
