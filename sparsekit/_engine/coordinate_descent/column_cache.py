"""X's columns as coordinate descent reads them: unscaled, and measured on first use.

On a wide X, computing every column's norm would cost as much as a whole iteration.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sparsekit._engine.coordinate_descent.kernel import (
    Columns,
    DenseColumns,
    SparseColumns,
    WorkingSet,
    count_row_entries,
    eliminate_singletons,
    measure_dense_columns,
    measure_sparse_columns,
    subtract_combination,
)
from sparsekit._engine.matrices import Matrix
from sparsekit._engine.matrices.dense import Dense, copy_columns
from sparsekit._engine.matrices.sparse import CenteredSparse, Sparse
from sparsekit._engine.memory import COPY_BYTES, split_into_blocks
from sparsekit._engine.vectors import MAX_SAFE_SQUARE, MIN_SAFE_SQUARE
from sparsekit._utils.types import Array

SPARSE_ENTRY_COST = 16  # in dense float32 multiply-adds
COLUMN_OVERHEAD = 128  # of visiting a column, in the same unit
MIN_FLOAT32_CORRELATION = 1e-25  # below it, underflow may have cost digits


class ColumnCache(ABC):
    """The columns loaded so far. `columns` is the form in which `run_epochs` reads them."""

    columns: Columns
    update_cost: float  # the multiply-adds of one coordinate update

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._slots = np.full(matrix.p, -1)
        self._squared_norms = np.empty(matrix.p)
        self._means = np.zeros(matrix.p)
        self._hashes = np.empty(matrix.p)  # products with one random vector, which duplicates share
        self._hash_vector = np.random.default_rng(0).random(matrix.n) - 0.5

    def load_working_set(self, indices: Array, positive: bool) -> WorkingSet | None:
        """Load the columns with these sorted indices, except for duplicates of earlier ones.

        Returns None if their copies exceed COPY_BYTES, or their squares could overflow.
        """
        new_indices = indices[self._slots[indices] < 0]
        if new_indices.size and not self._load_columns(new_indices):
            return None
        hashes = self._hashes[indices] if positive else abs(self._hashes[indices])
        if not np.diff(np.sort(hashes)).all():
            _, first_occurrences = np.unique(hashes, return_index=True)
            indices = indices[np.sort(first_occurrences)]
        return WorkingSet(
            indices, self._slots[indices], self._squared_norms[indices], self._means[indices]
        )

    def _store_statistics(self, indices: Array, hashes: Array, squared_norms: Array) -> bool:
        self._hashes[indices] = hashes
        self._squared_norms[indices] = squared_norms
        return bool(((squared_norms > MIN_SAFE_SQUARE) & (squared_norms < MAX_SAFE_SQUARE)).all())

    def center(self, vector: Array) -> Array:
        """Subtract the mean in place, if X is centered implicitly."""
        if isinstance(self.matrix, CenteredSparse):
            vector -= vector.mean()
        return vector

    def remove_independent_columns(self, working_set: WorkingSet) -> WorkingSet:
        """Return a subset that contains the support of every null vector."""
        return working_set

    @abstractmethod
    def _load_columns(self, indices: Array) -> bool: ...

    @abstractmethod
    def compute_correlations(self, residual: Array) -> Array:
        """Compute X'r for a centered r."""

    def estimate_correlations(self, residual: Array) -> Array:
        """`compute_correlations`, to single precision if that is faster."""
        return self.compute_correlations(residual)

    @abstractmethod
    def subtract_fit(self, working_set: WorkingSet, coefs: Array, residual: Array) -> None:
        """Subtract Xβ from `residual` in double precision."""

    @abstractmethod
    def get_submatrix(self, working_set: WorkingSet) -> Matrix: ...


class SparseColumnCache(ColumnCache):
    """Reads X in place."""

    matrix: Sparse
    columns: SparseColumns

    def __init__(self, matrix: Sparse) -> None:
        super().__init__(matrix)
        self.columns = SparseColumns(matrix.X.indptr, matrix.X.indices, matrix.X.data)
        self.update_cost = SPARSE_ENTRY_COST * matrix.X.nnz / matrix.p + COLUMN_OVERHEAD
        self._transpose = matrix.X.T

    def _load_columns(self, indices: Array) -> bool:
        statistics = np.empty((len(indices), 3))
        measure_sparse_columns(self.columns, indices, self._hash_vector, statistics)
        hashes, squared_norms, sums = statistics.T
        if not self._store_statistics(indices, hashes, squared_norms):
            return False
        if isinstance(self.matrix, CenteredSparse):
            self._means[indices] = sums / self.matrix.n
            self._squared_norms[indices] -= sums * self._means[indices]
        self._slots[indices] = indices
        return True

    def remove_independent_columns(self, working_set: WorkingSet) -> WorkingSet:
        row_counts = np.zeros(self.matrix.n, np.int32)
        count_row_entries(self.columns, working_set.slots, row_counts)
        # Centering adds a null vector if the columns span a constant, which an empty row prevents.
        if isinstance(self.matrix, CenteredSparse) and row_counts.all():
            return working_set
        is_remaining = np.ones(len(working_set.slots), bool)
        eliminate_singletons(self.columns, working_set, row_counts, is_remaining)
        return WorkingSet(*(array[is_remaining] for array in working_set))

    def compute_correlations(self, residual: Array) -> Array:
        return self._transpose @ residual

    def subtract_fit(self, working_set: WorkingSet, coefs: Array, residual: Array) -> None:
        subtract_combination(self.columns, working_set.slots, coefs, residual)
        self.center(residual)

    def get_submatrix(self, working_set: WorkingSet) -> Matrix:
        return self.matrix.get_submatrix(columns=working_set.indices)


class DenseColumnCache(ColumnCache):
    """For an array or an operator. Epochs read a float32 copy of the unit columns.

    A column-major array also serves as the exact columns. Those of any other X are copied.
    """

    columns: DenseColumns

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix)
        n = matrix.n
        self.update_cost = n + COLUMN_OVERHEAD
        self._array = matrix.X if isinstance(matrix, Dense) and matrix.is_blas_compatible else None
        self._is_in_place = self._array is not None and self._array.flags.f_contiguous
        self._slot_count = 0
        # These arrays occupy memory only where they are written.
        capacity = min(matrix.p, COPY_BYTES // (8 * n))
        self.columns = DenseColumns(np.empty((capacity, n), np.float32), np.empty(capacity))
        if self._array is not None and self._is_in_place:
            self._rows = self._array.T
        else:
            self._rows = np.empty((capacity, n))

    def _load_columns(self, indices: Array) -> bool:
        start = self._slot_count
        stop = start + len(indices)
        if stop > len(self.columns.rows):
            return False
        slots = np.arange(start, stop)
        if not self._is_in_place:
            self._copy_columns(indices, self._rows[start:stop])
        statistics = np.empty((len(indices), 2))
        measure_dense_columns(
            rows=self._rows,
            slots=indices if self._is_in_place else slots,
            hash_vector=self._hash_vector,
            statistics=statistics,
            unit_rows=self.columns.rows[start:stop],
        )
        hashes, squared_norms = statistics.T
        if not self._store_statistics(indices, hashes, squared_norms):
            return False
        self.columns.scales[start:stop] = np.sqrt(squared_norms)
        self._slots[indices] = slots
        self._slot_count = stop
        return True

    def _copy_columns(self, indices: Array, out: Array) -> None:
        matrix = self.matrix
        if self._array is not None:
            copy_columns(self._array, np.arange(matrix.n), indices, out)
            return
        for block in split_into_blocks(len(indices), 8 * (matrix.n + matrix.p)):
            out[block] = matrix.get_columns(indices[block]) * matrix.norms[indices[block], None]

    def compute_correlations(self, residual: Array) -> Array:
        if self._array is None:
            return self.matrix.compute_correlations(residual[None])[0] * self.matrix.norms
        with np.errstate(all="ignore"):  # the caller checks the range
            return residual @ self._array

    @cached_property
    def _float32_array(self) -> Array | None:
        if self._array is None or self._array.nbytes > COPY_BYTES:
            return None
        with np.errstate(over="ignore"):
            return self._array.astype(np.float32)

    def estimate_correlations(self, residual: Array) -> Array:
        if self._float32_array is not None:
            with np.errstate(all="ignore"):
                correlations = (residual.astype(np.float32) @ self._float32_array).astype(float)
            if MIN_FLOAT32_CORRELATION < abs(correlations).max() < np.inf:
                return correlations
        return self.compute_correlations(residual)

    def _get_row_indices(self, working_set: WorkingSet) -> Array:
        return working_set.indices if self._is_in_place else working_set.slots

    def subtract_fit(self, working_set: WorkingSet, coefs: Array, residual: Array) -> None:
        row_indices = self._get_row_indices(working_set)
        subtract_combination(
            DenseColumns(self._rows, np.ones(len(self._rows))), row_indices, coefs, residual
        )

    def get_submatrix(self, working_set: WorkingSet) -> Matrix:
        return Dense(self._rows[self._get_row_indices(working_set)].T)
