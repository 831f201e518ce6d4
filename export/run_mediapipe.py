"""Runs an exported .tflite file with MediaPipe's vision tasks. Needs only mediapipe, pillow and photos.py.

python run_mediapipe.py segment model.tflite photo.jpg [mask.png]
python run_mediapipe.py classify model.tflite photo.jpg

MediaPipe reports usage over the network. On Linux, `unshare -n python ...` runs it without one.
"""

import sys

import mediapipe as mp
import numpy as np
import photos
from mediapipe.tasks.python import BaseOptions, vision

task, model_path, photo_path, *mask_path = sys.argv[1:]
model, description = BaseOptions(model_asset_path=model_path), photos.packed_description(model_path)
# MediaPipe would stretch any photo, without antialiasing. So it is given inputs of the model's own size.
photo = photos.read_photo(photo_path, description)

if task == "segment":
    # Not the category mask: that is enlarged with aligned corners, which shifts edges, and has only 8 bits.
    options = vision.ImageSegmenterOptions(model, output_category_mask=False, output_confidence_masks=True)
    with vision.ImageSegmenter.create_from_options(options) as segmenter:

        def run(pixels):
            masks = segmenter.segment(mp.Image(mp.ImageFormat.SRGB, pixels)).confidence_masks
            return photos.as_logits(np.dstack([mask.numpy_view() for mask in masks]))

        photos.show(photos.segment(photo, description, run), description, *mask_path)
else:  # Export with `--output probabilities` for scores that add up to 1.
    image = mp.Image(mp.ImageFormat.SRGB, photos.model_input(photo, description)[0])
    options = vision.ImageClassifierOptions(model, max_results=5)
    with vision.ImageClassifier.create_from_options(options) as classifier:
        for category in classifier.classify(image).classifications[0].categories:
            print(f"{category.category_name}\t{category.score:.3f}")
