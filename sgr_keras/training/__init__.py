"""Training: settings, strategies, and runs that survive a crash."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that mistakes show before TensorFlow loads.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
