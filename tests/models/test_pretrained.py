"""Pretrained backbones against timm's and transformers' numbers: `benchmarks/backbone_oracle.py --probes`."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from sgr_keras.models.backbones import build_backbone
from sgr_keras.models.pretrained import DownloadError

ORACLE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "backbone_oracle.py"))


# Of the last feature map: the mean of its top row, the mean of its right column, and its deviation.
@pytest.mark.parametrize(
    ("name", "output_stride", "from_oracle"),
    [
        ("mobilenetv3_small", 8, [0.56795, 0.16585, 1.3841]),
        ("mobilenetv3_large", 16, [0.05494, -0.03007, 0.68948]),
        ("resnet18", 8, [0.42619, 0.32493, 0.90953]),
        ("resnet50", 32, [0.0247, 0.07644, 0.37924]),
        ("mobilenetv4_small", 16, [0.05523, 0.02296, 0.26428]),
        ("dinov2_small", 16, [0.06183, 0.08562, 2.28084]),
    ],
)
def test_features_equal_the_oracles(name, output_stride, from_oracle):
    try:
        backbone = build_backbone(name, "imagenet", output_stride)
    except DownloadError as error:
        pytest.skip(str(error))
    last = np.asarray(backbone(ORACLE["generated_image"](70, 51))[-1])[0]
    assert last.shape[:2] == (-(-70 // output_stride), -(-51 // output_stride))
    np.testing.assert_allclose([last[0].mean(), last[:, -1].mean(), last.std()], from_oracle, atol=5e-5)
