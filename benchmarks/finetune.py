"""Images a second when fine-tuning the default model, beside KerasHub's DeepLabV3+, and where a step goes.

    python benchmarks/finetune.py [CAMVID] [--peer KERASHUB_PYTHON]

Our steps are the trainer's own and read augmented photos from disk; the peer's reuse one batch in memory.
Weights are random, which does not change the work. Times are medians after a warm-up step.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import keras
import numpy as np

import sgr_keras as sgr
from sgr_keras.data.pipeline import Augmentation, batches
from sgr_keras.training.settings import Finetune
from sgr_keras.training.stepper import Stepper, partly_frozen

SIZE, BATCH = (352, 480), 4


def median_seconds(job, repeats):
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def step_seconds(network, backbone, next_batch, steps, freeze_batch_norm=True):
    phase = Finetune(batch_size=BATCH, freeze_batch_norm=freeze_batch_norm)
    with partly_frozen(backbone, phase):
        stepper = Stepper(
            sgr.training.default_strategy(), network, backbone, sgr.models.LabelLoss(), phase, 100
        )
        return median_seconds(lambda: (stepper(next_batch()), stepper.read()), steps)


def sgr_seconds(model, images, masks):
    """A step of the SGR layer alone, with its losses and a classifier: an upper bound."""
    layer = next(layer for layer in model.head.layers if isinstance(layer, sgr.layers.SymbolicGraphReasoning))
    features = keras.Model(model.head.inputs, layer.input)(keras.tree.flatten(model.backbone(images)))
    inputs = keras.Input(features.shape[1:])
    # A weight before the layer, so that the gradient of its input is computed too.
    before = keras.layers.PReLU(shared_axes=[1, 2])
    logits = keras.layers.Dense(len(model.class_names))(keras.tree.flatten(layer(before(inputs)))[0])
    alone = sgr.models.supervise(keras.Model(inputs, logits))
    return step_seconds(alone, before, lambda: (features, masks), 20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default=Path(os.environ.get("SGR_TEST_DATA", "."), "camvid"))
    parser.add_argument("--peer", help="the Python of an environment with keras-hub")
    parser.add_argument("--steps", type=int, default=5)
    options = parser.parse_args()
    dataset = sgr.data.open_dataset(options.data)
    model = sgr.models.build_segmenter(sgr.graph.default_graph(dataset.class_names, None)[0], weights=None)

    def photos():
        return iter(batches(dataset.splits["train"], SIZE, BATCH, augment=Augmentation()))

    ours = {
        name: step_seconds(
            model.scores_model(), model.backbone, photos().__next__, options.steps, name == "frozen"
        )
        for name in ("frozen", "live")
    }
    stream = photos()
    images, masks = next(stream)
    began = time.perf_counter()
    for _ in range(40):
        next(stream)
    pipeline = (time.perf_counter() - began) / 40
    reasoning = sgr_seconds(model, images, masks)
    peer = {}
    if options.peer:
        script = Path(__file__).with_name("finetune_kerashub.py")
        sizes = map(str, [*SIZE, BATCH, len(dataset.class_names), min(options.steps, 2)])
        done = subprocess.run([options.peer, script, *sizes], stdout=subprocess.PIPE, check=True)
        peer = json.loads(done.stdout.splitlines()[-1])

    print(f"Images a second at {SIZE[0]}x{SIZE[1]}, batch {BATCH}")
    print(f"{'backbone BatchNorm':20}{'ours':>8}  KerasHub")
    for name, seconds in ours.items():
        others = peer.get(name, {})
        beside = "".join(
            f"  {backbone} {BATCH / theirs:.2f} ({theirs / seconds:.1f}x)"
            for backbone, theirs in others.items()
        )
        print(f"{name + ' (default)' * (name == 'frozen'):20}{BATCH / seconds:8.2f}{beside}")
    print(
        f"Of the default step ({1000 * ours['frozen']:.0f} ms), SGR and its losses take at most "
        f"{reasoning / ours['frozen']:.1%}, and making a batch "
        f"{pipeline / ours['frozen']:.1%} (in the background)."
    )


if __name__ == "__main__":
    main()
