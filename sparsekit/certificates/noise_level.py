"""Estimating the noise level from the data."""

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sparsekit._engine.matrices import Matrix
from sparsekit._utils import checks
from sparsekit._utils.types import Array, MatrixLike
from sparsekit.solvers.centering import center_problem, densify_matrix, standardize_columns
from sparsekit.solvers.homotopy import homotopy
from sparsekit.solvers.inputs import as_matrix, as_real_matrix
from sparsekit.solvers.noise import GaussianNoise
from sparsekit.theory.bounds import gaussian_linf_radius

MAX_DENSE_ENTRIES = 2**25  # of a matrix that is made dense, or fitted on all its columns
SUFFICIENT_RESIDUAL_DOF = 30
MIN_CENTERED_SQUARED_NORM = 1e-4  # an operator's unit column with less counts as constant
PATH_END_RATIOS = (1 / 8, 1 / 128, 1 / 2**16, 0)  # λ/λ_max; the end of the path is seldom needed


def estimate_noise(
    X: MatrixLike, y: ArrayLike, *, eta: float = 1.0, column_norms: ArrayLike | None = None
) -> GaussianNoise:
    """Estimate σ in y = β₀ + Xβ + ε, as σ² = RSS/(n − 1 − m) from a fit of m independent columns.

    The intercept β₀ is always allowed for, so raw and centred data give the same answer. If the
    residual degrees of freedom n − 1 − p are at least 30 or n/3, and n·p ≤ 2²⁵, all the columns are
    fitted. Otherwise they are those of the scaled lasso (Sun and Zhang, 2012), the point on the
    path of the unit columns where λ = √(2 log p)·‖r‖₂/√n. That overestimates σ if β is not sparse.

    Returns:
        A `GaussianNoise` marked `estimated`: a guarantee built on it is approximate.

    >>> round(estimate_noise([[0], [0], [1], [1]], [10, 12, 20, 22]).sigma ** 2, 6)
    2.0
    """
    matrix = as_real_matrix(X, column_norms)
    n = matrix.n
    p = matrix.p
    unit_Y, y_norms = standardize_columns(checks.check_real_signal(y, X, n)[:, None])
    unit_y = unit_Y[:, 0]
    is_small = n * p <= MAX_DENSE_ENTRIES
    if is_small:
        unit_X = as_matrix(standardize_columns(densify_matrix(matrix))[0])
    else:
        unit_X = _standardize_large_matrix(matrix)
    if is_small and n - 1 - p >= min(SUFFICIENT_RESIDUAL_DOF, n / 3):
        support = np.arange(p)
    else:
        support = _find_scaled_lasso_support(unit_X, unit_y)
    columns = unit_X.get_columns(support).T if support.size else np.zeros((n, 1))
    coef, _, rank, _ = np.linalg.lstsq(columns, unit_y)
    if rank >= n - 1:
        raise ValueError(
            f"estimating σ needs a fit of fewer terms than X's {n} rows, but y needs {rank + 1}"
        )
    sigma = y_norms[0] * np.linalg.norm(unit_y - columns @ coef) / math.sqrt(n - 1 - rank)
    return GaussianNoise(float(sigma), eta, estimated=True)


def _standardize_large_matrix(matrix: Matrix) -> Matrix:
    """Centred unit columns, of the same kind as X. An operator's nearly constant ones become 0."""
    n = matrix.n
    if matrix.is_explicit:
        X = matrix.source.astype(float)
        zero_y = np.zeros((n, 1))
        scales = center_problem(X, zero_y, intercept=True).X.inverse_norms
        return center_problem(X @ scipy.sparse.diags_array(scales), zero_y, intercept=True).X

    def subtract_mean(vector: Array) -> Array:
        return vector - vector.mean()

    squared_norms = 1 - matrix.compute_correlations(np.ones((1, n)))[0] ** 2 / n
    squared_norms[squared_norms <= MIN_CENTERED_SQUARED_NORM] = np.inf
    scales = matrix.inverse_norms / np.sqrt(squared_norms)
    linalg = scipy.sparse.linalg
    centering = linalg.LinearOperator((n, n), subtract_mean, subtract_mean, dtype=float)
    scaling = linalg.aslinearoperator(scipy.sparse.diags_array(scales))
    return as_matrix(centering @ linalg.aslinearoperator(matrix.source) @ scaling, scales > 0)


def _find_scaled_lasso_support(X: Matrix, y: Array) -> Array:
    penalty_ratio = gaussian_linf_radius(X.p, 1 / math.sqrt(len(y)), 0.0)
    max_lambda = float(abs(X.compute_correlations(y[None])).max())
    for end_ratio in PATH_END_RATIOS:
        path = homotopy(X, y, min_lambda=end_ratio * max_lambda)
        later_knots = np.flatnonzero(path.lambdas <= penalty_ratio * path.residual_norms)
        if later_knots.size:
            break
    # The solution lies on the segment that ends at the first knot past it.
    knot = later_knots[0]
    return np.flatnonzero(path.coefs[:, max(knot - 1, 0) : knot + 1].any(axis=1))
