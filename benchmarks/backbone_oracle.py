"""Compares our pretrained backbones with timm's and transformers', map by map, on a generated image.

    python benchmarks/backbone_oracle.py ORACLE_PYTHON [BACKBONE...] [--probes]

ORACLE_PYTHON is the interpreter of another environment, one that has torch, timm and transformers
(torchvision is not needed). `--probes` also prints the oracle's numbers for tests/models/test_pretrained.py.
Exits with 1 on a mismatch.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

SIZES = [(64, 96), (65, 97), (70, 51)]
OUTPUT_STRIDES = [8, 16, 32]
TOLERANCE = 1e-4
# At 64x96 this network magnifies rounding: changing the photo's last bit moves the error from 3e-5 to 3e-4.
WIDER_TOLERANCES = {"dinov2_base": 1e-3}


def generated_image(height, width):
    y, x, channel = np.mgrid[:height, :width, :3]
    return ((x * (3 + channel) + y * y // 5 + 90 * (x // 11 % 2) * channel) % 256).astype(np.float32)[None]


def run_oracle(repository, weights, out):
    import torch

    torch.set_num_threads(1)
    run = timm_features if repository.startswith("timm/") else transformers_features
    np.savez(out, **run(repository, weights))


def transformers_features(repository, weights):
    """Only the last map. The finer ones are MobileNetV3-Large's, which is checked under its own name."""
    import torch
    from torch.nn import functional
    from transformers import Dinov2Model

    model = Dinov2Model.from_pretrained(repository, revision=Path(weights).parent.name).eval()
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    features = {}
    for stride in OUTPUT_STRIDES:
        for height, width in SIZES:
            photo = (torch.from_numpy(generated_image(height, width)) / 255 - mean) / deviation
            cell = min(stride, 16)
            photo = functional.pad(photo.permute(0, 3, 1, 2), (0, -width % cell, 0, -height % cell))
            rows, columns = (side // cell for side in photo.shape[2:])
            photo = functional.interpolate(photo, (14 * rows, 14 * columns), mode="bilinear")
            with torch.no_grad():
                tokens = model(photo).last_hidden_state[:, 1:]
            features[f"{stride} {(height, width)} 3"] = tokens.reshape(1, rows, columns, -1).numpy()
    return features


def import_timm():
    """timm imports torchvision for its data loading, which its networks do not use."""
    if importlib.util.find_spec("torchvision") is None:
        for module in ("", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets"):
            sys.modules[f"torchvision{module}"] = MagicMock()
        sys.modules["torchvision.ops.misc"].FrozenBatchNorm2d = type("FrozenBatchNorm2d", (), {})
    return importlib.import_module("timm")


def timm_features(repository, weights):
    import torch

    timm, features = import_timm(), {}
    for stride in OUTPUT_STRIDES:
        name = repository.removeprefix("timm/")
        model = timm.create_model(name, features_only=True, output_stride=stride).eval()
        if Path(weights).exists():
            assert not timm.models.load_checkpoint(model, weights, strict=False).missing_keys
        else:
            randomise(model, weights)
        mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
        for size in SIZES:
            photo = (torch.from_numpy(generated_image(*size)) / 255 - mean) / deviation
            with torch.no_grad():
                maps = model(photo.permute(0, 3, 1, 2))
            for level, feature in enumerate(maps[-4:]):
                features[f"{stride} {size} {level}"] = feature.permute(0, 2, 3, 1).numpy()
    return features


def randomise(model, path):
    """For weights that cannot be downloaded. timm starts some scales at zero, which hides whole blocks."""
    import torch
    from safetensors.torch import save_file

    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(0.3, 0.8)
            module.running_var.uniform_(0.5, 1.5)
            module.bias.data.normal_(0, 0.1)
            module.running_mean.normal_(0, 0.1)
    save_file(model.state_dict(), path)


def compare(name, oracle_python, scratch, probes):
    from sgr_keras.models.backbones import BACKBONES, build_backbone
    from sgr_keras.models.pretrained import DownloadError

    repository, source = BACKBONES[name].weights.repository, "imagenet"
    try:
        weights = BACKBONES[name].weights.download()
    except DownloadError:
        if not repository.startswith("timm/"):
            raise
        weights = source = str(scratch / f"{name}.safetensors")
    subprocess.run(
        [oracle_python, __file__, "--oracle", repository, weights, scratch / "maps.npz"], check=True
    )
    expected, worst = np.load(scratch / "maps.npz"), 0.0
    for stride in OUTPUT_STRIDES:
        backbone, errors = build_backbone(name, source, stride), []
        for size in SIZES:
            ours = [np.asarray(feature) for feature in backbone(generated_image(*size))]
            levels = range(4) if repository.startswith("timm/") else [3]
            errors.append(np.max([relative_error(ours[i], expected[f"{stride} {size} {i}"]) for i in levels]))
        kind = "imagenet" if source == "imagenet" else "random"
        print(f"{name:18} {kind:9} {stride:6}", *(f"{error:9.1e}" for error in errors), flush=True)
        if probes:
            last = expected[f"{stride} {SIZES[-1]} 3"][0]
            print(
                "    probes:", [round(float(v), 5) for v in (last[0].mean(), last[:, -1].mean(), last.std())]
            )
        worst = np.max([worst, *errors])
    return worst


def relative_error(ours, theirs):
    return np.abs(ours - theirs).max() / np.abs(theirs).max() if ours.shape == theirs.shape else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("oracle_python")
    everything = ["mobilenetv3_small", "mobilenetv3_large", "resnet18", "resnet50", "resnet101"]
    everything += ["mobilenetv4_small", "dinov2_small", "dinov2_base"]
    parser.add_argument("backbones", nargs="*", default=everything)
    parser.add_argument("--probes", action="store_true")
    args = parser.parse_args()
    print("Largest difference from the oracle in any feature map, over that map's largest value")
    print(f"{'backbone':18} {'weights':9} stride", *(f"{h}x{w}".rjust(9) for h, w in SIZES))
    with tempfile.TemporaryDirectory() as scratch:
        errors = [compare(name, args.oracle_python, Path(scratch), args.probes) for name in args.backbones]
    tolerances = [WIDER_TOLERANCES.get(name, TOLERANCE) for name in args.backbones]
    sys.exit(0 if np.less(errors, tolerances).all() else 1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--oracle"]:
        run_oracle(*sys.argv[2:])
    else:
        main()
