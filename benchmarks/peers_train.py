"""Trains a segmentation-models-pytorch model for a budget of CPU time, and prints its mIoU as JSON.

    PEERS_PYTHON benchmarks/peers_train.py DATA.npz --size H W --seconds 2400 --threads 2 --rate 1e-3

DATA.npz is from peers_data.py, and the environment is that of peers_convert.py. The budget is process time
over all threads, so 20 minutes on two cores is 2400. It covers augmentation and training, but not start-up,
the choice of precision, or scoring. Photos are stretched to --size, whose sides must be multiples of 32.
Scores are enlarged to each mask's own size, and mIoU is as in `sgr evaluate`.
"""

import argparse
import copy
import itertools
import json
import math
import sys
import time

import numpy as np
import segmentation_models_pytorch as smp
import torch
from PIL import Image
from torch.nn import functional

ENCODERS = {
    "mobilenetv3": "tu-mobilenetv3_large_100.ra_in1k",
    "mobilenetv4": "tu-mobilenetv4_conv_small.e2400_r224_in1k",
}
MEAN, DEVIATION = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
IGNORE = -1
ZOOMS, COLOUR, WARM_UP = (0.75, 1.5), 0.2, 0.05
LABEL_STRIDE = 2  # A loss on every pixel would spend the peer's time for little: its scores have stride 4.


def read_split(arrays, split):
    indices = range(int(arrays[f"{split}_count"]))
    return [(arrays[f"{split}_photo_{index}"], arrays[f"{split}_mask_{index}"]) for index in indices]


def resized(photo, size):
    return np.asarray(Image.fromarray(photo).resize(size[::-1], Image.Resampling.BILINEAR))


def as_input(photos):
    """[B, 3, H, W], with the channels last in memory."""
    return torch.from_numpy((np.stack(photos) - MEAN) / DEVIATION).permute(0, 3, 1, 2)


def augmented(photo, mask, size, crop, mirrored_ids, random):
    """A random zoom, crop, colour change and mirror. What the crop lacks is grey, and is ignored."""
    zoom = math.exp(random.uniform(*np.log(ZOOMS)))
    zoomed = np.rint(np.multiply(size, zoom)).astype(int)
    photo = resized(photo, tuple(zoomed))
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(zoomed, mask.shape, strict=True)
    )
    mask = mask[rows][:, columns]

    brightness, contrast, gamma = np.exp(random.uniform(-COLOUR, COLOUR, 3))
    balance = np.exp(random.uniform(-COLOUR, COLOUR, (3, 1)) / 4)
    tones = ((np.linspace(0, 1, 256) ** gamma - 0.45) * contrast + 0.45) * brightness * balance
    photo = np.asarray(Image.fromarray(photo).point(np.rint(255 * tones.clip(0, 1)).astype(int).ravel()))

    height, width = np.minimum(zoomed, crop)
    top, left = random.integers(zoomed - (height, width) + 1)
    y, x = random.integers(np.subtract(crop, (height, width)) + 1)
    pixels, labels = np.full((*crop, 3), MEAN, np.uint8), np.full(crop, IGNORE)
    pixels[y : y + height, x : x + width] = photo[top : top + height, left : left + width]
    labels[y : y + height, x : x + width] = mask[top : top + height, left : left + width]
    if random.random() < 0.5:
        pixels, labels = pixels[:, ::-1], np.where(labels < 0, IGNORE, mirrored_ids[labels])[:, ::-1]
    y, x = random.integers(LABEL_STRIDE, size=2)
    return pixels, labels[y::LABEL_STRIDE, x::LABEL_STRIDE]


def batches(examples, mirrored_ids, arguments):
    random, crop = np.random.default_rng(arguments.seed), tuple(arguments.crop or arguments.size)
    order = itertools.chain.from_iterable(random.permutation(len(examples)) for _ in itertools.count())
    while True:
        chosen = [examples[index] for index in itertools.islice(order, arguments.batch)]
        views = [augmented(*example, arguments.size, crop, mirrored_ids, random) for example in chosen]
        photos, labels = zip(*views, strict=True)
        yield as_input(photos), torch.from_numpy(np.stack(labels))


def loss_of(model, photos, labels, bfloat16):
    """Cross-entropy plus Dice, the latter over the classes that the batch shows."""
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        scores = model(photos)
    scores = functional.interpolate(scores.float(), labels.shape[1:], mode="bilinear")
    logs = scores.permute(0, 2, 3, 1).flatten(0, 2).log_softmax(-1)
    counted, labels = (labels.flatten() != IGNORE).float(), labels.flatten().clamp(min=0)
    right = logs.gather(1, labels[:, None])[:, 0]
    zeros = torch.zeros(logs.shape[1])
    overlap, area = zeros.index_add(0, labels, right.exp() * counted), zeros.index_add(0, labels, counted)
    dice = 2 * overlap / (counted @ logs.exp() + area + 1)
    return -(right @ counted) / counted.sum() + (1 - dice[area > 0]).mean()


def step_seconds(model, batch, bfloat16):
    model = copy.deepcopy(model)
    for _ in range(2):  # The first step builds the kernels.
        began = time.process_time()
        loss_of(model, *batch, bfloat16).backward()
    return time.process_time() - began


def train(model, feed, bfloat16, arguments):
    """AdamW, with a warm-up and a cosine that follow the time spent. Returns the number of steps."""
    groups = [
        {
            "params": [weight for weight in part.parameters() if (weight.ndim > 1) == decays],
            "weight_decay": arguments.decay if decays else 0.0,
            "share": arguments.encoder_share if part is model.encoder else 1.0,
        }
        for part in (model.encoder, model.decoder, model.segmentation_head)
        for decays in (True, False)
    ]
    optimizer, began, steps = torch.optim.AdamW(groups, fused=True), time.process_time(), 0
    while (spent := (time.process_time() - began) / arguments.seconds) < 1:
        rate = arguments.rate * min(1, spent / WARM_UP) * (1 + math.cos(math.pi * spent)) / 2
        for group in optimizer.param_groups:
            group["lr"] = rate * group["share"]
        loss = loss_of(model, *next(feed), bfloat16)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        steps += 1
        if steps % 50 == 0:
            print(f"step {steps}, {spent:.0%} of the time, loss {loss.item():.3f}", file=sys.stderr)
    return steps


@torch.no_grad()
def miou(model, examples, size, classes):
    """From the counts of the whole split, over the classes that are in its labels or its predictions."""
    counts = np.zeros((classes, classes), np.int64)
    for photo, mask in examples:
        scores = functional.interpolate(model(as_input([resized(photo, size)])), mask.shape, mode="bilinear")
        answer = scores[0].permute(1, 2, 0).numpy().argmax(-1)
        cells = (mask.astype(int) * classes + answer)[mask >= 0]
        counts += np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    unions = counts.sum(0) + counts.sum(1) - counts.diagonal()
    return 100 * float(np.mean(counts.diagonal()[unions > 0] / unions[unions > 0]))


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--size", type=int, nargs=2, required=True)
    parser.add_argument("--crop", type=int, nargs=2, help="train on crops of this size [default: --size]")
    parser.add_argument("--decoder", choices=("deeplabv3plus", "fpn"), default="deeplabv3plus")
    parser.add_argument("--encoder", choices=ENCODERS, default="mobilenetv3")
    parser.add_argument("--seconds", type=float, default=2400)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--encoder-share", type=float, default=1.0, help="of --rate")
    parser.add_argument("--decay", type=float, default=0.01)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--train-on", nargs="+", choices=("train", "val"), default=["train"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--splits", nargs="+", choices=("val", "test"), default=["val"])
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    arrays = np.load(arguments.data)
    classes = len(arrays["mirrored_ids"])
    encoder = ENCODERS[arguments.encoder]
    model = smp.create_model(arguments.decoder, encoder, encoder_weights=True, classes=classes, upsampling=1)
    model = model.to(memory_format=torch.channels_last).train()
    examples = [example for split in arguments.train_on for example in read_split(arrays, split)]
    feed = batches(examples, arrays["mirrored_ids"], arguments)

    trial = next(feed)
    float32_step, bfloat16_step = step_seconds(model, trial, False), step_seconds(model, trial, True)
    print(f"A step takes {float32_step:.2f} s in float32, {bfloat16_step:.2f} s in bfloat16", file=sys.stderr)
    bfloat16 = bfloat16_step < float32_step
    steps = train(model, feed, bfloat16, arguments)

    size = tuple(arguments.size)
    scores = {name: miou(model.eval(), read_split(arrays, name), size, classes) for name in arguments.splits}
    print(json.dumps(vars(arguments) | {"bfloat16": bfloat16, "steps": steps, "miou": scores}))


if __name__ == "__main__":
    main()
