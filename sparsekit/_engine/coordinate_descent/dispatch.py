"""Choosing between coordinate descent and the homotopy for the lasso at one point."""

from contextlib import suppress

import numpy as np

from sparsekit._engine import log_route
from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.coordinate_descent.driver import CoordinateDescent
from sparsekit._engine.coordinate_descent.residual_search import Solution, search_residual_norm
from sparsekit._engine.matrices import Matrix, normalize_rows
from sparsekit._engine.matrices.dense import Dense
from sparsekit._engine.path.dispatch import should_share_gram, solve_paths
from sparsekit._engine.path.driver import SupportLimitError, follow_paths, scale_signals
from sparsekit._engine.path.state import PathOptions
from sparsekit._engine.path.working_set import MIN_LAMBDA_RATIO
from sparsekit._engine.threads import parallel_map_with_serial_blas
from sparsekit._utils.types import Array

MIN_RANK = 256  # with fewer rows or columns, the support is small enough for the homotopy
MAX_PROBE_SUPPORT_SIZE = 16  # of the path that is tried first at a small λ

# Paths that share a Gram matrix are faster unless a batch exceeds all of these.
MIN_BATCH_RANK = 512
MIN_BATCH_SUPPORT_SIZE = 300
MIN_SQUARED_SUPPORT_PER_ROW = 50  # k²/n
SAMPLE_TOLERANCE = 1e-3  # enough to estimate a support's size

# A residual norm takes about ten solutions, so a path is faster unless it exceeds both of these.
MIN_SEARCH_RANK = 512
MIN_SEARCH_SUPPORT_SIZE = 50  # estimated as if the columns were orthogonal


def solve_lasso(matrix: Matrix, Y: Array, lambdas: Array, positive: bool) -> Coefficients:
    """Solve the lasso for each row of Y at the same entry of `lambdas`."""

    def run_homotopy(signals: slice) -> Coefficients:
        return solve_paths(
            matrix, Y[signals], lambdas[signals], PathOptions(positive=positive)
        ).coefs

    def solve_signal(signal_index: int) -> Coefficients:
        lam = lambdas[signal_index]
        coefs = _try_lambda(matrix, Y[signal_index], lam, positive) if lam > 0 else None
        return coefs or run_homotopy(slice(signal_index, signal_index + 1))

    if not _should_use_descent(matrix, Y, lambdas, positive):
        return run_homotopy(slice(None))
    thread_count = None if matrix.is_explicit else 1
    results = parallel_map_with_serial_blas(solve_signal, range(len(Y)), thread_count)
    return Coefficients.concatenate(results)


def _try_lambda(matrix: Matrix, y: Array, lam: float, positive: bool) -> Coefficients | None:
    """Return the solution at `lam`, or None if it needs a whole path."""
    solver = CoordinateDescent(matrix, y, positive)
    if lam <= MIN_LAMBDA_RATIO * solver.lambda_max:
        if not solver.enable_small_lambda(lam):
            return None
        # Without noise the support can stay small, and descent would still visit every column.
        if isinstance(matrix, Dense):
            signals = scale_signals(matrix, y[None], np.array([lam]))
            options = PathOptions(positive=positive)
            with suppress(SupportLimitError):
                return follow_paths(
                    matrix, signals, options, max_active=MAX_PROBE_SUPPORT_SIZE
                ).coefs
    if not solver.minimize_exactly(lam):
        return None
    log_route("coordinate descent")
    return solver.get_coefficients()


def should_search_residual_norms(matrix: Matrix, signal_count: int) -> bool:
    is_large = min(matrix.n, matrix.p) >= MIN_SEARCH_RANK
    return is_large and not should_share_gram(matrix, signal_count)


def try_residual_norm(matrix: Matrix, y: Array, target: float, positive: bool) -> Solution | None:
    """Use coordinate descent if the support seems large. None leaves y to the homotopy."""
    unit_y, y_norms = normalize_rows(y[None], float, "y")
    if not 0 < target < y_norms[0]:
        return None
    correlations = matrix.compute_correlations(unit_y)[0].clip(0 if positive else None)
    squares = np.partition(correlations**2, -MIN_SEARCH_SUPPORT_SIZE)
    if squares[-MIN_SEARCH_SUPPORT_SIZE:].sum() + (target / y_norms[0]) ** 2 >= 1:
        return None
    solution = search_residual_norm(matrix, y, target, positive)
    if solution:
        log_route("coordinate descent")
    return solution


def _should_use_descent(matrix: Matrix, Y: Array, lambdas: Array, positive: bool) -> bool:
    max_rank = min(matrix.n, matrix.p)
    if not should_share_gram(matrix, len(Y)):
        return max_rank >= MIN_RANK
    min_support_size = max(MIN_BATCH_SUPPORT_SIZE, (MIN_SQUARED_SUPPORT_PER_ROW * matrix.n) ** 0.5)
    if max_rank < max(MIN_BATCH_RANK, min_support_size):
        return False
    _, y_norms = normalize_rows(Y, float, "y")
    median_index = np.argsort(lambdas / np.where(y_norms, y_norms, 1))[len(Y) // 2]
    sample = CoordinateDescent(matrix, Y[median_index], positive, use_homotopy=False)
    return (
        sample.minimize(lambdas[median_index], SAMPLE_TOLERANCE)
        and len(sample.get_coefficients().indices) >= min_support_size
    )
