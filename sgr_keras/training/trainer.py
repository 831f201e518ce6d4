"""`train`: from data sets and settings to a run folder."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import keras
import tensorflow as tf

from sgr_keras.data import Sample
from sgr_keras.data.identity import KnownPhotos
from sgr_keras.errors import InputError, did_you_mean
from sgr_keras.files import PathLike
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.models import BACKBONES
from sgr_keras.training import folder as files
from sgr_keras.training.building import load_start
from sgr_keras.training.callbacks import check_callbacks
from sgr_keras.training.folder import RunFolder
from sgr_keras.training.framing import choose_framing
from sgr_keras.training.joining import inherited_graph, join
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.logs import Log, score_column
from sgr_keras.training.loop import Diverged, Interrupted
from sgr_keras.training.prepared import Datasets, Prepared, prepare
from sgr_keras.training.result import Result
from sgr_keras.training.run import Run
from sgr_keras.training.settings import Settings
from sgr_keras.training.sources import Sources
from sgr_keras.training.strategy import Team, default_strategy
from sgr_keras.training.teachers import check_teacher
from sgr_keras.training.teaching import inferred_samples

_FEWEST_PHOTOS_TO_CHOOSE_BY = 10


def train(
    dataset: Datasets | Prepared,
    settings: Settings | None = None,
    out: PathLike | None = None,
    *,
    graph: KnowledgeGraph | None = None,
    backbone: keras.Model | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    strategy: tf.distribute.Strategy | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Result:
    """Trains a segmenter or a classifier, or resumes the unfinished run in `out`.

    Args:
        dataset: one or several from `sgr.data`, or what `prepare` made of them.
        settings: the recipe. Whatever it leaves out is chosen from the data.
        out: the run folder. Without one, nothing is written.
        graph: in place of `settings.graph`. With neither, one is built from the class names and labels.
        backbone: your own, in place of `settings.backbone`. Fine-tuning changes its weights.
        callbacks: Keras callbacks. They do not see the teacher. With any, every epoch is validated.
        strategy: `default_strategy()` unless given.
        overwrite: replace another run in `out`. Its model stays until the new one is finished.
        quiet: print nothing.

    Returns:
        The model, its validation scores and its history.

    Example:
        >>> tiny = sgr.models.load_model("run/model.keras").backbone
        >>> settings = sgr.training.Settings(variant="none", width=8, frozen={"epochs": 2})
        >>> result = sgr.training.train("photos", settings, "new-run", backbone=tiny, quiet=True)
        >>> len(result.history), 0 <= result.metrics["miou"] <= 1, Path("new-run/model.keras").exists()
        (2, True, True)
    """
    if keras.backend.backend() != "tensorflow":
        raise InputError("Training runs need Keras's TensorFlow backend. On others, use `model.fit`.")
    team = Team(strategy or default_strategy())
    data = dataset if isinstance(dataset, Prepared) else prepare(dataset)
    folder = RunFolder(out) if out is not None and team.is_chief else None
    with team.lost_workers_explained(), ExitStack() as until_the_end:

        def plan(recipe: Settings) -> Run:
            if not callbacks and _best_would_be_chance(data, recipe):
                recipe = recipe.updated(keep="last")
            return plan_run(data, recipe, team, folder, quiet, graph=graph, backbone=backbone)

        run = _planned_in_its_version(plan, settings or Settings(), team, folder, overwrite)
        check_callbacks(callbacks, run.settings, score_column(data.task.name))
        if folder:
            _refuse_inputs_inside(folder, run.settings)
        run.open(until_the_end, overwrite)
        try:
            run.announce()
            if run.uses_teacher and not run.resumes:
                check_teacher(run.settings, run.lessons)  # Before `begin` clears an earlier run.
            run.begin()
            return run.train(_taught(run), callbacks)
        except OSError as error:
            if folder is None:
                raise
            message = f"Cannot write the run in {out}: {error.strerror or error}."
            if (folder / files.CHECKPOINT).exists():
                message += " Its last checkpoint is kept, and the same command resumes from it."
            raise InputError(message) from error


def plan_run(
    data: Prepared,
    settings: Settings,
    team: Team,
    folder: RunFolder | None = None,
    quiet: bool = True,
    *,
    graph: KnowledgeGraph | None = None,
    backbone: keras.Model | None = None,
) -> Run:
    """Settles the graph, what the labels mean and how photos are framed. Writes nothing."""
    log, start = Log(folder, quiet or not team.is_chief), None
    if backbone is not None:
        settings = settings.updated(backbone=f"custom, with {len(backbone.weights)} weights")
    data = data.for_version(settings.version)
    if settings.version == 1 and (len(data.sets) > 1 or data.unmasked):
        raise InputError(
            "A recipe of `version: 1` takes one labelled data set. Remove that line to use more."
        )
    if "teacher" not in settings.paths() and settings.teacher not in (*BACKBONES, "none"):
        raise InputError(
            f"`teacher` must be a backbone, a trained model or none; there is no {settings.teacher!r}."
            f"{did_you_mean(settings.teacher, BACKBONES)}"
        )
    if settings.init:
        start, settings = load_start(settings, data.task)
    if graph is None and settings.graph:
        graph = KnowledgeGraph.load(settings.graph)
    chosen = data.training_samples(settings.train_images, settings.seed, settings.train_on_validation)
    notes: list[str] = []

    def choose_graph() -> bytes:
        known = graph
        if graph is None and start is not None:
            known, added = inherited_graph(data, start.graph, str(settings.init))
            notes.extend(added)
        joined = join(data, settings, chosen, known)
        notes.extend(joined.notes)
        if known is None:
            notes[0] = f"No graph was given. {notes[0]}"
        return json.dumps(joined.graph.to_dict()).encode()

    # The chief decides, since a default graph depends on what a machine has installed.
    model_graph = KnowledgeGraph.from_dict(json.loads(team.from_chief(choose_graph)))
    earlier = KnownPhotos.from_text("" if start is None else start.trained_on)
    lessons = Lessons(data, settings, chosen, model_graph, earlier)
    if graph is None:  # A given graph has refused any name that it lacks.
        notes += [f"Warning: {warning}" for warning in Sources(lessons).misspelt()]
    preprocessing, note = choose_framing(data, settings)
    return Run(
        lessons,
        settings,
        preprocessing,
        model_graph,
        team,
        folder,
        log,
        backbone=backbone,
        start=start,
        graph_was_given=graph is not None,
        notes=[*notes, note] if note else notes,
    )


def _planned_in_its_version(
    plan: Callable[[Settings], Run], settings: Settings, team: Team, folder: RunFolder | None, overwrite: bool
) -> Run:
    """An unfinished run resumes with the defaults of the version that began it. Its replacement gets ours."""
    (begun,) = team.from_chief(lambda: bytes([folder.unfinished_version() if folder else files.VERSION]))
    if begun < settings.version:
        with suppress(InputError):  # What that version refuses cannot be its run.
            run = plan(settings.updated(version=begun))
            if not overwrite or team.any(folder is not None and folder.holds(run.identity)):
                return run
    return plan(settings)


def _best_would_be_chance(data: Prepared, settings: Settings) -> bool:
    """A handful of validation photos often favours an early epoch that is worse on new ones."""
    if "keep" in settings.model_fields_set or settings.train_on_validation or settings.version < 3:
        return False
    stops_early = settings.frozen.patience or settings.finetune.patience
    photos = sum(len(summary.dataset.splits.get("val", ())) for summary in data.labelled.values())
    return not stops_early and photos < _FEWEST_PHOTOS_TO_CHOOSE_BY


def _refuse_inputs_inside(folder: RunFolder, settings: Settings) -> None:
    for key in settings.paths():
        if Path(getattr(settings, key)).resolve().is_relative_to((folder / files.TEACHER).resolve()):
            raise InputError(
                f"`{key}` lies inside {folder.path}, where a new run clears it. Use another folder."
            )


def _taught(run: Run) -> list[Sample]:
    try:
        inferred = inferred_samples(run)
    except KeyboardInterrupt:
        kept = " Its work so far is kept, and the same command resumes the run." if run.folder else ""
        raise Interrupted(
            f"Stopped while the teacher was at work, so there is no new model yet.{kept}"
        ) from None
    except Diverged as error:
        section = "frozen" if run.settings.teacher == "none" else "teaching"
        message = str(error).replace("`frozen.", f"`{section}.")
        raise Diverged(f"In the teacher's training: {message}") from None
    if inferred:
        run.log.say("The model itself learns from all the photos.")
    return inferred
