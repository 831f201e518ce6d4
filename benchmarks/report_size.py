"""The size of `sgr evaluate --report`'s page, and the time and memory that it takes, for many photos.

    python benchmarks/report_size.py PHOTOS [--graph coco-stuff] [--size 96 128] [--out report.html]

The photos and masks are generated, and the photos are noisy, so they compress badly. The model is a
stand-in that reads each pixel's class from its red value, so nearly all of the time is the scoring's own.
"""

import argparse
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import sgr_keras as sgr
from sgr_keras.data import Dataset, Sample
from sgr_keras.data.images import StoredPhoto
from sgr_keras.preprocessing import resize_mask
from sgr_keras.reports.page import write_report

CELLS = (3, 4)


class RedReader:
    def __init__(self, graph):
        self.description = {
            "task": "segmentation",
            "class_names": graph.classes,
            "input_size": None,
            "graph": graph.to_dict(),
        }
        self.logits = 8 * np.eye(256, len(graph.classes), dtype=np.float32)

    def __call__(self, batch):
        return self.logits[batch[:, 4::8, 4::8, 0].astype(int)]


def generated(index, size, n_classes):
    """A sample whose photo is made on demand, as a file's is read. A tenth of its cells are mislabelled."""
    random = np.random.default_rng(index)
    shown = random.integers(n_classes, size=CELLS, dtype=np.uint8)
    labelled = np.where(random.random(CELLS) < 0.1, random.integers(n_classes, size=CELLS), shown)
    return Generated(f"{index}.jpg", (index, size, shown), lambda: resize_mask(labelled, size))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Generated(Sample):
    def stored(self, at_least=None):
        index, size, shown = self.photo
        pixels = np.random.default_rng(index).integers(256, size=(*size, 3), dtype=np.uint8)
        pixels[..., 0] = resize_mask(shown, size)
        return StoredPhoto(pixels, size)


def timed(title, work):
    start, result = time.process_time(), work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{title:20} {time.process_time() - start:6.1f} CPU s, peak so far {peak / 1e6:.0f} MB", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=int)
    parser.add_argument("--graph", default="coco-stuff", help="one with at most 256 classes")
    parser.add_argument("--size", type=int, nargs=2, default=(96, 128))
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    graph = sgr.KnowledgeGraph.load(arguments.graph)
    samples = [generated(i, tuple(arguments.size), len(graph.classes)) for i in range(arguments.photos)]
    dataset = Dataset("segmentation", "generated", graph.classes, {"val": samples})
    predictor = sgr.inference.load_predictor(RedReader(graph))
    timed("totals alone", lambda: sgr.inference.evaluate(predictor, dataset))
    evaluation = timed("with photo scores", lambda: sgr.inference.examine(predictor, dataset))
    with tempfile.TemporaryDirectory() as scratch:
        page = arguments.out or Path(scratch, "report.html")
        timed("drawing the page", lambda: write_report(evaluation, page, "Generated photos"))
        print(
            f"{page.stat().st_size / 1e6:.2f} MB for {len(samples):,} photos of {len(graph.classes)} classes"
        )


if __name__ == "__main__":
    main()
