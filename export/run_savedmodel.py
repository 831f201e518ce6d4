"""Runs an exported SavedModel on a photo. Needs only tensorflow.

python run_savedmodel.py saved_model_folder photo.jpg
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

folder, photo_path = sys.argv[1:]
labels = Path(folder, "assets.extra", "labels.txt").read_text(encoding="utf-8").splitlines()
model = tf.saved_model.load(folder)

# `model.serve(photos)` takes decoded photos instead: float32 RGB in 0-255, [B, H, W, 3].
classes = model.serve_encoded([Path(photo_path).read_bytes()])["classes"].numpy()[0]
for index, count in zip(*np.unique(classes, return_counts=True), strict=True):
    print(f"{labels[index]}\t{count / classes.size:.1%}")
