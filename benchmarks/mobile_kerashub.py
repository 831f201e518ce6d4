"""Writes KerasHub's DeepLabV3+ on ResNet-18, untrained, as a float32 TFLite file for mobile.py to time.

    KERASHUB_PYTHON benchmarks/mobile_kerashub.py OUT.tflite HEIGHT WIDTH CLASSES

It runs in an environment of its own, with keras-hub 0.32, keras 3.15.1 and tensorflow.
"""

import sys
from pathlib import Path

import keras_hub
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

out, (height, width, classes) = Path(sys.argv[1]), map(int, sys.argv[2:])
resnet18 = keras_hub.models.ResNetBackbone(
    input_conv_filters=[64],
    input_conv_kernel_sizes=[7],
    stackwise_num_filters=[64, 128, 256, 512],
    stackwise_num_blocks=[2, 2, 2, 2],
    stackwise_num_strides=[1, 2, 2, 2],
    block_type="basic_block",
)
# The settings of KerasHub's own example.
deeplab = keras_hub.models.DeepLabV3Backbone(
    resnet18,
    low_level_feature_key="P2",
    spatial_pyramid_pooling_key="P5",
    upsampling_size=8,
    dilation_rates=[6, 12, 18],
)
model = keras_hub.models.DeepLabV3ImageSegmenter(deeplab, num_classes=classes)
traced = tf.function(lambda photo: model(photo, training=False))
frozen = convert_variables_to_constants_v2(traced.get_concrete_function(tf.TensorSpec((1, height, width, 3))))
out.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
