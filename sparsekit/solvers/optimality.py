"""The problem that a path solves, and its residuals and optimality conditions."""

from dataclasses import dataclass

import numpy as np

from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.matrices import Matrix, normalize_rows
from sparsekit._engine.memory import split_into_blocks
from sparsekit._utils.types import Array

MODIFICATION_TOLERANCE = 1e-9  # a larger relative change in X'y or a column norm means X changed


def compute_residuals(matrix: Matrix, Y: Array, coefs: Array) -> Array:
    """Compute y − Xβ as one row per column β of `coefs`. Y has one row, or one for each β."""
    used_columns = np.flatnonzero(coefs.any(axis=1))
    unit_coefs = coefs[used_columns].T * matrix.norms[used_columns]
    if matrix.is_explicit:
        return Y - matrix.combine_columns(used_columns, unit_coefs)
    return Y - matrix.compute_combinations(
        np.broadcast_to(used_columns, unit_coefs.shape), unit_coefs
    )


def compute_row_norms(rows: Array) -> Array:
    """Compute the norm of each row, without overflow or underflow."""
    _, norms = normalize_rows(rows, float, "y")
    return norms


@dataclass(frozen=True)
class PathProblem:
    """`matrix` wraps the caller's own X. `norms` and `correlations` detect a later change to it."""

    matrix: Matrix
    y: Array
    norms: Array
    correlations: Array  # of y with the unit columns
    lasso: bool
    positive: bool

    def _reload_matrix(self) -> Matrix:
        matrix = self.matrix.rewrap_source()
        change = abs(matrix.compute_correlations(self.y[None])[0] - self.correlations).max()
        has_same_norms = np.allclose(matrix.norms, self.norms, rtol=MODIFICATION_TOLERANCE, atol=0)
        if change > MODIFICATION_TOLERANCE * abs(self.y).sum() or not has_same_norms:
            raise ValueError("X was modified after this path was computed; pass solvers a copy")
        return matrix

    def _split_knots(self, knots: Coefficients) -> list[slice]:
        return split_into_blocks(knots.vector_count, 8 * max(self.matrix.n, self.matrix.p))

    def compute_residuals(self, coefs: Array) -> Array:
        return compute_residuals(self._reload_matrix(), self.y, coefs)

    def compute_residual_norms(self, knots: Coefficients) -> Array:
        matrix = self._reload_matrix()
        norms = np.empty(knots.vector_count)
        for block in self._split_knots(knots):
            coefs = knots.get_range(block.start, block.stop).to_dense()
            norms[block] = compute_row_norms(compute_residuals(matrix, self.y, coefs))
        return norms

    def compute_max_violation(self, lambdas: Array, knots: Coefficients) -> float:
        matrix = self._reload_matrix()
        max_violation = 0.0
        has_entered = np.zeros((matrix.p, 1), bool)
        for block in self._split_knots(knots):
            start = max(block.start - 1, 0)  # blocks overlap, so that each segment lies in one
            coefs = knots.get_range(start, block.stop).to_dense()
            block_lambdas = lambdas[start : block.stop]
            residuals = compute_residuals(matrix, self.y, coefs)
            correlations = (matrix.compute_correlations(residuals) * self.norms).T
            excess = (correlations if self.positive else abs(correlations)) - block_lambdas
            max_violation = max(max_violation, excess.max())
            signs = np.sign(coefs)
            next_signs = np.hstack((signs[:, 1:], signs[:, -1:]))
            if self.lasso:
                previous_signs = np.hstack((signs[:, :1], signs[:, :-1]))
                for active_signs in (previous_signs, signs, next_signs):
                    errors = correlations * active_signs - block_lambdas * abs(active_signs)
                    max_violation = max(max_violation, abs(errors).max())
            else:  # a LARS column keeps its correlation, but not always its sign
                has_entered = has_entered[:, -1:] | np.logical_or.accumulate(
                    next_signs != 0, axis=1
                )
                max_violation = max(max_violation, abs(excess[has_entered]).max(initial=0))
        return float(max_violation / (abs(self.correlations * self.norms).max() or 1.0))
