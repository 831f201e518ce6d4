"""Times training steps of KerasHub's DeepLabV3+ for finetune.py, and prints them as JSON.

    KERASHUB_PYTHON benchmarks/finetune_kerashub.py HEIGHT WIDTH BATCH CLASSES STEPS

The backbones are the lightest ResNet and EfficientNet. Its MobileNet has no feature pyramid for DeepLab.
It runs in an environment of its own, with keras-hub 0.32, keras 3.15.1 and tensorflow.
"""

import itertools
import json
import sys
import time

import keras
import keras_hub
import numpy as np
from keras_hub.src.utils.timm.convert_efficientnet import convert_backbone_config


def resnet18():
    return keras_hub.models.ResNetBackbone(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[7],
        stackwise_num_filters=[64, 128, 256, 512],
        stackwise_num_blocks=[2, 2, 2, 2],
        stackwise_num_strides=[1, 2, 2, 2],
        block_type="basic_block",
    )


def efficientnet_lite0():
    return keras_hub.models.EfficientNetBackbone(
        **convert_backbone_config({"architecture": "efficientnet_lite0"})
    )


height, width, batch, classes, steps = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
images = rng.random((batch, height, width, 3), np.float32)
masks = rng.integers(classes, size=(batch, height, width), dtype=np.int32)
seconds = {}
for backbone, batch_norm in itertools.product((resnet18, efficientnet_lite0), ("frozen", "live")):
    encoder = backbone()
    for layer in encoder._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = batch_norm == "live"
    deeplab = keras_hub.models.DeepLabV3Backbone(
        encoder,
        low_level_feature_key="P2",
        spatial_pyramid_pooling_key="P5",
        upsampling_size=8,
        dilation_rates=[6, 12, 18],
    )
    model = keras_hub.models.DeepLabV3ImageSegmenter(deeplab, num_classes=classes, compile=False)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer=keras.optimizers.AdamW(1e-3), loss=loss, metrics=[])
    times = []
    for _ in range(1 + steps):
        began = time.perf_counter()
        model.train_on_batch(images, masks)
        times.append(time.perf_counter() - began)
    seconds.setdefault(batch_norm, {})[backbone.__name__] = float(np.median(times[1:]))
print(json.dumps(seconds))
