"""The solvers' interface to X, with unit columns, whether X is dense, sparse or an operator.

Vectors are stacked as rows throughout, so that each one is contiguous.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsekit._engine.jit import kernel
from sparsekit._engine.memory import split_into_blocks
from sparsekit._engine.vectors import rescale_rows
from sparsekit._utils.errors import make_not_finite_error
from sparsekit._utils.types import Array

type Indexer = Array | slice

REAL = np.dtype(float)
COMPLEX = np.dtype(complex)


def get_working_dtype(*dtypes: np.dtype) -> np.dtype:
    return COMPLEX if "c" in [dtype.kind for dtype in dtypes] else REAL


@kernel
def _fill_reciprocals(norms: Array, out: Array) -> bool:
    has_overflow = False
    for j in range(norms.size):
        out[j] = 1 / norms[j] if norms[j] > 0 else 0.0
        has_overflow |= out[j] == np.inf
    return not has_overflow


def invert_norms(norms: Array) -> Array:
    """Return 1/norms, with 0 for a zero column, so that no solver selects it."""
    out = np.empty(norms.shape)
    if not _fill_reciprocals(norms.ravel(), out.ravel()):
        raise ValueError(
            "X has a column too tiny to scale: expected a norm of 0 or above 1e-308, got "
            f"{norms[norms > 0].min():.3g}; zero it or rescale X"
        )
    return out


def normalize_rows(
    rows: Array, dtype: DTypeLike, name: str = "X", *, power_of_two: bool = False
) -> tuple[Array, Array]:
    """Return a copy of `rows` divided by their norms, and the divisors.

    With `power_of_two`, each divisor is rounded down to a power of two, so the division is exact.
    """
    rows = np.array(rows, dtype=dtype, order="C")
    divisors = np.empty(len(rows))
    if not rescale_rows(rows, divisors, power_of_two):
        raise make_not_finite_error(name)
    return rows, divisors


class Matrix(ABC):
    """An n × p matrix. Its methods act as if each nonzero column had unit norm.

    Construction is free: `source`, the caller's own X, is read on first use.
    """

    is_explicit = True  # whether it stores its entries, so that it can be sliced and is thread-safe

    def __init__(self, X: Any) -> None:
        self.source = X  # an array, a sparse matrix or an operator, depending on the subclass
        self.n: int = X.shape[0]
        self.p: int = X.shape[1]
        self.dtype = get_working_dtype(np.dtype(X.dtype))

    @cached_property
    def norms(self) -> Array:
        return self._compute_norms()

    @cached_property
    def inverse_norms(self) -> Array:
        return invert_norms(self.norms)

    @abstractmethod
    def _compute_norms(self) -> Array: ...

    @abstractmethod
    def get_columns(self, indices: Array) -> Array:
        """Return the unit columns with these indices, as rows."""

    @abstractmethod
    def compute_correlations(self, vectors: Array) -> Array:
        """Compute each vector's inner products with all unit columns."""

    def get_submatrix(self, rows: Indexer = slice(None), columns: Indexer = slice(None)) -> Matrix:
        """Select either rows or columns of an explicit matrix."""
        return type(self)(self.source[rows, columns])

    def rewrap_source(self) -> Matrix:
        """Wrap the current contents of `source`, without any cached values."""
        return type(self)(self.source)

    def prepare_for_reuse(self, max_entries: int = 0, dtype: np.dtype | None = None) -> Matrix:
        """Return the fastest form for repeated reads that copies at most `max_entries`."""
        return self

    def compute_combinations(self, supports: Array, coefs: Array) -> Array:
        """Compute a linear combination of unit columns for each row of `supports` and `coefs`."""
        out = np.zeros((len(supports), self.n), np.result_type(self.dtype, coefs))
        for block in split_into_blocks(supports.shape[1], out.nbytes):
            columns = self.get_columns(supports[:, block].ravel())
            out += (coefs[:, None, block] @ columns.reshape(len(supports), -1, self.n))[:, 0]
        return out

    def combine_columns(self, indices: Array, coefs: Array) -> Array:
        """`compute_combinations` for real rows of `coefs` that share the support `indices`."""
        out = np.zeros((len(coefs), self.n))
        for block in split_into_blocks(len(indices), 8 * self.n):
            out += coefs[:, block] @ self.get_columns(indices[block])
        return out

    def compute_gram_rows(self, indices: Array) -> Array:
        """Compute the inner products of each indexed unit column with all unit columns."""
        blocks = split_into_blocks(len(indices), 8 * self.n)
        rows = [self.compute_correlations(self.get_columns(indices[block])) for block in blocks]
        return rows[0] if len(rows) == 1 else np.concatenate(rows)

    def iter_column_blocks(self) -> Iterator[tuple[slice, Array]]:
        for block in split_into_blocks(self.p, 8 * max(self.n, self.p // 8)):
            yield block, self.get_columns(np.arange(block.start, block.stop))

    def fill_gram(self, out: Array) -> None:
        """Write the full Gram matrix of the unit columns to `out`."""
        for block in split_into_blocks(self.p, 8 * self.p):
            out[block] = self.compute_gram_rows(np.arange(block.start, block.stop))

    def compute_coherence(self) -> float:
        """Compute the Gram matrix's largest off-diagonal magnitude, one block at a time."""
        coherence = 0.0
        for block in split_into_blocks(self.p, 8 * self.p):
            rows = abs(self.compute_gram_rows(np.arange(block.start, block.stop)))
            np.fill_diagonal(rows[:, block], 0)
            coherence = max(coherence, float(rows.max()))
        return coherence

    def compute_masked_norms(self, masks: Array) -> Array:
        """For each 0/1 mask, compute the norms of the unit columns on the rows that it keeps."""
        squares = np.empty((len(masks), self.p))
        for block, columns in self.iter_column_blocks():
            np.matmul(masks, (columns * columns.conj()).real.T, out=squares[:, block])
        return np.sqrt(squares, out=squares)
