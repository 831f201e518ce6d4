"""Writes a data set as arrays for peers_train.py, with the splits, ids and mirror pairs of `sgr train`.

python benchmarks/peers_data.py DATA OUT.npz
"""

import sys

import numpy as np

from sgr_keras.data import open_dataset
from sgr_keras.mirror import Mirror

data, out = sys.argv[1:]
dataset = open_dataset(data).with_validation()
mirror = Mirror.find(dataset.class_names, dataset.mirror_pairs)
if mirror.unpaired:
    sys.exit(f"The peer mirrors its photos, but these classes have no mirror image: {mirror.unpaired}")
arrays = {"mirrored_ids": np.array(mirror.order(dataset.class_names))}
for split, samples in dataset.splits.items():
    arrays[f"{split}_count"] = np.array(len(samples))
    for index, sample in enumerate(samples):
        arrays[f"{split}_photo_{index}"] = sample.image()
        arrays[f"{split}_mask_{index}"] = sample.label().astype(np.int16)
np.savez(out, **arrays)
print(dataset, mirror.sentence())
