"""What `sgr demo` does: it shows the two things that a graph is good for, on generated scenes."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

from sgr_keras import training
from sgr_keras.data.mask_files import palette
from sgr_keras.demo import landmarks, stalls
from sgr_keras.demo.picture import Panel, demo_figure
from sgr_keras.errors import InputError
from sgr_keras.export import export_tflite
from sgr_keras.files import atomic_path
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.inference import evaluate, load_predictor
from sgr_keras.models.blocks import ConvNorm

Say = Callable[[str], None]
_MARKER = ".sgr-demo"
_STEPS_WITH_TAGS = 20  # in an epoch. With fewer, the first teacher takes some new kinds for background.


def run_demo(folder: Path, epochs: int, say: Say) -> Path:
    """Trains two pairs of small models from scratch. Those of a pair get the same data, steps and seed.

    Args:
        folder: where the runs, a .tflite file and the picture go. An earlier demo there is replaced.
        epochs: for each model.
        say: is given a sentence after each step.

    Returns:
        The picture's path.
    """
    if folder.exists() and not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds files that are not an earlier demo's. Choose another with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    say("These scenes are generated, not photos. They are made to show what a graph can do.")
    figure = demo_figure([show_context(folder, epochs, say), show_tags(folder, epochs, say)])
    with atomic_path(folder / "demo.png") as draft:
        figure.savefig(draft, dpi=90)
    return folder / "demo.png"


def show_context(folder: Path, epochs: int, say: Say) -> Panel:
    heading = "Context: the discs and squares look alike. Only the distant landmark says what they are."
    say(heading)
    data, graph = training.prepare(landmarks.landmark_data()), landmarks.landmark_graph()
    plain = _train(data, graph.without_edges(), epochs, folder / "without-sgr", variant="none")
    say(f"  Without SGR: mIoU {plain.scorer.headline:.1%}")
    reasoning = _train(data, graph, epochs, folder / "with-sgr")
    say(f"  With SGR: mIoU {reasoning.scorer.headline:.1%}")

    scenes, phone_file = data.dataset.splits["val"], folder / "model.tflite"
    labelled = [(scene.image(), scene.label()) for scene in scenes]
    size = export_tflite(reasoning.model, phone_file, samples=labelled).size_bytes
    phone = load_predictor(phone_file)
    phone_miou = evaluate(phone, data.dataset, "val")["miou"]
    say(f"  With SGR, run from {phone_file} ({size / 1000:.0f} kB): mIoU {phone_miou:.1%}")
    models = {
        f"Without SGR: mIoU {plain.scorer.headline:.0%}": load_predictor(plain.model),
        f"With SGR, as .tflite: mIoU {phone_miou:.0%}": phone,
    }
    return Panel(heading, scenes[:2], models, landmarks.CLASS_NAMES, palette(len(graph.classes))[1:])


def show_tags(folder: Path, epochs: int, say: Say) -> Panel:
    heading = (
        "Tags: no training mask shows an orange, a parcel, basil or fudge, and their tags come together.\n"
        "The hierarchy says what each is a kind of. Without it, training can only guess."
    )
    say(heading)
    data, graph, models = training.prepare(stalls.stall_data()), stalls.stall_graph(), {}
    for title, known, run in (
        ("No hierarchy", graph.without_edges(), "tags-without-hierarchy"),
        ("With the hierarchy", graph, "tags-with-hierarchy"),
    ):
        result = _train(data, known, epochs, folder / run, width=24, steps_per_epoch=_STEPS_WITH_TAGS)
        iou = np.mean([result.metrics["per_class_iou"][name] for name in stalls.ONLY_TAGGED])
        say(f"  {title}: IoU of those four classes {iou:.1%}")
        models[f"{title}: their IoU {iou:.0%}"] = load_predictor(result.model)
    return Panel(heading, data.dataset.splits["val"][:2], models, stalls.CLASS_NAMES, stalls.COLOURS)


def _train(
    data: training.Prepared,
    graph: KnowledgeGraph,
    epochs: int,
    out: Path,
    variant: str = "default",
    width: int = 48,
    steps_per_epoch: int | None = None,
) -> training.Result:
    # One validation, at the end, so that its masks choose nothing.
    finetune = {
        "epochs": epochs,
        "steps_per_epoch": steps_per_epoch,
        "validate_every": epochs,
        "learning_rate": 1e-2,
        "scale": (1, 1),
        "colour": 0,
    }
    settings = training.Settings(
        weights="none", teacher="none", variant=variant, width=width, finetune=finetune
    )
    keras.utils.set_random_seed(settings.seed)
    return training.train(
        data, settings, out, graph=graph, backbone=_small_backbone(), overwrite=True, quiet=True
    )


def _small_backbone() -> keras.Model:
    photo = keras.Input((None, None, 3))
    fine = ConvNorm(12, 3, 2)(keras.layers.Rescaling(1 / 64, -2)(photo))
    middle = ConvNorm(24, 3, 2)(fine)
    return keras.Model(photo, [fine, middle, ConvNorm(32, 3, 2)(middle)])
