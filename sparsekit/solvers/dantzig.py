"""The Dantzig selector, as a growing sequence of small linear programs."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sparsekit._utils import checks
from sparsekit._utils.types import Array, MatrixLike
from sparsekit.solvers.inputs import as_real_matrix

MIN_ADDED_COLUMNS = 16
TOLERANCE = 1e-9


def dantzig(
    X: MatrixLike, y: ArrayLike, max_correlation: float, *, column_norms: ArrayLike | None = None
) -> Array:
    """Minimise ‖β‖₁ subject to ‖X'(y − Xβ)‖∞ ≤ max_correlation (Candès and Tao, 2007).

    X is taken as given, and the arguments are otherwise those of `homotopy`. SciPy's HiGHS solves
    the problem on a working set of columns, which grows until no other column violates the
    constraint or could lower the objective. Returns the p coefficients.

    >>> dantzig([[1, 0], [0, 1]], [3, -1], 2)
    array([1., 0.])
    """
    max_correlation = checks.check_nonnegative(max_correlation, "max_correlation")
    matrix = as_real_matrix(X, column_norms).prepare_for_reuse()
    y = checks.check_real_signal(y, X, matrix.n)
    coef = np.zeros(matrix.p)
    correlations = matrix.compute_correlations(y[None])[0]
    if (abs(correlations) * matrix.norms).max() <= max_correlation:
        return coef

    # HiGHS has absolute tolerances, so it gets unit columns and correlations of at most 1.
    scale = abs(correlations).max()
    correlations = correlations / scale
    bounds = matrix.inverse_norms * (max_correlation / scale)
    costs = matrix.inverse_norms * np.median(matrix.norms[matrix.norms > 0])
    working_set = np.empty(0, int)
    gram_rows = np.empty((0, matrix.p))
    values = np.empty(0)
    multipliers = np.empty(0)
    while True:
        primal_violations = abs(correlations - values @ gram_rows) - bounds
        violations = np.maximum(primal_violations, abs(multipliers @ gram_rows) - costs)
        violations[working_set] = 0
        candidate_count = max(MIN_ADDED_COLUMNS, len(working_set) // 2)
        candidates = np.argsort(-violations, kind="stable")[:candidate_count]
        new_columns = candidates[violations[candidates] > TOLERANCE]
        if new_columns.size == 0:
            coef[working_set] = values * matrix.inverse_norms[working_set] * scale
            return coef
        working_set = np.append(working_set, new_columns)
        gram_rows = np.vstack((gram_rows, matrix.compute_gram_rows(new_columns)))
        values, multipliers = _solve_linear_program(
            gram=gram_rows[:, working_set],
            correlations=correlations[working_set],
            bounds=bounds[working_set],
            costs=costs[working_set],
        )


def _solve_linear_program(
    gram: Array, correlations: Array, bounds: Array, costs: Array
) -> tuple[Array, Array]:
    """Return u − v and the multipliers for G·(u − v) + c = correlations, u, v ≥ 0, |c| ≤ bounds."""
    size = len(gram)
    result = scipy.optimize.linprog(
        np.concatenate((costs, costs, np.zeros(size))),
        A_eq=np.hstack((gram, -gram, np.eye(size))),
        b_eq=correlations,
        bounds=[(0, None)] * (2 * size) + list(zip(-bounds, bounds, strict=True)),
        method="highs-ds",
        options={
            "presolve": False,
            "primal_feasibility_tolerance": TOLERANCE,
            "dual_feasibility_tolerance": TOLERANCE,
        },
    )
    if not result.success:
        raise ValueError(f"X is too ill-conditioned at this max_correlation: {result.message}")
    return result.x[:size] - result.x[size : 2 * size], result.eqlin.marginals
