"""Running and scoring trained models. TensorFlow is imported only for the model formats that need it."""

from typing import TYPE_CHECKING

from sgr_keras import lazy

if TYPE_CHECKING:
    from sgr_keras.inference.evaluation import class_ids, evaluate
    from sgr_keras.inference.loading import locate_model
    from sgr_keras.inference.predictor import Prediction, Predictor, load_predictor
    from sgr_keras.inference.scorer import Scorer

__all__ = ["Prediction", "Predictor", "Scorer", "class_ids", "evaluate", "load_predictor", "locate_model"]
__getattr__ = lazy.exports(
    __name__,
    {
        "class_ids": "evaluation",
        "evaluate": "evaluation",
        "locate_model": "loading",
        "Prediction": "predictor",
        "Predictor": "predictor",
        "load_predictor": "predictor",
        "Scorer": "scorer",
    },
)
