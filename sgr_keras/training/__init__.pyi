from .loop import Diverged as Diverged
from .loop import Interrupted as Interrupted
from .prepared import Prepared as Prepared
from .prepared import prepare as prepare
from .result import Result as Result
from .settings import Settings as Settings
from .strategy import default_strategy as default_strategy
from .trainer import train as train
