"""Kills a tiny training run with SIGKILL at random moments, and checks that nothing is lost.

After each kill every file must be readable and the checkpoint no older than before. Each run that gets to
its end must have exactly the weights and the log of one that was never killed. The data is generated.
With --workers 2 the workers talk over loopback; one is killed, and the other must exit by itself.

    python benchmarks/kills.py [--kills 20] [--workers 1]
"""

import argparse
import csv
import json
import multiprocessing
import os
import random
import socket
import sys
import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path

import h5py
import keras
import numpy as np
import yaml

import sgr_keras as sgr
from sgr_keras.training.checkpoint import Checkpoint
from sgr_keras.training.trainer import train

PHASE = {"epochs": 5, "steps_per_epoch": 8, "batch_size": 4, "validate_every": 2, "average": 0.9}
PATIENCE_SECONDS = 180


def work(out, config, joined):
    os.environ["TF_CONFIG"] = json.dumps(config)
    strategy = sgr.training.default_strategy()
    joined.send(True)
    keras.utils.set_random_seed(0)
    masks = np.random.default_rng(0).integers(3, size=(14, 2, 2)).repeat(8, 1).repeat(8, 2)
    data = sgr.data.from_arrays(200 * np.eye(3)[masks], masks, ["red", "green", "blue"])
    with strategy.scope():
        photo = keras.Input((None, None, 3))
        features = keras.layers.Conv2D(8, 3, 2, "same")(keras.layers.Rescaling(1 / 255)(photo))
        backbone = keras.Model(photo, keras.layers.Dropout(0.2)(features))
    graph = sgr.KnowledgeGraph(data.class_names, np.ones((3, 3)))
    # A checkpoint after every step, so that many kills land in the middle of writing one.
    settings = sgr.training.Settings(
        variant="none", width=8, size=16, frozen=PHASE, finetune=PHASE, checkpoint_seconds=0
    )
    try:
        train(data, settings, out, graph=graph, backbone=backbone, quiet=True)
    except sgr.InputError as error:
        if "Another worker" not in str(error):
            raise
        sys.exit(2)


def launch(out, workers):
    with ExitStack() as sockets:
        ports = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(workers)]
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in ports]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": index}} for index in range(workers)]
    # Forking saves importing TensorFlow each time. This process never starts its runtime.
    fork = multiprocessing.get_context("fork")
    heard, joined = fork.Pipe(duplex=False)
    processes = [fork.Process(target=work, args=(out, config, joined), daemon=True) for config in configs]
    for process in processes:
        process.start()
    # A worker that dies before the cluster has formed is, to the others, one that has yet to start.
    assert all(heard.poll(PATIENCE_SECONDS) and heard.recv() for _ in processes), "A worker did not start."
    return processes


def wait(processes):
    for process in processes:
        process.join(PATIENCE_SECONDS)
    hung = [process for process in processes if process.is_alive()]
    for process in hung:
        process.kill()
    assert not hung, "A worker did not exit."


def read_model(path):
    weights = {}

    def keep(name, item):
        if isinstance(item, h5py.Dataset):
            weights[name] = item[()].tobytes()

    with zipfile.ZipFile(path) as archive, archive.open("model.weights.h5") as file, h5py.File(file) as h5:
        h5.visititems(keep)
    return weights


def read_log(path):
    return [row | {"seconds": None} for row in csv.DictReader(path.read_text().splitlines())]


def read_everything(run):
    readers = {
        ".json": lambda path: json.loads(path.read_text()),
        ".yaml": lambda path: yaml.safe_load(path.read_text()),
        ".npz": lambda path: Checkpoint.from_bytes(path.read_bytes()).progress,
        ".keras": read_model,
        ".csv": read_log,
    }
    return {path.name: readers[path.suffix](path) for path in run.glob("[!.]*") if path.is_file()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        began = time.monotonic()
        wait(launch(Path(scratch, "reference"), options.workers))
        duration = time.monotonic() - began
        reference = read_everything(Path(scratch, "reference"))
        kills = runs = resumable = 0
        while kills < options.kills:
            run, reached, state = Path(scratch, f"run-{runs}"), (0, 0), {}
            while not state.get("run.json", {}).get("finished"):
                processes = launch(run, options.workers)
                victim = rng.choice(processes)
                victim.join(rng.uniform(0.05, 0.8) * duration if kills < options.kills else PATIENCE_SECONDS)
                if killed := victim.is_alive():
                    victim.kill()
                wait(processes)
                assert killed or victim.exitcode == 0, f"The run failed by itself ({victim.exitcode})."
                state, kills = read_everything(run), kills + killed
                if not state.get("run.json", {}).get("finished"):
                    progress = state.get("checkpoint.npz")
                    before, reached = reached, (progress.phases_done, progress.step) if progress else (0, 0)
                    assert reached >= before, f"The checkpoint went back from {before} to {reached}."
                    resumable += progress is not None
            assert state["model.keras"] == reference["model.keras"], "The weights differ."
            assert state["log.csv"] == reference["log.csv"], "The logs differ."
            runs += 1
    print(
        f"{kills} kills ({resumable} with a checkpoint to resume from) over {runs} runs of {options.workers} "
        "worker(s): every file readable, and every run ended with the weights of one never killed."
    )


if __name__ == "__main__":
    main()
