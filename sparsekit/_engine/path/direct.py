"""The end of a lasso path without its knots: an active-set method at the target λ.

A path updates all p correlations at every knot. This method does so only once for each group of
entering columns. It accepts a solution only if that is unique and well conditioned, and so equal
to the path's.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._engine.active_set import (
    NEWTON_STEP,
    SHARED_ROW_COUNT,
    SIGN_CONSTRAINT,
    SOLUTION,
    append_column,
    extend_factor,
    take_feasible_step,
)
from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.jit import kernel, subroutine
from sparsekit._engine.matrices import Matrix
from sparsekit._engine.path.driver import compute_weights
from sparsekit._engine.path.state import ScaledSignals
from sparsekit._engine.vectors import bits_to_float, find_max_abs, float_to_bits, subtract_rows
from sparsekit._utils.types import Array

# Relative to λ_max:
TIE_TOLERANCE = 1e-8  # a correlation this close to its bound, or a coefficient this small, is a tie
ACTIVE_TOLERANCE = 1e-11  # of an active column's optimality condition

GROUP_RATIO = 0.3  # of the largest violation, above which columns enter in the same group
MAX_GROUP_COUNT = 64
MAX_AMPLIFICATION = 1e3
MAX_CAPACITY = 520
MAX_FAILURE_RATIO = 1 / 4  # of the signals so far, above which the others are not attempted


class _Workspace(NamedTuple):
    gram: Array
    weights: Array  # column j's correlation is bounded by λ·weights[j]
    correlations: Array
    violations: Array
    factor: Array
    vectors: Array
    active_set: Array


@subroutine
def _fill_violations(workspace: _Workspace, k: int, lam: float, positive: bool) -> None:
    correlations = workspace.correlations
    for j in range(correlations.size):
        score = correlations[j] if positive else abs(correlations[j])
        workspace.violations[j] = max(score - lam * workspace.weights[j], 0.0)
    for s in range(k):
        workspace.violations[workspace.active_set[s]] = 0


@subroutine
def _add_group(
    workspace: _Workspace, initial_correlations: Array, k: int, lam: float, min_violation: float
) -> tuple[int, bool]:
    """Add the columns that still violate by `min_violation` when their turn comes.

    Returns k, and whether a column entered and none was nearly dependent.
    """
    vectors = workspace.vectors
    has_entered = False
    for j in range(workspace.violations.size):
        if workspace.violations[j] < min_violation:
            continue
        correlation = initial_correlations[j]
        gram_row = workspace.gram[j]
        for s in range(k):
            vectors[NEWTON_STEP, s] = gram_row[np.uint64(workspace.active_set[s])]
            correlation -= vectors[NEWTON_STEP, s] * vectors[SOLUTION, s]
        sign = 1.0 if workspace.correlations[j] > 0 else -1.0
        violation = sign * correlation - lam * workspace.weights[j]
        if violation < min_violation:
            continue
        is_full = k == workspace.active_set.size
        if is_full or extend_factor(workspace.factor, vectors, k, 0.0) > MAX_AMPLIFICATION:
            return k, False
        append_column(vectors, workspace.active_set, k, j, sign * violation)
        vectors[SIGN_CONSTRAINT, k] = sign
        k = take_feasible_step(workspace.factor, vectors, workspace.active_set, k + 1, 0.0)
        has_entered = True
    return k, has_entered


@subroutine
def _is_strictly_optimal(workspace: _Workspace, k: int, lam: float, lambda_max: float) -> bool:
    """Return whether each active column is at its bound, with a coefficient that is not a tie."""
    is_optimal = True
    for s in range(k):
        j = workspace.active_set[s]
        weight = workspace.weights[j]
        error = workspace.vectors[SIGN_CONSTRAINT, s] * workspace.correlations[j] - lam * weight
        is_optimal &= abs(error) <= ACTIVE_TOLERANCE * lambda_max * weight
        is_optimal &= abs(workspace.vectors[SOLUTION, s]) > TIE_TOLERANCE * lambda_max * weight
    return is_optimal


@subroutine
def _solve_signal(
    workspace: _Workspace, initial_correlations: Array, lam: float, positive: bool
) -> int:
    """Return the size of the support, or -1 if the signal needs its path."""
    correlations = workspace.correlations
    lambda_bits = 0
    for j in range(correlations.size):
        correlations[j] = initial_correlations[j]
        lambda_bits = max(lambda_bits, float_to_bits(abs(correlations[j]) / workspace.weights[j]))
    lambda_max = bits_to_float(lambda_bits)
    tied_lambda = lam - TIE_TOLERANCE * lambda_max
    k = 0
    for _ in range(MAX_GROUP_COUNT if tied_lambda > 0 else 0):
        _fill_violations(workspace, k, tied_lambda, positive)
        max_violation = find_max_abs(workspace.violations)
        if max_violation == 0:
            return k if _is_strictly_optimal(workspace, k, lam, lambda_max) else -1
        k, is_valid = _add_group(
            workspace, initial_correlations, k, lam, GROUP_RATIO * max_violation
        )
        if not is_valid:
            break
        for j in range(correlations.size):
            correlations[j] = initial_correlations[j]
        subtract_rows(
            correlations, workspace.gram, workspace.active_set, workspace.vectors[SOLUTION], k
        )
    return -1


@kernel
def _solve_signals(
    signals: ScaledSignals,
    workspace: _Workspace,
    inverse_norms: Array,
    positive: bool,
    coefs: Coefficients,
    is_solved: Array,
) -> None:
    failure_count = 0
    for signal_index in range(is_solved.size):
        y_scale = signals.y_scales[signal_index]
        k = -1
        if failure_count <= 1 + MAX_FAILURE_RATIO * signal_index:
            lam = signals.targets[signal_index] / (signals.x_scale * y_scale)
            k = _solve_signal(workspace, signals.correlations[signal_index], lam, positive)
        is_solved[signal_index] = k >= 0
        failure_count += k < 0
        offset = coefs.offsets[signal_index]
        for s in range(k):
            j = workspace.active_set[s]
            coefs.indices[offset + s] = j
            coefs.values[offset + s] = workspace.vectors[SOLUTION, s] * (inverse_norms[j] * y_scale)
        coefs.offsets[signal_index + 1] = offset + max(k, 0)


def solve_directly(
    matrix: Matrix, signals: ScaledSignals, gram: Array, positive: bool
) -> tuple[Coefficients, Array]:
    """Return each signal's coefficients, and a mask of those solved. The others are zero."""
    signal_count = len(signals.targets)
    capacity = min(matrix.n + 1, matrix.p, MAX_CAPACITY)
    workspace = _Workspace(
        gram=gram,
        weights=compute_weights(matrix, signals),
        correlations=np.empty(matrix.p),
        violations=np.empty(matrix.p),
        factor=np.empty((capacity, capacity)),
        vectors=np.empty((SHARED_ROW_COUNT, capacity)),
        active_set=np.empty(capacity, np.int64),
    )
    coefs = Coefficients.allocate_empty(matrix.p, signal_count, entry_count=signal_count * capacity)
    is_solved = np.empty(signal_count, bool)
    _solve_signals(signals, workspace, matrix.inverse_norms, positive, coefs, is_solved)
    entries = slice(coefs.offsets[-1])  # copied, to release the unused capacity
    indices = coefs.indices[entries].copy()
    return coefs._replace(indices=indices, values=coefs.values[entries].copy()), is_solved
