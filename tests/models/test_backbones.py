"""Backbones without their published files: a tiny DINOv2 with generated weights, against NumPy."""

import math
from functools import partial
from types import SimpleNamespace

import huggingface_hub
import keras
import numpy as np
import pytest
import tensorflow as tf
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.numpy import save_file

import sgr_keras as sgr
from sgr_keras.models.backbones import BACKBONES, build_backbone, dinov2
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.models.pretrained import DownloadError, WeightFile

WIDTH, HEADS, DEPTH = 12, 3, 2


def generated_entries():
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + 37 * 37, WIDTH),
    }
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for block in (f"encoder.layer.{index}" for index in range(DEPTH)):
        shapes |= {f"{block}.layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)}
        layers |= {f"{block}.norm{n}": (WIDTH,) for n in (1, 2)}
        layers |= {f"{block}.mlp.fc1": (4 * WIDTH, WIDTH), f"{block}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = (WIDTH, WIDTH)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    scales = {1: 1, 2: 0.3, 3: 1, 4: 0.05}
    return {
        name: rng.normal(0, scales[len(shape)], shape).astype("float32") for name, shape in shapes.items()
    }


def linear_kernel(distance):
    return max(1 - distance, 0)


def cubic_kernel(distance):
    if distance <= 1:
        return 1.25 * distance**3 - 2.25 * distance**2 + 1
    return -0.75 * (distance - 1) * (distance - 2) ** 2


def resampled(image, size, kernel):
    for axis, new in enumerate(size):
        old, lines = image.shape[axis], []
        for centre in (np.arange(new) + 0.5) * old / new - 0.5:
            taps = range(math.floor(centre) - 1, math.floor(centre) + 3)
            lines.append(sum(kernel(abs(centre - tap)) * image.take(tap, axis, mode="clip") for tap in taps))
        image = np.stack(lines, axis)
    return image


def reference(photo, entries):
    def linear(x, name):
        return x @ entries[f"{name}.weight"].reshape(-1, x.shape[-1]).T + entries[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * entries[f"{name}.weight"] + entries[f"{name}.bias"]

    photo = np.pad(photo, [(0, -photo.shape[0] % 16), (0, -photo.shape[1] % 16), (0, 0)])
    rows, columns = photo.shape[0] // 16, photo.shape[1] // 16
    photo = resampled(photo, (14 * rows, 14 * columns), linear_kernel)
    patches = photo.reshape(rows, 14, columns, 14, 3).transpose(0, 2, 4, 1, 3).reshape(rows * columns, -1)
    positions = entries["embeddings.position_embeddings"][0]
    grid = resampled(positions[1:].reshape(37, 37, WIDTH), (rows, columns), cubic_kernel)
    x = linear(patches, "embeddings.patch_embeddings.projection") + grid.reshape(-1, WIDTH)
    x = np.concatenate([entries["embeddings.cls_token"][0] + positions[0], x])
    for block in (f"encoder.layer.{index}" for index in range(DEPTH)):
        normed, attended = norm(x, f"{block}.norm1"), []
        parts = [linear(normed, f"{block}.attention.attention.{name}") for name in ("query", "key", "value")]
        for query, key, value in zip(*(np.split(part, HEADS, axis=1) for part in parts), strict=True):
            weights = np.exp(query @ key.T / math.sqrt(WIDTH / HEADS))
            attended.append(weights / weights.sum(1, keepdims=True) @ value)
        update = linear(np.hstack(attended), f"{block}.attention.output.dense")
        x = x + update * entries[f"{block}.layer_scale1.lambda1"]
        hidden = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        hidden = hidden * (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
        x = x + linear(hidden, f"{block}.mlp.fc2") * entries[f"{block}.layer_scale2.lambda1"]
    return norm(x, "layernorm")[1:].reshape(rows, columns, WIDTH)


@pytest.fixture(scope="module")
def weight_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    save_file(generated_entries(), path)
    return str(path)


@pytest.fixture(scope="module")
def transformer(weight_file):
    photo = keras.Input((None, None, 3))
    model = keras.Model(photo, dinov2.token_map(photo, WIDTH, HEADS, DEPTH))
    dinov2.SMALL.weights.fill([layer for layer in model.layers if layer.weights], weight_file)
    return model


@pytest.fixture
def tiny_dinov2(monkeypatch):
    """`dinov2_small`, with the tiny transformer in place of its own."""
    tiny = partial(dinov2.token_map, width=WIDTH, heads=HEADS, depth=DEPTH)
    monkeypatch.setattr(dinov2, "token_map", lambda x, *_, stride: tiny(x, stride=stride))


def photos_of(*size):
    return np.random.default_rng(1).normal(size=(2, *size, 3)).astype("float32")


@pytest.mark.parametrize("size", [(1, 1), (32, 48), (33, 47), (16 * 37, 5), (20, 16 * 45)])
def test_tokens_equal_numpys(transformer, size):
    photos = photos_of(*size)
    expected = [reference(photo, generated_entries()) for photo in photos]
    np.testing.assert_allclose(transformer(photos), expected, atol=3e-4)


def test_a_saved_transformer_runs_at_sizes_unknown_when_traced(transformer, tmp_path):
    transformer.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    traced = tf.function(loaded, input_signature=[tf.TensorSpec((None, None, None, 3))], autograph=False)
    for photos in (photos_of(33, 47), photos_of(64, 16)):
        np.testing.assert_allclose(traced(photos), transformer(photos), atol=1e-4)


def test_too_many_tokens_are_refused(transformer):
    with pytest.raises(sgr.InputError, match="16512 tokens"):
        tf.function(transformer, autograph=False).get_concrete_function(tf.TensorSpec((1, 2049, 2048, 3)))


def test_only_a_segmenter_holds_the_mobilenet(tiny_dinov2):
    graph, options = sgr.graph.load_graph("camvid"), {"backbone": "dinov2_small", "weights": None}
    segmenter = sgr.models.build_segmenter(graph, variant="none", **options)
    maps = segmenter.backbone(photos_of(33, 50))
    assert [x.shape[1:] for x in maps] == [(9, 13, 24), (5, 7, 40), (3, 4, 112), (3, 4, WIDTH)]
    assert segmenter(photos_of(33, 50)).shape == (2, 33, 50, len(graph.classes))
    classifier = sgr.models.build_classifier(graph, variant="none", **options)
    assert not any(isinstance(layer, ConvNorm) for layer in classifier.backbone.layers)


@pytest.fixture
def failing_hub(monkeypatch):
    """Nothing is cached, and a download fails with the error that the test may give a cause."""
    error = LocalEntryNotFoundError("not found")

    def download(*_, **__):
        raise error

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return error


def test_a_failed_download_names_its_cause(failing_hub):
    file = BACKBONES["resnet18"].weights
    with pytest.raises(DownloadError, match="no network connection"):
        file.download()
    response = SimpleNamespace(status_code=403, headers={}, request=None)
    failing_hub.__cause__ = HfHubHTTPError("refused", response=response)
    with pytest.raises(DownloadError, match="status 403"):
        file.download()


def test_without_a_network_the_mobilenets_file_lies_beside_dinov2s(
    tiny_dinov2, failing_hub, tmp_path, monkeypatch
):
    path, filled = tmp_path / "dinov2.safetensors", {}
    save_file(generated_entries(), path)
    with pytest.raises(DownloadError, match=r"as mobilenetv3_large\.safetensors beside"):
        build_backbone("dinov2_small", str(path))
    beside = tmp_path / "mobilenetv3_large.safetensors"
    beside.touch()
    monkeypatch.setattr(WeightFile, "fill", lambda file, _, path: filled.update({file.repository: path}))
    build_backbone("dinov2_small", str(path))
    assert filled == {"facebook/dinov2-small": str(path), "timm/mobilenetv3_large_100.ra_in1k": str(beside)}


@pytest.mark.parametrize("name", ["dinov2_small", "mobilenetv4_small", "resnet18", "densenet100"])
def test_channels_first_in_keras_json_changes_nothing(name, tiny_dinov2):
    def features():
        keras.utils.set_random_seed(0)
        return keras.tree.flatten(build_backbone(name, None)(128 + 50 * photos_of(12, 20)))

    expected = features()
    keras.config.set_image_data_format("channels_first")
    try:
        found = features()
    finally:
        keras.config.set_image_data_format("channels_last")
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
