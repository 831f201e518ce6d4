"""What `sgr demo` does: it generates scenes, trains on them, and draws the result."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

from sgr_keras import training
from sgr_keras.data import from_arrays
from sgr_keras.demo.picture import demo_figure
from sgr_keras.demo.scenes import CLASS_NAMES, generate_scenes, scene_graph
from sgr_keras.errors import InputError
from sgr_keras.export import export_tflite
from sgr_keras.files import atomic_path
from sgr_keras.inference import evaluate, load_predictor
from sgr_keras.models.blocks import ConvNorm

_MARKER = ".sgr-demo"


def run_demo(folder: Path, epochs: int, say: Callable[[str], None]) -> None:
    if folder.exists() and not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds files that are not an earlier demo's. Choose another with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    say("These scenes are generated, not photos. Look-alike objects differ only by a distant landmark.")
    data = training.prepare(from_arrays(*generate_scenes(240, 0), CLASS_NAMES, generate_scenes(60, 1)))
    results = {}
    for title, variant, run in (("Without SGR", "none", "without-sgr"), ("With SGR", "default", "with-sgr")):
        results[title] = _train(data, variant, epochs, folder / run)
        say(f"{title}: mIoU {results[title].scorer.headline:.1%}")

    scenes, phone_file = data.dataset.splits["val"], folder / "model.tflite"
    labelled = [(scene.image(), scene.label()) for scene in scenes]
    size = export_tflite(results["With SGR"].model, phone_file, samples=labelled).size_bytes
    phone, baseline = load_predictor(phone_file), results["Without SGR"]
    phone_miou = evaluate(phone, data.dataset, "val")["miou"]
    say(f"With SGR, run from {phone_file} ({size / 1000:.0f} kB): mIoU {phone_miou:.1%}")

    photos, labels = map(np.stack, zip(*labelled[:3], strict=True))
    answers = {
        f"Without SGR: mIoU {baseline.scorer.headline:.0%}": load_predictor(baseline.model),
        f"With SGR, as .tflite: mIoU {phone_miou:.0%}": phone,
    }
    masks = {
        title: [predictor.predict(photo).ids for photo in photos] for title, predictor in answers.items()
    }
    with atomic_path(folder / "demo.png") as draft:
        demo_figure(photos, {"Labels": list(labels)} | masks, data.dataset.class_names).savefig(draft, dpi=90)


def _train(data: training.Prepared, variant: str, epochs: int, out: Path) -> training.Result:
    finetune = {
        "epochs": epochs,
        "learning_rate": 5e-3,
        "scale": (1, 1),
        "colour": 0,
        "validate_every": epochs,
    }
    settings = training.Settings(weights="none", variant=variant, width=48, finetune=finetune)
    keras.utils.set_random_seed(settings.seed)
    graph = scene_graph().without_edges() if variant == "none" else scene_graph()
    return training.train(
        data, settings, out, graph=graph, backbone=_small_backbone(), overwrite=True, quiet=True
    )


def _small_backbone() -> keras.Model:
    photo = keras.Input((None, None, 3))
    fine = ConvNorm(12, 3, 2)(keras.layers.Rescaling(1 / 64, -2)(photo))
    middle = ConvNorm(24, 3, 2)(fine)
    return keras.Model(photo, [fine, middle, ConvNorm(32, 3, 2)(middle)])
