"""A scipy.sparse X, which is never converted to a dense array."""

from functools import cached_property

import numpy as np
import scipy

from sparsekit._engine.jit import kernel
from sparsekit._engine.matrices import Indexer, Matrix
from sparsekit._engine.memory import BLOCK_BYTES, split_into_blocks
from sparsekit._engine.vectors import abs_squared
from sparsekit._utils.errors import make_not_finite_error
from sparsekit._utils.types import Array

type CompressedArrays = tuple[Array, Array, Array]  # SciPy's indptr, indices and data

MIN_DIVISOR = 1e-307  # its reciprocal is finite


@kernel
def _fill_column_norms(indptr: Array, values: Array, norms: Array) -> None:
    """Each column is divided by its largest magnitude, so that its squares stay in range."""
    for j in range(norms.size):
        max_abs = MIN_DIVISOR
        for entry in range(indptr[j], indptr[j + 1]):
            max_abs = max(max_abs, abs(values[entry]))
        total = 0.0
        for entry in range(indptr[j], indptr[j + 1]):
            total += abs_squared(values[entry] * (1 / max_abs))
        norms[j] = max_abs * np.sqrt(total)


@kernel
def _add_gram_rows(
    out: Array, indices: Array, inverse_norms: Array, csc: CompressedArrays, csr: CompressedArrays
) -> None:
    """Add the Gram rows of the columns `indices`. SciPy's overhead far exceeds a row's cost."""
    column_starts, row_indices, column_values = csc
    row_starts, column_indices, row_values = csr
    for i in range(indices.size):
        column = indices[i]
        for column_entry in range(column_starts[column], column_starts[column + 1]):
            row = row_indices[column_entry]
            weight = column_values[column_entry] * inverse_norms[column]
            for row_entry in range(row_starts[row], row_starts[row + 1]):
                out[i, column_indices[row_entry]] += weight * row_values[row_entry]


class Sparse(Matrix):
    @cached_property
    def X(self) -> scipy.sparse.csc_array:
        X = scipy.sparse.csc_array(self.source, dtype=self.dtype)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X

    @cached_property
    def _normalized_csr(self) -> scipy.sparse.csr_array:
        """The conjugate of X with unit columns, stored by row."""
        csr = self.X.tocsr()
        csr.data = csr.data.conj() * self.inverse_norms[csr.indices]
        return csr

    def _compute_norms(self) -> Array:
        norms = np.empty(self.p)
        _fill_column_norms(self.X.indptr, self.X.data, norms)
        if not np.isfinite(norms).all():
            raise make_not_finite_error("X")
        return norms

    def get_submatrix(self, rows: Indexer = slice(None), columns: Indexer = slice(None)) -> Matrix:
        return type(self)(self.X[rows, columns])

    def get_columns(self, indices: Array) -> Array:
        return self.X[:, indices].T.toarray() * self.inverse_norms[indices, None]

    def compute_correlations(self, vectors: Array) -> Array:
        return np.multiply((self.X.T @ vectors.conj().T).conj().T, self.inverse_norms, order="C")

    def compute_combinations(self, supports: Array, coefs: Array) -> Array:
        indptr = np.arange(len(supports) + 1) * supports.shape[1]
        values = (coefs * self.inverse_norms[supports]).ravel()
        weights = scipy.sparse.csr_array((values, supports.ravel(), indptr), (len(coefs), self.p))
        return (weights @ self.X.T).toarray()

    def combine_columns(self, indices: Array, coefs: Array) -> Array:
        return (self.X[:, indices] @ (coefs * self.inverse_norms[indices]).T).T

    def compute_gram_rows(self, indices: Array) -> Array:
        out = np.zeros((len(indices), self.p), self.dtype)
        csc, csr = ((M.indptr, M.indices, M.data) for M in (self.X, self._normalized_csr))
        _add_gram_rows(out, indices, self.inverse_norms, csc, csr)
        return out

    def compute_coherence(self) -> float:
        coherence = 0.0
        columns = self._normalized_csr.conj().T.tocsr()
        for block in split_into_blocks(self.p, 4 * self.p, 4 * BLOCK_BYTES):
            rows = (columns[block] @ self._normalized_csr).tocoo()
            off_diagonal = rows.data[rows.row + block.start != rows.col]
            coherence = max(coherence, float(abs(off_diagonal).max(initial=0)))
        return coherence

    def compute_masked_norms(self, masks: Array) -> Array:
        return np.sqrt(masks @ abs(self._normalized_csr).power(2), order="C")


class CenteredSparse(Sparse):
    """A real sparse X minus its column means, for an intercept. It does not support masks.

    A column with more than n/2 nonzeros must be centered already, to avoid cancellation.
    """

    @cached_property
    def _means(self) -> Array:
        return self.X.sum(axis=0) / self.n

    def _compute_norms(self) -> Array:
        norms = super()._compute_norms()
        return norms * np.sqrt(1 - self.n * (self._means / np.where(norms, norms, 1)) ** 2)

    def get_columns(self, indices: Array) -> Array:
        return _center_rows(super().get_columns(indices))

    def compute_correlations(self, vectors: Array) -> Array:
        return super().compute_correlations(_center_rows(vectors))

    def compute_combinations(self, supports: Array, coefs: Array) -> Array:
        return _center_rows(super().compute_combinations(supports, coefs))

    def combine_columns(self, indices: Array, coefs: Array) -> Array:
        return _center_rows(super().combine_columns(indices, coefs))

    def compute_gram_rows(self, indices: Array) -> Array:
        means = self._means * self.inverse_norms
        return super().compute_gram_rows(indices) - np.outer(self.n * means[indices], means)


def _center_rows(vectors: Array) -> Array:
    return vectors - vectors.mean(axis=1, keepdims=True)
