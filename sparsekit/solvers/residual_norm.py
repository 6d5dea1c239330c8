"""Finding the λ at which the lasso's residual has a given norm."""

from typing import NamedTuple

import numpy as np

from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.coordinate_descent.dispatch import (
    should_search_residual_norms,
    try_residual_norm,
)
from sparsekit._engine.matrices import Matrix
from sparsekit._engine.memory import CHUNK_BYTES, split_into_blocks
from sparsekit._engine.path.dispatch import solve_paths
from sparsekit._engine.path.state import PathOptions, PathResult
from sparsekit._utils.types import Array
from sparsekit.solvers.optimality import compute_residuals, compute_row_norms

# The kernel updates ‖r‖² by subtraction, which cannot resolve a norm below this fraction of ‖β‖₁.
MIN_RESIDUAL_RATIO = 1e-4
MAX_NORM_RATIO = 1e100  # between columns; above it, that update's squares of λ underflow
RESIDUAL_TOLERANCE = 1e-12  # relative to ‖y‖, by which a target may be below the least residual
# The solution's λ is at most the target times the largest column norm. As fractions of that bound:
INITIAL_LAMBDA_RATIO = 1 / 2
SHORT_PATH_LAMBDA_RATIO = 1 / 64  # where following a path too far costs less than restarting it
MIN_LAMBDA_RATIO = 2.0**-11  # below it, the path is followed to λ = 0
MAX_SHORT_PATH_RANK = 512


class _PartialSolution(NamedTuple):
    signal_indices: Array
    coefs: Coefficients
    lambdas: Array


def find_crossing_fraction(below: Array, above: Array, target: Array | float) -> Array:
    """Solve ‖below + t·(above − below)‖ = target for t, for each row, without cancellation."""
    step = above - below
    slack = np.maximum(target**2 - np.vecdot(below, below), 0)
    linear_term = np.vecdot(below, step)
    denominator = linear_term + np.sqrt(linear_term**2 + np.vecdot(step, step) * slack)
    return np.clip(slack / np.where(denominator > 0, denominator, np.inf), 0, 1)


def solve_at_residual_norms(
    matrix: Matrix, Y: Array, targets: Array, positive: bool
) -> tuple[Coefficients, Array]:
    """Return the coefficients and the λ at which each row of Y has its target residual norm."""
    parts = []
    is_resolvable = targets >= MIN_RESIDUAL_RATIO * compute_row_norms(Y)
    is_solved = np.zeros(len(Y), bool)
    if should_search_residual_norms(matrix, len(Y)):
        for i in np.flatnonzero(is_resolvable):
            if solution := try_residual_norm(matrix, Y[i], targets[i], positive):
                is_solved[i] = True
                lambdas = np.array([solution.lam])
                parts.append(_PartialSolution(np.array([i]), solution.coefs, lambdas))

    signals = np.flatnonzero(is_resolvable & ~is_solved)
    if signals.size and _compute_norm_ratio(matrix) < MAX_NORM_RATIO:
        options = PathOptions(positive=positive, stop_at_residual=True)
        subset = slice(None) if len(signals) == len(Y) else signals
        coefs, lambdas, _ = solve_paths(matrix, Y[subset], targets[subset], options)
        unit_magnitudes = abs(coefs.values) * matrix.norms[coefs.indices]
        l1_norms = np.bincount(coefs.vector_indices, unit_magnitudes, len(signals))
        is_solved[signals] = (targets[signals] >= MIN_RESIDUAL_RATIO * l1_norms) & (lambdas > 0)
        if is_solved.all() and not parts:
            return coefs, lambdas
        rows = np.flatnonzero(is_solved[signals])
        parts.append(_PartialSolution(signals[rows], coefs.take_vectors(rows), lambdas[rows]))

    pending = np.flatnonzero(~is_solved)
    path_bytes = 16 * min(matrix.n, matrix.p) ** 2 + 32 * (matrix.n + matrix.p)
    for block in split_into_blocks(len(pending), path_bytes, CHUNK_BYTES):
        parts += _solve_from_residuals(matrix, Y, targets, pending[block], positive)
    order = np.argsort(np.concatenate([part.signal_indices for part in parts]))
    coefs = Coefficients.concatenate([part.coefs for part in parts]).take_vectors(order)
    return coefs, np.concatenate([part.lambdas for part in parts])[order]


def _compute_norm_ratio(matrix: Matrix) -> float:
    """Return the largest column norm over the least nonzero one."""
    return float(matrix.norms.max()) * float(matrix.inverse_norms.max())


def _solve_from_residuals(
    matrix: Matrix, Y: Array, targets: Array, pending: Array, positive: bool
) -> list[_PartialSolution]:
    """Solve the signals `pending` from their paths' explicitly computed residuals.

    The paths are extended in stages, because the part beyond a target can be very long.
    """
    max_lambdas = targets * matrix.norms.max()
    is_short = min(matrix.n, matrix.p) <= MAX_SHORT_PATH_RANK
    ratios = np.full(len(pending), SHORT_PATH_LAMBDA_RATIO if is_short else INITIAL_LAMBDA_RATIO)
    options = PathOptions(positive=positive, record_all_knots=True)
    parts = []
    while pending.size:
        signals = Y[pending].astype(float)
        end_lambdas = np.where(ratios < MIN_LAMBDA_RATIO, 0, ratios * max_lambdas[pending])
        paths = solve_paths(matrix, signals, end_lambdas, options)
        final_coefs = paths.coefs.take_vectors(paths.signal_offsets[1:] - 1).to_dense()
        final_norms = compute_row_norms(compute_residuals(matrix, signals, final_coefs))
        excess = final_norms - targets[pending]
        is_infeasible = (end_lambdas == 0) & (
            excess > RESIDUAL_TOLERANCE * compute_row_norms(signals)
        )
        if is_infeasible.any():
            row = is_infeasible.argmax()
            raise ValueError(
                f"no β fits signal {pending[row]} to residual_norm={targets[pending[row]]:.6g}; "
                f"the least residual norm is {final_norms[row]:.6g}"
            )
        is_done = (excess <= 0) | (end_lambdas == 0)
        if is_done.any():
            above = paths.signal_offsets[:-1]
            below = paths.signal_offsets[1:] - 1
            brackets = np.array([np.where(excess >= 0, below, above), below])[:, is_done]
            solved = pending[is_done]
            solution = _bisect_paths(matrix, signals[is_done], targets[solved], paths, brackets)
            parts.append(_PartialSolution(solved, *solution))
        pending = pending[~is_done]
        # ‖r‖/λ increases as λ decreases, so λ must decrease at least in proportion to ‖r‖.
        ratios = ratios[~is_done] * targets[pending] / final_norms[~is_done] / 2
    return parts


def _bisect_paths(
    matrix: Matrix, Y: Array, targets: Array, paths: PathResult, brackets: Array
) -> tuple[Coefficients, Array]:
    """Interpolate each path at its target, which lies between the two knots in `brackets`."""

    def compute_relative_residuals(knots: Array) -> Array:
        return compute_residuals(matrix, Y, paths.coefs.take_vectors(knots).to_dense()) / y_norms

    y_norms = compute_row_norms(Y)[:, None]
    y_norms += y_norms == 0
    targets = targets / y_norms[:, 0]
    above, below = brackets
    while (below - above > 1).any():
        middle = (above + below + 1) // 2
        is_below = compute_row_norms(compute_relative_residuals(middle)) <= targets
        above = np.where(is_below | (middle == below), above, middle)
        below = np.where(is_below, middle, below)
    fractions = find_crossing_fraction(
        compute_relative_residuals(below), compute_relative_residuals(above), targets
    )
    coefs = paths.coefs.take_vectors(below).to_sparse() * (1 - fractions)
    coefs = (coefs + paths.coefs.take_vectors(above).to_sparse() * fractions).tocsc()
    lambdas = paths.lambdas[below] + fractions * (paths.lambdas[above] - paths.lambdas[below])
    return Coefficients(matrix.p, coefs.indptr, coefs.indices, coefs.data), lambdas
