"""TFLite files and SavedModels: writing them, checking them against Keras, and running them."""

from typing import TYPE_CHECKING

from sgr_keras import lazy

if TYPE_CHECKING:
    from sgr_keras.export.runtime import SavedModel, TFLiteModel

__all__ = ["SavedModel", "TFLiteModel"]
__getattr__ = lazy.exports(__name__, {"SavedModel": "runtime", "TFLiteModel": "runtime"})
