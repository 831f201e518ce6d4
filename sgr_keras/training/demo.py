"""The models that `sgr demo` trains: small, from scratch, and with a short reach."""

import keras

from sgr_keras.data import from_arrays
from sgr_keras.data.scenes import CLASS_NAMES, generate_scenes, scene_graph
from sgr_keras.files import PathLike
from sgr_keras.models.blocks import ConvNorm
from sgr_keras.training.prepared import Prepared, prepare
from sgr_keras.training.settings import Settings
from sgr_keras.training.trainer import Result, train


def demo_data() -> Prepared:
    return prepare(from_arrays(*generate_scenes(240, seed=0), CLASS_NAMES, generate_scenes(60, seed=1)))


def train_demo_model(data: Prepared, variant: str, epochs: int, out: PathLike, overwrite: bool) -> Result:
    finetune = {
        "epochs": epochs,
        "learning_rate": 5e-3,
        "scale": (1, 1),
        "colour": 0,
        "validate_every": epochs,
    }
    settings = Settings(weights="none", variant=variant, width=48, finetune=finetune)
    keras.utils.set_random_seed(settings.seed)
    graph = scene_graph().without_edges() if variant == "none" else scene_graph()
    return train(
        data, settings, out, graph=graph, backbone=_small_backbone(), overwrite=overwrite, quiet=True
    )


def _small_backbone() -> keras.Model:
    photo = keras.Input((None, None, 3))
    fine = ConvNorm(12, 3, 2)(keras.layers.Rescaling(1 / 64, -2)(photo))
    middle = ConvNorm(24, 3, 2)(fine)
    return keras.Model(photo, [fine, middle, ConvNorm(32, 3, 2)(middle)])
