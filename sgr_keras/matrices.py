"""Products with a constant matrix that is mostly zeros, such as a graph's edges."""

import numpy as np
from keras import ops
from scipy import sparse

from sgr_keras.aliases import Tensor

# Phone GPUs have no gather, so a matrix with up to this many cells is always multiplied as a dense one.
MOST_DENSE_CELLS = 1024 * 1024
# A dense product is so much quicker for each cell that it also wins once this share of them is filled.
_DENSE_SHARE = 1 / 64


def dense_product(p: Tensor, features: Tensor) -> Tensor:
    """P H as (Hᵀ Pᵀ)ᵀ, because TFLite's GPU delegate refuses a constant on the left of a product."""
    return ops.swapaxes(ops.matmul(ops.swapaxes(features, -1, -2), ops.transpose(p)), -1, -2)


def sum_over_edges(rows: Tensor, columns: Tensor, weights: Tensor, features: Tensor, count: int) -> Tensor:
    """out[..., i, :] = Σ weights[..., e] · features[..., columns[e], :], over the edges e of row i."""
    messages = ops.take(features, columns, axis=-2) * ops.expand_dims(weights, -1)
    sums = ops.segment_sum(ops.moveaxis(messages, -2, 0), rows, num_segments=count)
    return ops.moveaxis(sums, 0, -2)


class ConstantMatrix:
    """A matrix whose products cost in proportion to its entries, once it is large."""

    def __init__(self, matrix: np.ndarray | sparse.sparray) -> None:
        self._matrix = sparse.coo_array(matrix).astype("float32")
        self.shape: tuple[int, int] = self._matrix.shape
        height, width = self.shape
        entries = self._matrix.nnz
        self.is_dense = height * width <= MOST_DENSE_CELLS or entries > _DENSE_SHARE * height * width
        self.is_identity = height == width == entries and bool((self._matrix.diagonal() == 1).all())

    @property
    def transposed(self) -> "ConstantMatrix":
        return ConstantMatrix(self._matrix.T)

    def dense(self, dtype: str) -> Tensor:
        return ops.convert_to_tensor(self._matrix.toarray(), dtype)

    def entries(self, dtype: str) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, columns and values of the cells that are not zero."""
        rows, columns = (ops.convert_to_tensor(axis.astype("int32")) for axis in self._matrix.coords)
        return rows, columns, ops.convert_to_tensor(self._matrix.data, dtype)

    def mix_rows(self, x: Tensor) -> Tensor:
        """`matrix @ x`. An identity, as in a graph with no groups, costs nothing."""
        if self.is_identity:
            return x
        if self.is_dense:
            return dense_product(self.dense(x.dtype), x)
        return sum_over_edges(*self.entries(x.dtype), x, self.shape[0])

    def mix_columns(self, x: Tensor) -> Tensor:
        """`x @ matrix`, for `x` with two axes."""
        if self.is_dense:
            return ops.matmul(x, self.dense(x.dtype))
        return ops.transpose(self.transposed.mix_rows(ops.transpose(x)))

    def column_sums(self, x: Tensor) -> Tensor:
        """`(matrix * x).sum(axis=0)`, for `x` of the matrix's shape."""
        if self.is_dense:
            return ops.sum(x * self.dense(x.dtype), axis=0)
        rows, columns, values = self.entries(x.dtype)
        cells = ops.take(ops.reshape(x, (-1,)), rows * self.shape[1] + columns)
        return ops.segment_sum(cells * values, columns, num_segments=self.shape[1])


def one_hot_rows(columns: list[int], width: int) -> sparse.csr_array:
    """Row i has a 1 in `columns[i]`."""
    count = len(columns)
    return sparse.csr_array((np.ones(count, "float32"), (np.arange(count), columns)), (count, width))
