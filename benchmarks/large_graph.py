"""CPU time and peak memory of training a small segmenter on a generated hierarchy.

python benchmarks/large_graph.py NODES
"""

import resource
import sys
import time

import keras
import numpy as np

import sgr_keras as sgr

classes = int(sys.argv[1]) * 10 // 11
graph = sgr.graph.from_parents([(f"group {i // 10}", f"class {i}") for i in range(classes - classes % 10)])
random = np.random.default_rng(0)
photos = random.uniform(0, 1, (8, 64, 64, 3)).astype("float32")
masks = random.integers(len(graph.classes), size=(8, 64, 64))
backbone = keras.Sequential([keras.layers.Conv2D(16, 8, strides=8)])

marks = [time.process_time()]
model = sgr.models.build_segmenter(graph, backbone=backbone).scores_model()
model.compile()
marks.append(time.process_time())
for _ in range(6):
    model.train_on_batch(photos, masks)
    marks.append(time.process_time())
building, first, *later = np.diff(marks)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(f"{len(graph)} nodes: building {building:.1f} s, first step {first:.1f} s, ", end="")
print(f"later steps {np.median(later):.2f} s, peak {peak:.2f} GB")
