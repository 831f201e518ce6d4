"""DINOv2 (Oquab et al. 2023), with layers named after the entries of its Hugging Face weight files.

A transformer's tokens lack fine detail, so they are only the last of four maps. The first three are
MobileNetV3-Large's, at strides 4, 8 and 16. A model that reads only the tokens holds no MobileNet.
"""

from functools import partial
from pathlib import Path

import keras
import numpy as np

from sgr_keras.aliases import Tensor
from sgr_keras.models.backbones import mobilenetv3
from sgr_keras.models.backbones.architecture import Architecture, load_file
from sgr_keras.models.backbones.transformer import PatchTokens, TokenMap, TransformerBlock
from sgr_keras.models.pretrained import Entries, WeightFile

_DETAIL_FILE_NAME = "mobilenetv3_large.safetensors"


def token_map(x: Tensor, width: int, heads: int, depth: int = 12, stride: int = 16) -> Tensor:
    """The transformer's last tokens, normalised, with one for each `stride` × `stride` pixels of `x`."""
    tokens = PatchTokens(width, stride, name="embeddings")(x)
    for index in range(depth):
        tokens = TransformerBlock(heads, name=f"encoder.layer.{index}")(tokens)
    return TokenMap(stride, name="layernorm")([tokens, x])


def _dinov2(width: int, heads: int, x: Tensor, output_stride: int) -> list[Tensor]:
    stride = min(output_stride, 16)
    return [*mobilenetv3.LARGE.build(x, stride)[:3], token_map(x, width, heads, stride=stride)]


def _values(layer: keras.Layer, entries: Entries) -> list[np.ndarray]:
    def entry(name: str) -> np.ndarray:
        return entries[f"{layer.name}.{name}"]

    def affine(*names: str) -> list[np.ndarray]:
        """The weight and bias of a normalisation or a linear layer, or of several side by side."""
        return [np.concatenate([entry(f"{name}.{part}") for name in names]).T for part in ("weight", "bias")]

    if isinstance(layer, TokenMap):
        return [entry("weight"), entry("bias")]
    if isinstance(layer, PatchTokens):
        positions = entry("position_embeddings")[0]
        return [
            entry("patch_embeddings.projection.weight").transpose(2, 3, 1, 0),
            entry("patch_embeddings.projection.bias"),
            entry("cls_token")[0, 0] + positions[0],
            positions[1:].reshape(layer.positions.shape),
        ]
    return [
        entry("layer_scale1.lambda1"),
        entry("layer_scale2.lambda1"),
        *affine("norm1"),
        *affine(*(f"attention.attention.{name}" for name in ("query", "key", "value"))),
        *affine("attention.output.dense"),
        *affine("norm2"),
        *affine("mlp.fc1"),
        *affine("mlp.fc2"),
    ]


def _load(file: WeightFile, layers: list[keras.Layer], path: str | None) -> None:
    """`path` is the transformer's file. The MobileNet's is the one beside it, or else the published one."""
    transformer = [layer for layer in layers if isinstance(layer, PatchTokens | TransformerBlock | TokenMap)]
    load_file(file, transformer, path)
    if path and (beside := Path(path).with_name(_DETAIL_FILE_NAME)).is_file():
        detail_path = str(beside)
    else:
        detail_path = mobilenetv3.LARGE_FILE.download(
            f"DINOv2's finer maps need it. Save its model.safetensors as {_DETAIL_FILE_NAME} "
            "beside DINOv2's file, and give the path of DINOv2's file as the weights."
        )
    mobilenetv3.LARGE_FILE.fill([layer for layer in layers if layer not in transformer], detail_path)


_SMALL_FILE = WeightFile("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", _values)
_BASE_FILE = WeightFile("facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", _values)
SMALL = Architecture(partial(_dinov2, 384, 6), _SMALL_FILE, _load)
BASE = Architecture(partial(_dinov2, 768, 12), _BASE_FILE, _load)
