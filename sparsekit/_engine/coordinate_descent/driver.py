"""The lasso by coordinate descent on a sequence of working sets.

Each iteration solves the lasso on the support and the columns of largest correlation, and then
tests the optimality conditions on every column with one product X'r. The homotopy solves a working
set on which coordinate descent exhausts its budget.
"""

import numpy as np

from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.coordinate_descent.column_cache import DenseColumnCache, SparseColumnCache
from sparsekit._engine.coordinate_descent.kernel import WorkingSet
from sparsekit._engine.coordinate_descent.subproblem import (
    MAX_REDUCTION,
    Subproblem,
    are_columns_independent,
)
from sparsekit._engine.matrices import Matrix, normalize_rows
from sparsekit._engine.matrices.sparse import Sparse
from sparsekit._engine.path.state import PathOptions
from sparsekit._engine.path.working_set import MIN_LAMBDA_RATIO, follow_on_submatrix
from sparsekit._utils.types import Array

# Correlations and their violations of the optimality conditions, over the tolerance scale:
TOLERANCE = 5e-10
TIE_TOLERANCE = 3e-8  # a correlation this close to λ may be tied, and such a coefficient zero
ZERO_TOLERANCE = 1e-10
REFINED_TOLERANCE = 1e-12  # at which zero and nonzero coefficients are distinguished
MIN_FLOAT32_TOLERANCE = 2e-5  # from which single-precision correlations are accurate enough

MIN_TOLERANCE_SCALE = 1e-3  # over λ_max; below it, rounding error exceeds the tolerances
MAX_SCALE = 1e100  # of y and of X'y/‖y‖, and the reciprocal of the minimum
MAX_ITERATIONS = 40
MIN_WORKING_SET_SIZE = 256
MIN_OPERATOR_WORKING_SET_SIZE = 8  # each column of an operator costs one product
CANDIDATE_SCORE = 0.85  # the least ratio of correlation to λ in a working set
TIE_SCORE = 1 - 1e-9  # keeps duplicates in the same working set
COARSE_REDUCTION = 0.03  # of the largest violation, in an iteration that is not expected to be last
FINAL_VIOLATOR_RATIO = 0.1  # violators per active column, below which it is expected to be last


class CoordinateDescent:
    """The lasso for one signal. Each call to `minimize` starts from the previous solution.

    If a method returns False, the problem is unsuitable: the caller must discard this object and
    follow a path on all columns, which also raises the errors for an invalid X.
    """

    def __init__(self, matrix: Matrix, y: Array, positive: bool, use_homotopy: bool = True) -> None:
        self._positive = positive
        self._use_homotopy = use_homotopy  # on a working set, or else fail at once
        self._cache = (
            SparseColumnCache(matrix) if isinstance(matrix, Sparse) else DenseColumnCache(matrix)
        )
        signals, y_scales = normalize_rows(y[None], float, "y", power_of_two=True)
        self._y_scale: float = y_scales.item() or 1.0
        self._y = self._cache.center(signals[0])
        self._coef = np.zeros(matrix.p)
        self._support = np.empty(0, np.int64)
        self._residual = self._y
        self._correlations = self._cache.compute_correlations(self._y)
        self._has_float64_correlations = True
        self._lambda_max = float(abs(self._correlations).max())
        self._tolerance_scale = self._lambda_max
        self._min_lambda = MIN_LAMBDA_RATIO * self.lambda_max
        self._min_descent_support_size = 0  # below it, coordinate descent has been too slow
        self._is_homotopy_solution = False
        self.homotopy_count = 0  # the working sets that the homotopy has solved

    @property
    def lambda_max(self) -> float:
        """‖X'y‖∞."""
        return self._lambda_max * self._y_scale

    @property
    def residual_norm(self) -> float:
        return float(np.linalg.norm(self._residual)) * self._y_scale

    def get_coefficients(self) -> Coefficients:
        values = self._coef[self._support] * self._y_scale
        return Coefficients(len(self._coef), np.array([0, len(values)]), self._support, values)

    def enable_small_lambda(self, lam: float) -> bool:
        """Prepare for a λ below MIN_LAMBDA_RATIO·λ_max, where only a tall X converges fast.

        The tolerance scale falls from λ_max to the least column norm, as ‖y‖ is about 1. Otherwise
        a short column could meet the tolerance with any coefficient.
        """
        matrix = self._cache.matrix
        if matrix.n <= matrix.p:
            return False
        min_norm = matrix.norms.min(where=matrix.norms > 0, initial=self._lambda_max)
        self._tolerance_scale = max(float(min_norm), float(lam) / self._y_scale / MIN_LAMBDA_RATIO)
        self._min_lambda = 0.0
        self._use_homotopy = False  # nearly every column would be in its working set
        return self._tolerance_scale >= MIN_TOLERANCE_SCALE * self._lambda_max

    def minimize(self, lam: float, tolerance: float = TOLERANCE) -> bool:
        """Meet the optimality conditions on every column to `tolerance` times the tolerance scale.

        Of duplicate columns only the first is used. At any other tie, β is one of the solutions.
        From MIN_FLOAT32_TOLERANCE, the conditions are tested in single precision.
        """
        scales = (self._lambda_max, self._y_scale)
        is_in_range = all(1 / MAX_SCALE < scale < MAX_SCALE for scale in scales)
        if not (is_in_range and lam > self._min_lambda):
            return False
        lam = float(lam) / self._y_scale
        use_float64 = tolerance < MIN_FLOAT32_TOLERANCE
        if use_float64 and not self._has_float64_correlations:
            self._update_correlations(use_float64)
        tolerance *= self._tolerance_scale
        max_active_violation = np.inf
        for _ in range(MAX_ITERATIONS):
            scores = self._compute_scores()
            signs = np.sign(self._coef[self._support])
            active_violation = abs(self._correlations[self._support] - lam * signs).max(initial=0)
            max_violation = max(active_violation, scores.max() - lam)
            if max_violation <= tolerance:
                return True
            if active_violation > max_active_violation:  # X'r is inexact, as in a float32 operator
                break
            scores[self._support] = np.inf
            candidates = np.flatnonzero(scores > CANDIDATE_SCORE * lam)
            scores = scores[candidates]
            k = len(self._support)
            violator_count = np.count_nonzero(scores > lam + tolerance) - k
            is_coarse = violator_count > FINAL_VIOLATOR_RATIO * k
            reduction = COARSE_REDUCTION if is_coarse else MAX_REDUCTION
            target = max(tolerance / 2, reduction * max_violation)
            max_active_violation = np.inf if is_coarse else max(tolerance, max_violation / 2)
            indices = self._select_columns(candidates, scores)
            working_set = self._cache.load_working_set(indices, self._positive)
            if working_set is None:
                return False
            if not (
                self._run_descent(working_set, lam, target, use_float64)
                or self._run_homotopy(working_set, lam, tolerance)
            ):
                return False
        return False

    def minimize_exactly(self, lam: float) -> bool:
        """`minimize` with exact zeros. False at a possible tie other than between duplicates."""
        if not self.minimize(lam):
            return False
        if self._support.size == 0:
            return True
        scaled_lambda = float(lam) / self._y_scale
        is_tied = self._compute_scores() >= scaled_lambda - TIE_TOLERANCE * self._tolerance_scale
        tied_set = self._cache.load_working_set(np.flatnonzero(is_tied), self._positive)
        if tied_set is None:
            return False
        if not (
            self._is_homotopy_solution
            or are_columns_independent(self._cache, tied_set)
            or self._run_homotopy(tied_set, scaled_lambda, TOLERANCE * self._tolerance_scale)
        ):
            return False
        if self._is_homotopy_solution:  # whose support is independent
            return len(tied_set.indices) == len(self._support) and self.minimize(lam)
        if not self._find_small_coefs(tied_set, TIE_TOLERANCE).any():
            return True
        if not self.minimize(lam, REFINED_TOLERANCE):
            return False
        is_zero = self._find_small_coefs(tied_set, ZERO_TOLERANCE)
        self._set_coefs(tied_set, np.where(is_zero, 0, self._coef[tied_set.indices]))
        return self.minimize(lam)

    def _compute_scores(self) -> Array:
        return self._correlations.copy() if self._positive else abs(self._correlations)

    def _find_small_coefs(self, working_set: WorkingSet, tolerance: float) -> Array:
        """Mark the nonzero coefficients that affect their correlations by at most `tolerance`."""
        effects = abs(self._coef[working_set.indices]) * working_set.squared_norms
        return (effects > 0) & (effects <= tolerance * self._tolerance_scale)

    def _select_columns(self, candidates: Array, scores: Array) -> Array:
        """Return the candidates of highest score, which include the support."""
        matrix = self._cache.matrix
        min_size = MIN_WORKING_SET_SIZE if matrix.is_explicit else MIN_OPERATOR_WORKING_SET_SIZE
        if isinstance(matrix, Sparse):  # no Gram matrix is computed, so more columns cost little
            min_size = max(min_size, min(matrix.n // 4, matrix.p // 3))
        size = max(min_size, 2 * len(self._support))
        if size >= len(candidates):
            return candidates
        return candidates[scores >= TIE_SCORE * np.partition(scores, -size)[-size]]

    def _run_descent(
        self, working_set: WorkingSet, lam: float, tolerance: float, use_float64: bool
    ) -> bool:
        if len(self._support) < self._min_descent_support_size:
            return False
        coefs = self._coef[working_set.indices]
        correlations = self._correlations[working_set.indices]
        subproblem = Subproblem(self._cache, working_set, coefs, correlations, lam, self._positive)
        if not subproblem.solve(tolerance):
            self._min_descent_support_size = 2 * int(np.count_nonzero(coefs))
            return False
        self._set_coefs(working_set, coefs, use_float64)
        return True

    def _run_homotopy(self, working_set: WorkingSet, lam: float, tolerance: float) -> bool:
        """Solve on `working_set`. False if its conditioning keeps the result from `tolerance`."""
        if not self._use_homotopy:
            return False
        self.homotopy_count += 1
        submatrix = self._cache.get_submatrix(working_set)
        options = PathOptions(positive=self._positive)
        result = follow_on_submatrix(submatrix, self._y, np.array([lam]), options)
        self._set_coefs(working_set, result.coefs.to_dense()[:, 0])
        self._is_homotopy_solution = True
        violations = self._compute_scores()[working_set.indices] - lam
        return bool(violations.max() <= min(tolerance, TOLERANCE * self._tolerance_scale))

    def _set_coefs(self, working_set: WorkingSet, coefs: Array, use_float64: bool = True) -> None:
        """Replace β by `coefs` on `working_set` and 0 elsewhere, and recompute r and X'r."""
        self._is_homotopy_solution = False
        self._coef[self._support] = 0
        self._coef[working_set.indices] = coefs
        self._support = working_set.indices[coefs != 0]
        self._residual = self._y.copy()
        self._cache.subtract_fit(working_set, coefs, self._residual)
        self._update_correlations(use_float64)

    def _update_correlations(self, use_float64: bool) -> None:
        if use_float64:
            self._correlations = self._cache.compute_correlations(self._residual)
        else:
            self._correlations = self._cache.estimate_correlations(self._residual)
        self._has_float64_correlations = use_float64
