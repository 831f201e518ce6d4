"""Each command, layer and builder on a small and a large generated input: seconds and peak memory.

    python benchmarks/everything.py [--only commands|layers]

Commands are timed as whole processes, start-up included. Nothing is downloaded.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import sgr_keras as sgr

FROZEN = "--backbone mobilenetv3_small --weights none --epochs 1 --no-finetune --set frozen.enabled=true"
COMMANDS = [
    "--help",
    "graph build 2.csv --out 2.json",
    "graph build 2000.csv --out 2000.json",
    "graph show 2000.json",
    "inspect 20 --json",
    "inspect 20000 --json",
    f"train 20 --out run {FROZEN}",
    f"train 20000 --out long-run {FROZEN} --batch-size 64",
    f"train 20 tagged-200 --out few-tags {FROZEN} --teacher none",
    f"train 20 tagged-2000 --out many-tags {FROZEN} --teacher none",
    "evaluate run 20",
    "evaluate run 20000",
    "evaluate run 20000 --report report.html",
    "export run --out 32.tflite",
    "export run --out 2048.tflite --size 1024x2048",
    "export run --out int8.tflite --quantize int8 --data 20 --max-drop 100",
    "predict run 32.png --out a",
    "predict run 2048.png --out b",
    "predict run tagged-200 --out few-drafts --format labelme --tags tagged-200/tags.csv",
    "predict run tagged-2000 --out many-drafts --format labelme --tags tagged-2000/tags.csv",
    "predict 32.tflite 32.png --out c",
    "predict 2048.tflite 2048.png --out d",
    "benchmark 32.tflite",
    "benchmark 2048.tflite",
    "explain run 32.png",
    "explain run 2048.png",
    f"compare 20 --seeds 1 {FROZEN.replace('--no-finetune', '--set finetune.enabled=false')}",
    "demo --out demo",
]


def tree(nodes):
    return [(f"n{child // 7}", f"n{child}") for child in range(1, nodes)]


def write_inputs(folder):
    random = np.random.default_rng(0)
    for nodes in (2, 2000):
        (folder / f"{nodes}.csv").write_text("\n".join(map(",".join, [("parent", "child"), *tree(nodes)])))
    for size in ((32, 32), (1024, 2048)):
        Image.fromarray(random.integers(256, size=(*size, 3), dtype=np.uint8)).save(folder / f"{size[1]}.png")
    for count in (20, 20000):
        for kind in ("images", "masks"):
            (folder / f"{count}/{kind}").mkdir(parents=True)
        (folder / f"{count}/classes.txt").write_text("sky\nroad\ncar\n")
        for index in range(count):
            mask = random.integers(3, size=(4, 4), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
            photo = 150 * np.eye(3)[mask] + random.integers(100, size=(32, 32, 3))
            Image.fromarray(photo.astype(np.uint8)).save(folder / f"{count}/images/{index}.png")
            Image.fromarray(mask).save(folder / f"{count}/masks/{index}.png")


def write_tagged(folder):
    random = np.random.default_rng(1)
    for count in (200, 2000):
        (photos := folder / f"tagged-{count}").mkdir()
        rows = ["photo,tags"]
        for index in range(count):
            mask = random.integers(3, size=(4, 4)).repeat(8, 0).repeat(8, 1)
            photo = 150 * np.eye(3)[mask] + random.integers(100, size=(32, 32, 3))
            Image.fromarray(photo.astype(np.uint8)).save(photos / f"{index}.png")
            rows.append(f"{index}.png,{';'.join(np.array(['sky', 'road', 'car'])[np.unique(mask)])}")
        (photos / "tags.csv").write_text("\n".join(rows))


def time_commands():
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        write_tagged(Path(folder))
        for command in COMMANDS:
            start, log = time.perf_counter(), Path(folder, "log")
            with log.open("w") as output:
                arguments = [sys.executable, "-m", "sgr_keras", *command.split()]
                process = subprocess.Popen(arguments, cwd=folder, stdout=output, stderr=output)
                _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            print(f"{seconds:7.2f} s{usage.ru_maxrss / 1024:7.0f} MB  sgr {command[:64]}", flush=True)
            if status:
                print(f"It failed: {log.read_text()}")


def time_layers():
    import tensorflow as tf

    layers, models = sgr.layers, sgr.models
    for count, size in ((3, (32, 32)), (2000, (1024, 2048))):
        graph = sgr.graph.from_parents(tree(count))
        photo, x = tf.ones((1, *size, 3)), tf.ones((1, size[0] // 16, size[1] // 16, 128))
        nodes, votes = tf.ones((1, count, 128)), tf.ones((*x.shape[:3], len(graph.classes)))
        p = tf.constant(sgr.graph.normalize_adjacency(graph.adjacency))
        cases = [
            (layers.SymbolicGraphReasoning, (graph, 128), x),
            (layers.LocalToSemanticVoting, (graph, 128), x),
            (layers.GraphReasoning, (graph,), nodes),
            (layers.ConceptPresence, (graph,), nodes),
            (layers.SemanticToLocalMapping, (graph,), [x, nodes, votes]),
            (layers.GraphConvolution, (128,), [nodes, p]),
            (layers.GraphAttention, (128,), [nodes, p]),
            (models.build_segmenter, (graph,), photo),
            (models.build_classifier, (graph,), photo),
        ]
        for make, arguments, inputs in cases:
            start = time.perf_counter()
            is_model = inputs is photo
            call = tf.function(
                make(*arguments, weights=None).scores_model() if is_model else make(*arguments)
            )
            call(inputs)
            ready = time.perf_counter()
            for _ in range(3):
                call(inputs)
            each = (time.perf_counter() - ready) / 3
            print(
                f"{make.__name__:24}{count:5} nodes: first {ready - start:5.2f} s, then {1000 * each:7.1f} ms"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("commands", "layers"))
    only = parser.parse_args().only
    for name, part in (("commands", time_commands), ("layers", time_layers)):
        if only in (None, name):
            part()
