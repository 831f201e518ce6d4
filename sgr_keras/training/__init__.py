"""Training: settings, strategies, and runs that survive a crash."""

from typing import TYPE_CHECKING

from sgr_keras import lazy

if TYPE_CHECKING:
    from sgr_keras.training.loop import Diverged, Interrupted
    from sgr_keras.training.prepared import Prepared, prepare
    from sgr_keras.training.settings import Settings
    from sgr_keras.training.strategy import default_strategy
    from sgr_keras.training.trainer import Result, train

__all__ = [
    "Diverged",
    "Interrupted",
    "Prepared",
    "Result",
    "Settings",
    "default_strategy",
    "prepare",
    "train",
]
__getattr__ = lazy.exports(
    __name__,
    {
        "Diverged": "loop",
        "Interrupted": "loop",
        "Prepared": "prepared",
        "Result": "trainer",
        "Settings": "settings",
        "default_strategy": "strategy",
        "prepare": "prepared",
        "train": "trainer",
    },
)
