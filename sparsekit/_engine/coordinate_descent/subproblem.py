"""Coordinate descent on one working set, with Anderson extrapolation and a work budget.

It tracks only the change in the residual, in float32, which halves the memory traffic. The caller
restarts it from exact correlations, so its rounding error does not limit the final accuracy.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from sparsekit._engine.coordinate_descent.column_cache import ColumnCache
from sparsekit._engine.coordinate_descent.kernel import WorkingSet, run_epochs, subtract_combination
from sparsekit._engine.jit import EPS
from sparsekit._engine.threads import raise_if_cancelled
from sparsekit._utils.types import Array

MAX_REDUCTION = 1e-5  # of the largest violation, that float32 can reach before a restart
EPOCHS_PER_EXTRAPOLATION = 5
EXTRAPOLATION_RIDGE = 100 * EPS

# In multiply-adds. The budget approximates the cost of the homotopy on the same working set.
CALL_OVERHEAD = 1_000_000  # of one kernel call and one extrapolation
MIN_CALL_COUNT = 4
SEGMENT_COST = 2  # times k² times the working set's size

NULL_SPACE_TOLERANCE = 1e-3  # the probability that a random vector's null component is smaller
MIN_EIGENVALUE = 1e-5  # of the Gram matrix of unit columns that count as independent


class Subproblem:
    """The lasso on `working_set`, from `coefs` and their `correlations`. It updates `coefs`."""

    def __init__(
        self,
        cache: ColumnCache,
        working_set: WorkingSet,
        coefs: Array,
        correlations: Array,
        lam: float,
        positive: bool,
    ) -> None:
        self._cache = cache
        self._working_set = working_set
        self._coefs = coefs
        self._base_correlations = correlations
        self._lam = lam
        self._positive = positive
        self._residual_change = np.zeros(cache.matrix.n, np.float32)

    def solve(self, tolerance: float) -> bool:
        """Iterate until the violation meets `tolerance`. Returns False if over budget."""
        return any(violation <= tolerance for violation in self._generate_violations(tolerance))

    def converges_to_zero(self) -> bool:
        """With λ and the correlations zero, minimize ‖Xβ‖ and return whether β reaches 0."""
        norms = np.sqrt(self._working_set.squared_norms)
        restart_distance = np.linalg.norm(self._coefs * norms)
        self._residual_change = self._compute_residual_change(self._coefs)
        unit_violation = norms.min() / np.sqrt(len(norms))  # of orthogonal columns at distance 1
        first_tolerance = 2 * NULL_SPACE_TOLERANCE * unit_violation
        for violation in chain(*map(self._generate_violations, (first_tolerance, 0.0))):
            distance = np.linalg.norm(self._coefs * norms)
            if distance <= NULL_SPACE_TOLERANCE:
                return True
            if violation <= MIN_EIGENVALUE * distance * unit_violation:
                break
            if distance < np.sqrt(MAX_REDUCTION) * restart_distance:
                restart_distance = distance
                self._residual_change = self._compute_residual_change(self._coefs)
        return False

    def _generate_violations(self, tolerance: float) -> Iterator[float]:
        """Yield each estimate of `run_epochs`, until it meets `tolerance` or the budget ends."""
        cache = self._cache
        size = len(self._coefs)
        iterates = np.empty((EPOCHS_PER_EXTRAPOLATION + 1, size))
        work = 0.0
        while True:
            raise_if_cancelled()
            iterates[0] = self._coefs
            epoch_count, violation = run_epochs(
                columns=cache.columns,
                working_set=self._working_set,
                base_correlations=self._base_correlations,
                iterates=iterates,
                residual_change=self._residual_change,
                lam=self._lam,
                tolerance=tolerance,
                positive=self._positive,
            )
            self._coefs[:] = iterates[epoch_count]
            cache.center(self._residual_change)
            yield violation
            k = int(np.count_nonzero(self._coefs))
            call_cost = (size + EPOCHS_PER_EXTRAPOLATION * k) * cache.update_cost + CALL_OVERHEAD
            work += call_cost
            if (
                violation <= tolerance
                or work > MIN_CALL_COUNT * call_cost + SEGMENT_COST * k**2 * size
            ):
                return
            self._extrapolate_coefs(iterates)

    def _compute_residual_change(self, step: Array) -> Array:
        change = np.zeros_like(self._residual_change)
        subtract_combination(self._cache.columns, self._working_set.slots, step, change)
        return self._cache.center(change)

    def _extrapolate_coefs(self, iterates: Array) -> None:
        """Move to the affine combination of `iterates` with the least update, if it is better."""
        updates = (iterates[1:] - iterates[:-1]) * np.sqrt(self._working_set.squared_norms)
        gram = updates @ updates.T
        gram.flat[:: len(gram) + 1] += EXTRAPOLATION_RIDGE * gram.trace()
        weights = np.linalg.solve(gram, np.ones(len(gram)))
        step = weights / weights.sum() @ (iterates[1:] - self._coefs)
        signs = np.sign(self._coefs)
        if self._lam > 0:  # no coefficient changes sign, so the penalty is linear in the step
            step = np.where(signs * (self._coefs + step) > 0, step, -self._coefs)
        change = self._compute_residual_change(step)
        linear_term = step @ (self._lam * signs - self._base_correlations)
        if linear_term + change @ self._residual_change + change @ change / 2 < 0:
            self._coefs += step
            self._residual_change += change


def are_columns_independent(cache: ColumnCache, working_set: WorkingSet) -> bool:
    """Minimize ‖Xv‖ from a random v, which converges to 0 only if X has no null space."""
    working_set = cache.remove_independent_columns(working_set)
    if working_set.indices.size == 0:
        return True
    norms = np.sqrt(working_set.squared_norms)
    coefs = np.random.default_rng(0).standard_normal(len(norms)) / norms
    subproblem = Subproblem(
        cache, working_set, coefs, np.zeros(len(coefs)), lam=0.0, positive=False
    )
    return subproblem.converges_to_zero()
