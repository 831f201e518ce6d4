"""Explains the two usual troubles with a GPU: TensorFlow does not see it, or its memory runs out."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata

import tensorflow as tf

from sgr_keras.console import err
from sgr_keras.errors import InputError


@cache
def report_unseen_gpu() -> None:
    """Says, once in a process, why a machine with an NVIDIA driver trains on its CPU."""
    if shutil.which("nvidia-smi") and not tf.config.list_physical_devices("GPU"):
        err.print(f"This machine has an NVIDIA driver, but TensorFlow sees no GPU. {_why_unseen()}")


def _why_unseen() -> str:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES={visible} hides them all. Unset it to use them."
    if sys.platform == "win32":
        return "TensorFlow has no GPU support on Windows itself. Install sgr-keras in WSL 2."
    install = f'{sys.executable} -m pip install "tensorflow[and-cuda]=={tf.__version__}"'
    if not tf.test.is_built_with_cuda():
        return f"This TensorFlow was built without CUDA. Uninstall it, then run:\n  {install}"
    if not any(metadata.distributions(name="nvidia-cudnn-cu12")):
        return f"Its CUDA libraries are not installed. Run:\n  {install}"
    return (
        "Its CUDA libraries are installed, so check that `nvidia-smi` lists a GPU and CUDA 12 or later. "
        "This shows what fails to load:\n"
        f"  TF_CPP_MIN_LOG_LEVEL=0 TF_CPP_MAX_VLOG_LEVEL=1 {sys.executable} -c "
        '"import tensorflow as tf; tf.config.list_physical_devices()"'
    )


@contextmanager
def out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError:
        raise InputError(
            "The device ran out of memory. If other programs use it, close them and repeat the command. "
            "Otherwise lower --batch-size or --size, or set `finetune.crop`, "
            "in another folder or with --overwrite."
        ) from None
