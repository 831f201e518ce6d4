"""Running and scoring trained models. TensorFlow is imported only for the model formats that need it."""

from sgr_keras.inference.scorer import Scorer

__all__ = ["Scorer"]
