"""Checking and normalising adjacency matrices, dense or sparse."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypeGuard, get_args

import numpy as np

from sgr_keras.aliases import Matrix
from sgr_keras.errors import InputError, check_choice

if TYPE_CHECKING:
    from scipy.sparse import csr_array, sparray

Normalization = Literal["symmetric", "row", "none"]


def is_sparse(matrix: object) -> TypeGuard["sparray"]:
    return hasattr(matrix, "tocsr")  # Spares dense graphs the import of SciPy.


def checked_adjacency(adjacency: Matrix, names: Sequence[str] | None = None) -> "np.ndarray | csr_array":
    """A float32 copy, CSR if sparse, that is square and holds only finite weights of 0 or more."""
    try:
        with np.errstate(over="ignore"):
            if is_sparse(adjacency):
                matrix = adjacency.tocsr().astype(np.float32)
            else:
                matrix = np.array(adjacency, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"`adjacency` must be a square matrix of numbers: {error}") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"`adjacency` must be a square matrix; got shape {matrix.shape}.")
    if names is not None and len(names) != matrix.shape[0]:
        raise InputError(f"`adjacency` has shape {matrix.shape}, but there are {len(names)} names.")
    weights = matrix.data if is_sparse(matrix) else matrix.ravel()
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if bad.size:
        if is_sparse(matrix):
            ends = (np.searchsorted(matrix.indptr, bad[0], side="right") - 1, matrix.indices[bad[0]])
        else:
            ends = divmod(bad[0], len(matrix))
        source, target = (repr(names[end]) if names else f"node {end}" for end in ends)
        raise InputError(
            f"The edge from {source} to {target} has weight {weights[bad[0]]:g}; "
            "weights must be finite and not negative."
        )
    return matrix


def normalize_adjacency(adjacency: Matrix, method: Normalization = "symmetric") -> "np.ndarray | csr_array":
    """Adds self-loops to an adjacency A, and scales it by the degrees D.

    Args:
        adjacency: M × M weights, dense or SciPy sparse.
        method: "none" gives A + I. "row" gives D⁻¹(A + I), with row sums as degrees. "symmetric" gives
            D^-½ (A + I) D^-½, with column sums as degrees, which matters only for a directed graph.

    Returns:
        The propagation matrix P, as float32. It is sparse (CSR) if the adjacency was.

    Example:
        >>> sgr.graph.normalize_adjacency([[0, 3], [1, 0]], "row").tolist()
        [[0.25, 0.75], [0.5, 0.5]]
    """
    check_choice("method", method, get_args(Normalization))
    matrix = checked_adjacency(adjacency).astype(np.float64)
    if is_sparse(matrix):
        from scipy import sparse

        matrix = sparse.csr_array(matrix) + sparse.eye_array(matrix.shape[0])
    else:
        matrix += np.eye(len(matrix))
    if method == "row":
        matrix = matrix * (1 / matrix.sum(axis=1))[:, None]
    elif method == "symmetric":
        scale = matrix.sum(axis=0) ** -0.5
        matrix = matrix * scale[:, None] * scale[None, :]
    return (matrix.tocsr() if is_sparse(matrix) else matrix).astype(np.float32)
