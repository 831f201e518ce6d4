"""ai-edge-quantizer's half of quantizers.py, which runs it in the peers' environment."""

import sys
from pathlib import Path

import numpy as np
from ai_edge_quantizer import Quantizer, qtyping, recipe

folder, Kind = Path(sys.argv[1]), qtyping.TFLOperationName
source = str(folder / "float32.tflite")
photos = [{"photo": photo[None].astype(np.float32)} for photo in np.load(folder / "photos.npy")]

everything = Quantizer(source, recipe.static_wi8_ai8())
ranges = everything.calibrate({"serving_default": photos}, num_threads=1)
# The nearest to our int8: the SGR layer's products, softmax and division stay float.
convolutions = Quantizer(source)
for kind in (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, Kind.ADD, Kind.PAD, Kind.RESIZE_BILINEAR):
    convolutions.add_static_config(".*", kind, activation_num_bits=8, weight_num_bits=8)
# Its stock recipe also takes the depthwise convolutions, which XNNPACK then leaves to slower kernels.
dynamic = Quantizer(source)
for kind in (Kind.CONV_2D, Kind.FULLY_CONNECTED):
    dynamic.add_dynamic_config(".*", kind, num_bits=8)
halves = Quantizer(source)
halves.add_weight_only_config(".*", Kind.ALL_SUPPORTED, num_bits=16, algorithm_key="float_casting")

results = {
    "int8-everything": everything.quantize(ranges),
    "int8-convolutions": convolutions.quantize(ranges),
    "dynamic": dynamic.quantize(),
    "float16": halves.quantize(),
}
for name, result in results.items():
    (folder / f"theirs-{name}.tflite").write_bytes(result.quantized_model)
