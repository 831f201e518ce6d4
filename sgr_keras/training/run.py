"""One model's training in one folder. A teacher is a run of its own, inside its student's."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import keras
import yaml

from sgr_keras import models
from sgr_keras.aliases import Json
from sgr_keras.data import Sample
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path, write_text
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.tasks.scorer import Scorer, SetScorers
from sgr_keras.training import folder as files
from sgr_keras.training.announcing import announcement
from sgr_keras.training.building import build_model
from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.feeds import Answers, FeatureAnswers, FeatureFeed, Feed, PhotoFeed
from sgr_keras.training.folder import RunFolder, differences
from sgr_keras.training.framing import mentions
from sgr_keras.training.hints import Hints
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log
from sgr_keras.training.loop import Diverged, Interrupted, Loop
from sgr_keras.training.result import Result, stored_metrics
from sgr_keras.training.settings import EPOCHS, Finetune, Frozen, Settings
from sgr_keras.training.strategy import Team, default_precision, has_gpu
from sgr_keras.training.teachers import matching_weight, teachers_backbone


@dataclass
class Run:
    """`graph` is the model's. A comparison changes it, while `lessons` keeps the one that labels refer to."""

    lessons: Lessons
    asked: Settings  # before the defaults are filled in
    preprocessing: Preprocessing
    graph: KnowledgeGraph
    team: Team
    folder: RunFolder | None
    log: Log
    backbone: keras.Model | None = None
    start: models.SGRModel | None = None
    graph_was_given: bool = False
    uses_unmasked: bool = True
    usual_epochs: Mapping[str, int] = field(default_factory=EPOCHS.copy)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.data, frame = self.lessons.data, self.preprocessing
        self.to_infer = self.lessons.to_infer if self.uses_unmasked else []
        replaced = set(self.to_infer)
        self._labelled = [sample for sample in self.lessons.samples if sample not in replaced]
        self.settings = self.asked.updated(
            size=frame.size,
            fit=frame.fit,
            window=frame.window,
            precision=self.asked.precision or default_precision(),
        ).resolved(
            self.data.task,
            len(self._mentioned([*self._labelled, *self.to_infer])),
            has_gpu(),
            self.team.strategy.num_replicas_in_sync,
            self.usual_epochs,
        )
        self._names_teacher = "teacher" in self.asked.model_fields_set and self.asked.teacher != "none"
        weight = matching_weight(self.settings, self.data.task, by_default=self._names_teacher)
        self.settings = self.settings.updated(finetune={"match_teacher": weight})
        self.checkpoint, self.resumes = Checkpoint(), False

    @property
    def uses_teacher(self) -> bool:
        return bool(self.to_infer or self.settings.finetune.match_teacher)

    def open(self, until_the_end: ExitStack, overwrite: bool) -> None:
        """Takes the folder, and finds where to start. The chief decides for everyone."""
        chiefs = json.loads(self.team.from_chief(lambda: json.dumps(self.identity).encode()))
        changed = list(differences(chiefs, self.identity))
        if self.team.any(bool(changed)):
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

        if stored := self.team.from_chief(stored_checkpoint):
            self.checkpoint, self.resumes = Checkpoint.from_bytes(stored), True
            saved = self.team.from_chief(
                lambda: (self.folder / files.GRAPH).read_bytes() if self.folder else None
            )
            self.graph = KnowledgeGraph.from_dict(json.loads(saved))

    def announce(self) -> None:
        for line in announcement(self.lessons, self.settings, self.preprocessing, self.notes, self.team):
            self.log.say(line)
        if self._names_teacher and not self.uses_teacher and self.asked.finetune.match_teacher is None:
            self.log.say(
                "The teacher is not used. Where no mask is missing, it serves only while a segmenter is "
                "fine-tuned on whole photos."
            )

    def begin(self) -> None:
        """Builds the model first, so that bad settings cost no earlier run in the folder."""
        with self.team.strategy.scope():
            self.model = self._build(self.settings)
        if self.start is not None:
            self.log.say(f"From {self.settings.init}: {models.transfer_weights(self.start, self.model)}")
        self.team.from_chief(self._write_recipe)

    def train(self, inferred: Sequence[Sample], callbacks: Sequence[keras.callbacks.Callback] = ()) -> Result:
        """Trains on the labelled photos and on `inferred`, which is `to_infer` with the teacher's masks."""
        if self.resumes:
            self.log.say(f"Resuming in epoch {len(self.checkpoint.progress.history) + 1}.")
        samples = self._mentioned([*self._labelled, *inferred])
        counts = self.lessons.counts_with(inferred).tolist() if self.settings.balance_classes else None
        loss = models.LabelLoss(counts, label_sets=self.lessons.label_sets or None)
        loop = Loop(
            self.model,
            loss,
            self.settings,
            self.team,
            self.folder,
            self.log,
            self.checkpoint,
            self.new_scorers,
            callbacks,
        )
        try:
            scorers = loop.run(lambda phase: self._feed(phase, samples))
        except Interrupted:
            again = " The same command resumes the run." if self.team.any(self.folder is not None) else ""
            raise Interrupted(f"Stopped.{self._save_unfinished()}{again}") from None
        except Diverged as error:
            saved = self._save_unfinished() if loop.load_kept_weights() else ""
            raise Diverged(f"{error}{saved}") from None
        if self.settings.precision != "float32":
            # Mixed precision is for the device that trained. The saved model must suit any CPU.
            weights = self.model.get_weights()
            self.model = self._build(self.settings.updated(precision="float32", weights="none"))
            self.model.set_weights(weights)
            scorers = Answers(self.model, self.lessons, self.team).score(self.new_scorers(), "val")
        progress, path = loop.progress, self.folder.path if self.folder else None
        result = Result(self.model, self.settings, scorers, progress.history, progress.kept_epoch, path)
        self.team.from_chief(lambda: self._finish(result))
        return result

    def new_scorers(self, split: str = "val") -> SetScorers:
        """For the sets with photos to score in this split. Mistakes are measured in the true hierarchy."""
        names = [name for name in self.data.labelled if self.lessons.scored(name, split)]
        task, lessons = self.data.task.name, self.lessons
        return SetScorers({name: Scorer(task, lessons.terms[name].names, lessons.graph) for name in names})

    def _build(self, settings: Settings) -> models.SGRModel:
        model = build_model(settings, self.data.task, self.graph, self.preprocessing, self.backbone)
        model.trained_on = self.lessons.trained_on.to_text()
        model.shown = tuple(self.lessons.mirrored(self.lessons.shown).tolist())
        model.mirror_pairs = None if self.lessons.mirror.unpaired else list(self.lessons.mirror.pairs)
        return model

    def _mentioned(self, samples: Sequence[Sample]) -> list[Sample]:
        """Each sample, as often as an epoch shows it."""
        sizes, repeats = self.lessons.size_of, self.lessons.repeats
        times = (repeats.get(s, 1) * mentions(self.preprocessing, sizes[s], len(samples)) for s in samples)
        return [sample for sample, count in zip(samples, times, strict=True) for _ in range(count)]

    def _feed(self, phase: Frozen | Finetune, samples: Sequence[Sample]) -> Feed:
        if isinstance(phase, Frozen):
            # Unrounded, so that validation gives what `sgr evaluate` gives from the photos.
            answers = FeatureAnswers(self.model, self.lessons, self.team, self.log, "float32")
            return FeatureFeed(answers, samples, phase, self.settings.seed, self.log)
        hints = None
        if phase.match_teacher:
            if (teacher := teachers_backbone(self.settings, self.lessons, self.preprocessing)) is not None:
                hints = Hints(teacher, samples, self.preprocessing, self.lessons, self.log)
            else:
                self.log.say("The teacher has no layer called `backbone`, so its features are not matched.")
        on_photos = Answers(self.model, self.lessons, self.team)
        return PhotoFeed(on_photos, samples, phase, self.settings.seed, hints)

    @cached_property
    def identity(self) -> dict[str, Json]:
        """What must not change between a run and its resumption, or from one worker to another."""
        if self.folder is None and self.team.count == 1:
            return {}  # Nothing is compared with it, and the digest of the photos takes time.
        graph = "built from the data"
        if self.graph_was_given:
            digest = hashlib.sha256(json.dumps(self.graph.to_dict()).encode()).hexdigest()
            graph = f"{self.graph.summary()}, digest {digest[:12]}"
        photos = {f"{split} photos": len(samples) for split, samples in self.data.dataset.splits.items()}
        settings = self.settings.model_dump(mode="json", exclude={"graph", "checkpoint_seconds"})
        return settings | {
            "init": self.settings.init and Path(self.settings.init).resolve().name,
            "teacher": Path(self.settings.teacher).name,
            "weights": Path(self.settings.weights).name,
            "graph": graph,
            "mirror pairs": [list(pair) for pair in self.lessons.mirror.pairs],
            "data": photos
            | {"classes": self.lessons.class_names, "digest of photos and labels": self.data.fingerprint},
        }

    def _write_recipe(self) -> None:
        if self.folder is None:
            return
        self.folder.sweep()
        if self.resumes:
            return
        self.folder.begin(self.identity)
        self.graph.save(self.folder / files.GRAPH)
        recipe = self.settings.model_dump(mode="json", exclude_none=True) | {"graph": files.GRAPH}
        for key in self.settings.paths():
            recipe[key] = os.path.abspath(recipe[key])  # noqa: PTH100
        write_text(
            self.folder / files.SETTINGS, yaml.safe_dump(recipe, sort_keys=False, default_flow_style=None)
        )
        held_out = [name for summary in self.data.labelled.values() for name in summary.dataset.held_out]
        if held_out:
            self.folder.write_json(files.SPLIT, {"val": held_out})
        for index, summary in enumerate(self.data.sets.values()):
            if summary.dataset.description:
                write_text(self.folder / files.description_name(index), summary.dataset.description)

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
        self.folder.write_json(files.METRICS, stored_metrics(result))
        self.folder.finish()

    def _save_model(self, path: Path) -> None:
        with atomic_path(path) as draft:
            self.model.save(draft)
