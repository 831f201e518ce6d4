"""Runs an exported SavedModel on a photo. Needs only tensorflow, pillow and photos.py.

python run_savedmodel.py saved_model_folder photo.jpg [mask.png]
"""

import json
import sys
from pathlib import Path

import numpy as np
import photos
import tensorflow as tf

folder, photo_path, *mask_path = sys.argv[1:]
description = json.loads(Path(folder, "assets.extra", "sgr.json").read_bytes())
model = tf.saved_model.load(folder)


def run(pixels):
    # A server that should decode photos itself calls `model.serve_encoded([file_bytes])`.
    return model.serve_scores(pixels[None].astype(np.float32)).numpy()[0]


photo = photos.read_photo(photo_path, description)
photos.show(photos.answer(photo, description, run), description, *mask_path)
