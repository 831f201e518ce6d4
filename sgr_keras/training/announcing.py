"""What a run says before it trains."""

from collections.abc import Iterator, Sequence

from sgr_keras.lists import counted
from sgr_keras.mirror import Mirror
from sgr_keras.preprocessing import Preprocessing
from sgr_keras.training.lessons import Lessons
from sgr_keras.training.settings import Settings
from sgr_keras.training.sources import Sources
from sgr_keras.training.strategy import Team, has_gpu

_PHASES = {"frozen": "the head, on frozen features", "finetune": "the whole model"}


def announcement(
    lessons: Lessons, settings: Settings, preprocessing: Preprocessing, notes: Sequence[str], team: Team
) -> Iterator[str]:
    data = lessons.data
    yield from data.warnings()
    for name, summary in data.sets.items():
        # What one set alone would mirror no longer holds once the sets' classes are joined.
        alone = Mirror.find(summary.dataset.class_names, summary.dataset.mirror_pairs).sentence()
        yield from (data.about(name, note) for note in summary.notes if note != alone)
    yield from filter(None, [lessons.mirror.sentence(), *notes])

    datasets = [summary.dataset for summary in data.labelled.values()]
    given = sum(len(dataset.splits.get("val", ())) for dataset in datasets)
    photos = f"{len(lessons.samples):,} photos for training"
    if lessons.unmasked:
        photos += f", {len(lessons.unmasked):,} more without masks,"
    photos += f" and {given:,} for validation"
    if any(dataset.held_out for dataset in datasets):
        photos += " (held out from the training photos)"
    replicas, kind = team.strategy.num_replicas_in_sync, "GPU" if has_gpu() else "CPU"
    devices = f"1 {kind}" if replicas == 1 else f"{replicas} {kind} devices"
    yield f"{data.task.name.capitalize()} of {len(lessons.class_names)} classes: {photos}, on {devices}."
    if known := given - sum(len(lessons.scored(name, "val")) for name in data.labelled):
        yield f"{settings.init} was trained on {known:,} of the validation photos, so they are not scored."
    yield f"Photos are {preprocessing}."
    sources = Sources(lessons)
    yield from sources.lines()
    yield from (f"Warning: {warning}" for warning in sources.placeless())
    teacher = f"The teacher, {settings.teacher},"
    if lessons.unmasked:
        tagged = sum(sample.tags is not None for sample in lessons.unmasked)
        who = teacher if settings.teacher != "none" else "A first copy of the model"
        yield f"{who} will infer the missing masks. {tagged:,} of those photos have tags to guide it."
    if lessons.coarse:
        masks = counted(len(lessons.coarse), "mask")
        yield f"{teacher} will choose among the classes that a coarse label allows, in {masks}."
    if settings.finetune.match_teacher:
        yield f"While it is fine-tuned, the model also learns to match the features of {settings.teacher}."
    if settings.train_on_validation:
        yield "The validation photos are trained on too, so their scores say nothing of new photos."
    plan = ", then ".join(f"{phase.epochs} of {_PHASES[name]}" for name, phase in settings.phases())
    hint = "" if settings.finetune.epochs else " --finetune trains the backbone too."
    yield f"Epochs: {plan}.{hint}"
