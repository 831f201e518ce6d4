"""Semi-supervised node classification with a graph convolutional network (Kipf and Welling, ICLR 2017)."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sgr_keras.aliases import Matrix, Tensor
from sgr_keras.errors import InputError, check_positive_int
from sgr_keras.graph import embed_nodes, normalize_adjacency
from sgr_keras.layers.graph_convolution import GraphConvolution


def sparse_tensor(matrix: Matrix) -> tf.SparseTensor:
    """A SciPy matrix as the graph layers take it.

    Args:
        matrix: Such as `normalize_adjacency` gives for a sparse adjacency.

    Returns:
        The same matrix, in float32.

    Example:
        >>> from scipy import sparse
        >>> from sgr_keras.nodes import sparse_tensor
        >>> sparse_tensor(sparse.eye_array(2)).indices.numpy().tolist()
        [[0, 0], [1, 1]]
    """
    entries = sparse.coo_array(matrix, dtype=np.float32)
    entries.sum_duplicates()
    return tf.SparseTensor(np.column_stack(entries.coords).astype(np.int64), entries.data, entries.shape)


class _SparseConvolution(GraphConvolution):
    """The same layer through TensorFlow's own sparse product, which `keras.ops` lacks and is far faster."""

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, p = inputs
        product = tf.sparse.sparse_dense_matmul if isinstance(features, tf.SparseTensor) else ops.matmul
        return self.activation(tf.sparse.sparse_dense_matmul(p, product(features, self.kernel)))


class NodeClassifier(keras.Model):
    """Holds one whole graph, and maps node numbers to logits. Compiled, with Kipf and Welling's settings.

    `model.fit(labelled_nodes, labels, batch_size=len(labels), epochs=200)` trains it.

    Args:
        adjacency: M × M, dense or SciPy sparse, not yet normalised.
        class_count: How many classes there are.
        features: M × D, dense or SciPy sparse. By default the identity, so each node learns its own.
        hidden: The width of each layer before the last.
        activation: The name of those layers' activation.
        dropout: The share of each layer's inputs that is dropped in training.
        seed: Chooses the first weights, and what is dropped.

    Example:
        >>> from sgr_keras.nodes import NodeClassifier
        >>> model = NodeClassifier([[0, 1, 0], [1, 0, 1], [0, 1, 0]], class_count=4)
        >>> tuple(model(np.array([0, 2])).shape)
        (2, 4)
    """

    steps_per_execution: int

    def __init__(
        self,
        adjacency: Matrix,
        class_count: int,
        features: Matrix | None = None,
        *,
        hidden: Sequence[int] = (16,),
        activation: str = "relu",
        dropout: float = 0.5,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_positive_int("class_count", class_count)
        self.p = sparse_tensor(normalize_adjacency(adjacency))
        count = self.p.shape[0]
        features = sparse.eye_array(count) if features is None else features
        if np.ndim(features) != 2 or np.shape(features)[0] != count:
            raise InputError(f"`features` must have shape ({count}, D); got {np.shape(features)}.")
        self.features = (
            sparse_tensor(features) if sparse.issparse(features) else tf.constant(features, "float32")
        )
        widths = [self.features.shape[1], *hidden, class_count]
        self.dropout = keras.layers.Dropout(dropout, seed=seed)
        self.convolutions = []
        seeds = np.random.default_rng(seed).integers(1 << 30, size=len(widths) - 1).tolist()
        for depth, units in enumerate(widths[1:]):
            layer = _SparseConvolution(
                units,
                activation=activation if depth < len(hidden) else None,
                kernel_initializer=keras.initializers.GlorotUniform(seeds[depth]),
                kernel_regularizer=keras.regularizers.L2(2.5e-4) if depth == 0 else None,
            )
            layer.build([(count, widths[depth]), (count, count)])
            self.convolutions.append(layer)
        self.built = True
        self.compile(
            optimizer=keras.optimizers.Adam(0.01, epsilon=1e-8),
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=["accuracy"],
            jit_compile=False,
        )

    def embed(self, training: bool = False) -> Tensor:
        """Every node's vector in the last hidden layer."""
        features = self.features
        for layer in self.convolutions[:-1]:
            features = layer([self._dropped(features, training), self.p])
        return features

    def call(self, nodes: Tensor, training: bool = False) -> Tensor:
        logits = self.convolutions[-1]([self._dropped(self.embed(training), training), self.p])
        return ops.take(logits, ops.cast(nodes, "int32"), axis=0)

    def fit_quickly(self, nodes: ArrayLike, labels: ArrayLike, epochs: int = 200) -> None:
        """`fit` on all labelled nodes at once, with every epoch inside one call of the compiled step."""
        check_positive_int("epochs", epochs)
        repeated = tf.data.Dataset.from_tensors((np.asarray(nodes), np.asarray(labels))).repeat(epochs)
        usual, self.steps_per_execution = self.steps_per_execution, epochs
        try:
            self.make_train_function(force=True)
            self.fit(repeated, shuffle=False, verbose=0)
        finally:
            self.steps_per_execution = usual
            self.make_train_function(force=True)

    def _dropped(self, features: Tensor, training: bool) -> Tensor:
        if isinstance(features, tf.SparseTensor):
            return features.with_values(self.dropout(features.values, training=training))
        return self.dropout(features, training=training)


class NodePrediction(NamedTuple):
    """`label` is None for a node that no path joins to a labelled one, unless features were given."""

    label: Hashable | None
    confidence: float
    given: bool


def classify_nodes(
    adjacency: Matrix,
    labels: Mapping[int, Hashable],
    features: Matrix | None = None,
    *,
    epochs: int = 200,
    seed: int = 0,
) -> list[NodePrediction]:
    """Labels every node of a graph, from the labels of some.

    Args:
        adjacency: M × M, dense or SciPy sparse, not yet normalised.
        labels: The known labels, by node number.
        features: M × D. By default they come from `embed_nodes`, which reaches farther than two layers do.
        epochs: How long to train.
        seed: Chooses the walks and the first weights.

    Returns:
        For each node, its `label`, the `confidence` in it, and whether it was `given`. Without `features`,
        the label is None for a node that no path joins to a labelled one.

    Example:
        >>> from sgr_keras.nodes import classify_nodes
        >>> pairs = sgr.graph.from_edges([("a", "b"), ("c", "d")]).adjacency
        >>> [node.label for node in classify_nodes(pairs, {0: "red", 2: "blue"})]
        ['red', 'red', 'blue', 'blue']
    """
    classes = list(dict.fromkeys(labels.values()))
    if len(classes) < 2:
        raise InputError(f"Label nodes of at least two classes; got {classes}.")
    count = np.shape(adjacency)[0]
    if outside := [node for node in labels if node not in range(count)]:
        raise InputError(f"There is no node {outside[0]!r}; nodes are numbered from 0 to {count - 1}.")
    reached = np.ones(count, dtype=bool)
    if features is None:
        features = embed_nodes(adjacency, method="factorization", seed=seed)
        _, component = connected_components(sparse.csr_array(adjacency) > 0, directed=False)
        reached = np.isin(component, component[list(labels)])
    model = NodeClassifier(adjacency, len(classes), features, seed=seed)
    model.fit_quickly(list(labels), [classes.index(label) for label in labels.values()], epochs)
    shares = ops.softmax(model(np.arange(count))).numpy()
    predictions = [NodePrediction(classes[row.argmax()], float(row.max()), False) for row in shares]
    for node in np.flatnonzero(~reached).tolist():
        predictions[node] = NodePrediction(None, 0, False)
    for node, label in labels.items():
        predictions[node] = NodePrediction(label, 1.0, True)
    return predictions
