"""`sgr demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sgr_keras.console import err, native_logs_hidden, out
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path

_MARKER = ".sgr-demo"


def demo(
    folder: Annotated[Path, Option("--out", help="Where the results go.")] = Path("saved_models/demo"),
    epochs: Annotated[int, Option(min=1, help="For each of the two models.")] = 10,
) -> None:
    """Generate scenes, train with and without SGR, export, and draw the result. Needs no download."""
    if folder.exists() and not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds files that are not an earlier demo's. Choose another with --out.")
    with native_logs_hidden():
        from sgr_keras.training import default_strategy
        from sgr_keras.training.demo import demo_data, train_demo_model

        default_strategy()
    import numpy as np

    from sgr_keras.export import export_tflite
    from sgr_keras.inference import evaluate, load_predictor
    from sgr_keras.reports.demo import demo_figure

    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    out.print("These scenes are generated, not photos. Look-alike objects differ only by a distant landmark.")
    data, results = demo_data(), {}
    for title, variant, run in (("Without SGR", "none", "without-sgr"), ("With SGR", "default", "with-sgr")):
        with err.status(f"{title}: training"):
            results[title] = train_demo_model(data, variant, epochs, folder / run, overwrite=True)
        out.print(f"{title}: mIoU {results[title].scorer.headline:.1%}")

    scenes, phone_file = data.dataset.splits["val"], folder / "model.tflite"
    labelled = [(scene.image(), scene.label()) for scene in scenes]
    size = export_tflite(results["With SGR"].model, phone_file, samples=labelled).size_bytes
    phone, baseline = load_predictor(phone_file), results["Without SGR"]
    phone_miou = evaluate(phone, data.dataset, "val")["miou"]
    out.print(f"With SGR, run from {phone_file} ({size / 1000:.0f} kB): mIoU {phone_miou:.1%}")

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
    out.print(f"Saved {folder / 'demo.png'}. For your own photos: sgr train FOLDER --out RUN")
