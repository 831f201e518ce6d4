"""Another name for `sgr_keras.nodes`."""

from sgr_keras.nodes import NodeClassifier, NodePrediction, classify_nodes, sparse_tensor

__all__ = ["NodeClassifier", "NodePrediction", "classify_nodes", "sparse_tensor"]
