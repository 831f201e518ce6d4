"""Runs an exported .tflite file on a photo. Needs only ai-edge-litert, numpy, pillow and photos.py.

python run_litert.py model.tflite photo.jpg [mask.png]
"""

import sys

import numpy as np
import photos
from ai_edge_litert.interpreter import Interpreter

model_path, photo_path, *mask_path = sys.argv[1:]
description = photos.packed_description(model_path)
interpreter = Interpreter(model_path, num_threads=2)
interpreter.allocate_tensors()
source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]


def run(pixels):
    # In 0-255: the model normalises inside.
    interpreter.set_tensor(source["index"], pixels[None].astype(source["dtype"]))
    interpreter.invoke()
    output = interpreter.get_tensor(result["index"])[0]
    if result["name"] == "classes":
        return output[..., None] == np.arange(len(description["class_names"]))
    if output.dtype == np.int8:  # From `--quantize integer`.
        scale, zero = result["quantization"]
        output = (output.astype(np.float32) - zero) * scale
    return photos.as_logits(output) if result["name"] == "probabilities" else output


photo = photos.read_photo(photo_path, description)
photos.show(photos.answer(photo, description, run), description, *mask_path)
