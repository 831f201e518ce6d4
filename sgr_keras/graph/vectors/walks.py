"""Node vectors from a graph's structure alone, for nodes whose names mean nothing."""

import math
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from sgr_keras.aliases import Matrix
from sgr_keras.errors import check_choice, check_positive_int
from sgr_keras.graph.adjacency import checked_adjacency
from sgr_keras.graph.vectors.needs import check_gensim

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WalkMethod = Literal["deepwalk", "factorization"]
_WALKS_PER_NODE = 10
_FEWEST_WALKS = 1000  # Small graphs get more walks a node, or word2vec would hardly move.
_WALK_LENGTH = 40
_WINDOW = 5


def embed_nodes(
    adjacency: Matrix, size: int = 64, method: WalkMethod = "deepwalk", seed: int = 0
) -> np.ndarray:
    """Node vectors from a graph's structure alone, through random walks that follow the weights.

    Args:
        adjacency: M × M weights, dense or SciPy sparse.
        size: How many numbers a vector has.
        method: "deepwalk" (Perozzi et al. 2014) trains word2vec on the walks. "factorization" takes the
            SVD of their positive pointwise mutual information.
        seed: Chooses the walks.

    Returns:
        M × `size` vectors of unit length.

    Example:
        >>> graph = sgr.graph.load_graph("cityscapes")
        >>> vectors = sgr.graph.embed_nodes(graph.adjacency, size=8, method="factorization")
        >>> graph.replace(embeddings=vectors).embeddings.shape[1]
        8
    """
    from scipy import sparse

    check_choice("method", method, get_args(WalkMethod))
    check_positive_int("size", size)
    walks = random_walks(sparse.csr_array(checked_adjacency(adjacency)), np.random.default_rng(seed))
    vectors = _deepwalk(walks, size, seed) if method == "deepwalk" else _factorization(walks, size, seed)
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)).astype(np.float32)


def random_walks(adjacency: "csr_array", random: np.random.Generator) -> np.ndarray:
    """One walk a row, equally many from each node. A walk stays where it has no way out."""
    from scipy import sparse

    count = adjacency.shape[0]
    dead_ends = (adjacency.sum(axis=1) == 0).astype(np.float64)
    matrix = (adjacency.astype(np.float64) + sparse.diags_array(dead_ends)).tocsr()
    matrix.eliminate_zeros()
    # Row i's probabilities fill the interval from i to i + 1, so one search moves every walker.
    bounds = np.cumsum(matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr)))
    rounds = max(_WALKS_PER_NODE, math.ceil(_FEWEST_WALKS / count))
    walks = np.empty((rounds * count, _WALK_LENGTH), dtype=np.int32)
    walks[:, 0] = here = random.permutation(rounds * count) % count
    for step in range(1, _WALK_LENGTH):
        edges = np.searchsorted(bounds, here + random.random(len(here)))
        here = matrix.indices[edges.clip(matrix.indptr[here], matrix.indptr[here + 1] - 1)]
        walks[:, step] = here
    return walks


def _deepwalk(walks: np.ndarray, size: int, seed: int) -> np.ndarray:
    check_gensim("DeepWalk")
    from gensim.models import Word2Vec

    nodes = np.arange(walks.max() + 1).astype(object)  # Shared objects keep the lists of walks small.
    # One worker, because several make the result depend on their timing.
    model = Word2Vec(
        nodes[walks].tolist(),
        vector_size=size,
        window=_WINDOW,
        sg=1,
        min_count=0,
        sample=0,
        epochs=1,
        workers=1,
        seed=seed,
    )
    return model.wv.vectors[[model.wv.key_to_index[node] for node in nodes]]


def _factorization(walks: np.ndarray, size: int, seed: int) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.linalg import svds

    count = int(walks.max()) + 1
    pairs = sparse.csr_array((count, count), dtype=np.float32)
    for gap in range(1, _WINDOW + 1):
        ends = walks[:, :-gap].ravel(), walks[:, gap:].ravel()
        pairs += sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape=pairs.shape)
    pairs = (pairs + pairs.T).tocoo()
    visits = pairs.sum(axis=1, dtype=np.float64)
    pairs.data = np.log(pairs.data * visits.sum() / visits[pairs.row] / visits[pairs.col]).clip(min=0)
    if count <= 4 * size:
        left, strengths, _ = np.linalg.svd(pairs.toarray())
    else:
        left, strengths, _ = svds(pairs.tocsr(), size, v0=np.random.default_rng(seed).normal(size=count))
    vectors = (left * np.sqrt(strengths))[:, np.argsort(-strengths)[:size]]
    return np.pad(vectors, ((0, 0), (0, size - vectors.shape[1])))
