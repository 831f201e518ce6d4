"""CPU time of each backbone for one generated photo of 384 x 256, in batches of 4, as a frozen run uses it.

Usage: TF_NUM_INTRAOP_THREADS=1 python benchmarks/backbone_speed.py [BACKBONE...] [--policy mixed_bfloat16]
"""

import argparse
import time

import keras
import numpy as np
import tensorflow as tf

from sgr_keras.models import build_backbone

BATCH, SIZE, RUNS = 4, (384, 256), 5


def cpu_milliseconds(name):
    backbone = build_backbone(name, "imagenet", 32)
    run = tf.function(backbone, input_signature=[tf.TensorSpec((None, *SIZE, 3))], autograph=False)
    photos = np.random.default_rng(0).uniform(0, 255, (BATCH, *SIZE, 3)).astype("float32")
    run(photos)
    seconds = []
    for _ in range(RUNS):
        start = time.process_time()
        run(photos)
        seconds.append(time.process_time() - start)
    return 1000 * np.median(seconds) / BATCH


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    usual = ["mobilenetv3_large", "mobilenetv3_small", "mobilenetv4_small", "dinov2_small"]
    parser.add_argument("backbones", nargs="*", default=usual)
    parser.add_argument("--policy", default="float32", choices=["float32", "mixed_bfloat16"])
    args = parser.parse_args()
    keras.config.set_dtype_policy(args.policy)
    for name in args.backbones:
        print(f"{name:18} {cpu_milliseconds(name):6.1f} ms", flush=True)


if __name__ == "__main__":
    main()
