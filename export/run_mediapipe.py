"""Runs an exported .tflite file on a photo with MediaPipe's vision tasks. Needs only mediapipe.

python run_mediapipe.py segment|classify model.tflite photo.jpg

MediaPipe reports usage over the network. On Linux, `unshare -n python ...` runs it without one.
"""

import sys

import mediapipe as mp
import numpy as np
from mediapipe.tasks.python import BaseOptions, vision

task, model_path, photo_path = sys.argv[1:]
model, photo = BaseOptions(model_asset_path=model_path), mp.Image.create_from_file(photo_path)

if task == "segment":
    options = vision.ImageSegmenterOptions(model, output_category_mask=True, output_confidence_masks=False)
    with vision.ImageSegmenter.create_from_options(options) as segmenter:
        classes = segmenter.segment(photo).category_mask.numpy_view()
        for index, count in zip(*np.unique(classes, return_counts=True), strict=True):
            print(f"{segmenter.labels[index]}\t{count / classes.size:.1%}")
else:  # Export with `--output probabilities` for scores that add up to 1.
    options = vision.ImageClassifierOptions(model, max_results=5)
    with vision.ImageClassifier.create_from_options(options) as classifier:
        for category in classifier.classify(photo).classifications[0].categories:
            print(f"{category.category_name}\t{category.score:.3f}")
