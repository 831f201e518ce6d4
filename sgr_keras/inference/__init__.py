"""Running and scoring trained models. TensorFlow is imported only for the model formats that need it."""

from sgr_keras.inference.evaluation import evaluate, examine
from sgr_keras.inference.loading import locate_model
from sgr_keras.inference.predictor import Prediction, Predictor, load_predictor
from sgr_keras.tasks.scorer import Scorer

__all__ = ["Prediction", "Predictor", "Scorer", "evaluate", "examine", "load_predictor", "locate_model"]
