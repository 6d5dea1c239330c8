"""The compiled loops of coordinate descent, on dense or sparse columns of any norm."""

from typing import NamedTuple

import numpy as np

from sparsekit._engine.jit import declare_method, kernel
from sparsekit._engine.vectors import vdot
from sparsekit._utils.types import Array

MAX_ELIMINATION_PASSES = 8
MIN_SQUARED_PIVOT = 1e-5  # relative to the squared norm of its column


class DenseColumns(NamedTuple):
    """The column in a slot is `rows[slot] * scales[slot]`."""

    rows: Array
    scales: Array

    def compute_product(self, slot: int, vector: Array) -> float:
        return vdot(self.rows[slot], vector) * self.scales[slot]

    def subtract_column(self, slot: int, weight: float, vector: Array) -> None:
        row = self.rows[slot]
        row_weight = row.dtype.type(weight * self.scales[slot])
        for i in range(vector.size):
            vector[i] -= row_weight * row[i]


class SparseColumns(NamedTuple):
    """SciPy's CSC arrays. The unsigned indices below avoid Numba's wraparound checks."""

    indptr: Array
    indices: Array
    values: Array

    def compute_product(self, slot: int, vector: Array) -> float:
        total = 0.0
        for entry in range(np.uint64(self.indptr[slot]), np.uint64(self.indptr[slot + 1])):
            total += self.values[entry] * vector[np.uint64(self.indices[entry])]
        return total

    def subtract_column(self, slot: int, weight: float, vector: Array) -> None:
        for entry in range(np.uint64(self.indptr[slot]), np.uint64(self.indptr[slot + 1])):
            vector[np.uint64(self.indices[entry])] -= weight * self.values[entry]


type Columns = DenseColumns | SparseColumns

compute_product = declare_method("compute_product")
subtract_column = declare_method("subtract_column")


class WorkingSet(NamedTuple):
    """Some columns of X. Each array has one entry per column."""

    indices: Array
    slots: Array  # in the columns that `run_epochs` reads
    squared_norms: Array  # after centering
    means: Array  # zero unless X is centered implicitly


@kernel
def measure_dense_columns(
    rows: Array, slots: Array, hash_vector: Array, statistics: Array, unit_rows: Array
) -> None:
    """Write each column's hash and squared norm to `statistics`, and its unit form in float32."""
    for s in range(slots.size):
        column = rows[slots[s]]
        squared_norm = vdot(column, column)
        statistics[s, 0] = vdot(column, hash_vector)
        statistics[s, 1] = squared_norm
        inverse_norm = 1 / np.sqrt(squared_norm)
        unit_row = unit_rows[s]
        for i in range(column.size):
            unit_row[i] = column[i] * inverse_norm


@kernel
def measure_sparse_columns(
    columns: SparseColumns, slots: Array, hash_vector: Array, statistics: Array
) -> None:
    """Write each column's hash, squared norm and sum to a row of `statistics`."""
    for s in range(slots.size):
        values = columns.values[columns.indptr[slots[s]] : columns.indptr[slots[s] + 1]]
        total = 0.0
        for i in range(values.size):
            total += values[i]
        statistics[s, 0] = compute_product(columns, slots[s], hash_vector)
        statistics[s, 1] = vdot(values, values)
        statistics[s, 2] = total


@kernel
def eliminate_singletons(
    columns: SparseColumns, working_set: WorkingSet, row_counts: Array, is_remaining: Array
) -> None:
    """Repeatedly unmark a column that is the only one in some row, given each row's count.

    Such a column has a zero in every null vector.
    """
    for _ in range(MAX_ELIMINATION_PASSES):
        for s in range(is_remaining.size):
            if not is_remaining[s]:
                continue
            slot = working_set.slots[s]
            entries = range(np.uint64(columns.indptr[slot]), np.uint64(columns.indptr[slot + 1]))
            min_square = MIN_SQUARED_PIVOT * working_set.squared_norms[s]
            for entry in entries:
                is_singleton = row_counts[np.uint64(columns.indices[entry])] == 1
                if is_singleton and columns.values[entry] ** 2 > min_square:
                    is_remaining[s] = False
                    break
            if not is_remaining[s]:
                for entry in entries:
                    row_counts[np.uint64(columns.indices[entry])] -= 1


@kernel
def count_row_entries(columns: SparseColumns, slots: Array, row_counts: Array) -> None:
    for slot in slots:
        for entry in range(np.uint64(columns.indptr[slot]), np.uint64(columns.indptr[slot + 1])):
            row_counts[np.uint64(columns.indices[entry])] += 1


@kernel
def subtract_combination(columns: Columns, slots: Array, weights: Array, vector: Array) -> None:
    for s in range(slots.size):
        if weights[s] != 0:
            subtract_column(columns, slots[s], weights[s], vector)


@kernel
def run_epochs(
    columns: Columns,
    working_set: WorkingSet,
    base_correlations: Array,
    iterates: Array,
    residual_change: Array,
    lam: float,
    tolerance: float,
    positive: bool,
) -> tuple[int, float]:
    """Fill each row of `iterates` by one epoch from the row before, and update the residual.

    The residual is `residual_change` plus one whose correlations are `base_correlations`.
    The first epoch visits every column, and the others only those with nonzero coefficients. The
    remaining violation is estimated from the largest updates of the last two epochs, and the loop
    stops when that meets `tolerance`. Returns the number of epochs and the estimate.
    """
    residual_sum = 0.0  # x − mean has the correlation x'r − mean·Σr, and the caller centers r
    max_change = 0.0
    violation = 0.0
    for epoch in range(1, len(iterates)):
        previous_change = max_change
        max_change = 0.0
        for s in range(iterates.shape[1]):
            old_coef = iterates[epoch - 1, s]
            iterates[epoch, s] = old_coef
            if old_coef == 0 and epoch > 1:
                continue
            slot = working_set.slots[s]
            squared_norm = working_set.squared_norms[s]
            mean = working_set.means[s]
            product = compute_product(columns, slot, residual_change) - mean * residual_sum
            target = base_correlations[s] + product + old_coef * squared_norm
            shrunk_target = max(target - lam, 0.0) + (0.0 if positive else min(target + lam, 0.0))
            new_coef = shrunk_target / squared_norm
            step = new_coef - old_coef
            if step != 0:
                iterates[epoch, s] = new_coef
                subtract_column(columns, slot, step, residual_change)
                residual_sum -= step * mean * residual_change.size
                max_change = max(max_change, abs(step) * squared_norm)
        rate = max_change / previous_change if max_change < previous_change else 1.0
        violation = rate * max_change
        if violation <= tolerance:
            return epoch, violation
    return len(iterates) - 1, violation
