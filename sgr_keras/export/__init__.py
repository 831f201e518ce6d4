"""TFLite files and SavedModels: writing them, and checking them against Keras."""

import lazy_loader

from sgr_keras.inference.runners import SavedModel as SavedModel
from sgr_keras.inference.runners import TFLiteModel as TFLiteModel

# The other names are in __init__.pyi. Each is imported on first use, since most need TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
