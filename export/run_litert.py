"""Runs an exported .tflite file on a photo. Needs only ai-edge-litert, numpy and pillow.

python run_litert.py model.tflite photo.jpg
"""

import sys
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps

model_path, photo_path = sys.argv[1:]
labels = zipfile.ZipFile(model_path).read("labels.txt").decode().splitlines()
interpreter = Interpreter(model_path, num_threads=2)
interpreter.allocate_tensors()
source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]

photo = ImageOps.exif_transpose(Image.open(photo_path)).convert("RGB")
_, height, width, _ = source["shape"]
pixels = np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR), source["dtype"])
interpreter.set_tensor(source["index"], pixels[None])  # RGB in 0-255: the model normalises inside.
interpreter.invoke()
output = interpreter.get_tensor(result["index"])[0]

if output.ndim == 3:  # A segmenter's scores. Enlarging them before the argmax gives smooth edges.
    planes = [
        Image.fromarray(plane).resize(photo.size, Image.Resampling.BILINEAR)
        for plane in output.transpose(2, 0, 1)
    ]
    output = np.stack(planes, axis=-1)
classes = output if result["name"] == "classes" else output.argmax(-1)
for index, count in zip(*np.unique(classes, return_counts=True), strict=True):
    print(f"{labels[index]}\t{count / classes.size:.1%}")
