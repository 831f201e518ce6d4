"""Writes the peers as float32 and int8 TFLite files, for mobile.py to time.

    unshare -n PEERS_PYTHON benchmarks/peers_convert.py FOLDER [PEER...] [--size 352 480] [--classes 11]

It runs in an environment of its own, with ultralytics 8.4, segmentation-models-pytorch 0.6 and
litert-torch 0.10. ultralytics reports its use, so `unshare -n` takes the network away.

The weights are random, so these files say nothing about accuracy. Like ours, each takes [1, H, W, 3] and
gives scores at its decoder's resolution: a stride of 8 for YOLO26n-sem, and of 4 for the others.
"""

import argparse
from pathlib import Path

import litert_torch
import segmentation_models_pytorch as smp
import torch
from ai_edge_quantizer import Quantizer, recipe

ENCODERS = {"mobilenetv3": "tu-mobilenetv3_large_100", "mobilenetv4": "tu-mobilenetv4_conv_small"}
YOLO = "yolo26n-sem"
PEERS = [YOLO, *(f"{decoder}-{encoder}" for decoder in ("deeplabv3plus", "fpn") for encoder in ENCODERS)]


def build(peer, classes):
    if peer == YOLO:
        from ultralytics.nn.tasks import SemanticSegmentationModel

        return SemanticSegmentationModel(f"{YOLO}.yaml", nc=classes, verbose=False)
    decoder, encoder = peer.split("-")
    return smp.create_model(decoder, ENCODERS[encoder], encoder_weights=None, classes=classes, upsampling=1)


def settle_batch_norms(model, photos):
    """Without this, values fade to nothing in an untrained network, and int8 would have no ranges."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(photos.permute(0, 3, 1, 2))
    model.eval()


def write_int8(source, target, photo):
    quantizer = Quantizer(str(source), recipe.static_wi8_ai8())
    ranges = quantizer.calibrate({"serving_default": [{"args_0": photo.numpy()}]})
    target.write_bytes(quantizer.quantize(ranges).quantized_model)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", nargs="*", default=PEERS, help=" ".join(PEERS))
    parser.add_argument("--size", type=int, nargs=2, default=(352, 480))
    parser.add_argument("--classes", type=int, default=11)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    photos = torch.rand(2, *arguments.size, 3)

    for peer in arguments.peers:
        model, path = build(peer, arguments.classes), arguments.folder / f"{peer}.tflite"
        settle_batch_norms(model, photos)
        if peer == YOLO:
            model.fuse(verbose=False)
        model = litert_torch.to_channel_last_io(model, args=[0], outputs=[0]).eval()
        litert_torch.convert(model, (photos[:1],)).export(str(path))
        write_int8(path, path.with_stem(f"{peer}-int8"), photos[:1])
        print(f"Wrote {path} and its int8 file.", flush=True)


if __name__ == "__main__":
    main()
