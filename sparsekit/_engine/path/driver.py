"""Running the path kernel on some signals: allocating its arrays, and handling its requests."""

import math

import numpy as np

from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.gram_cache import GramCache
from sparsekit._engine.matrices import Matrix, normalize_rows
from sparsekit._engine.memory import grow_array
from sparsekit._engine.path.kernel import RIDGES, advance_paths
from sparsekit._engine.path.row_cache import RowCache
from sparsekit._engine.path.state import (
    COLUMN_ROW_COUNT,
    CORRELATION,
    INVERSE_NORM,
    SLOPE,
    STATE_DTYPE,
    VECTOR_ROW_COUNT,
    WEIGHT,
    PathOptions,
    PathResult,
    ScaledSignals,
    Workspace,
)
from sparsekit._engine.status import FINISHED, ILL_CONDITIONED, NEEDS_CAPACITY, NEEDS_ROW
from sparsekit._engine.threads import raise_if_cancelled
from sparsekit._utils.errors import make_out_of_range_error
from sparsekit._utils.types import Array

# Active columns. A power of two would cause cache-set conflicts between the factor's rows.
INITIAL_CAPACITY = 72
FULL_PATH_CAPACITY = 1032
MIN_WEIGHT = 0.25  # for a zero column; any other has at least 0.5
MAX_INITIAL_ENTRIES = 2**20
MAX_SCALE = 1e300  # of λ and of the coefficients, and the reciprocal of the minimum
PREFETCH_LOOKAHEAD = 0.1  # rows are ranked by their correlations after λ decreases by this fraction


class SupportLimitError(Exception):
    """A path needs more active columns than its caller allows."""


def scale_signals(matrix: Matrix, Y: Array, targets: Array) -> ScaledSignals:
    """Scale each row of Y and the longest column to a norm near 1, so that nothing overflows."""
    Y, y_scales = normalize_rows(Y, float, "y", power_of_two=True)
    y_scales[y_scales == 0] = 1
    _, exponent = math.frexp(matrix.norms[matrix.norms.argmax()])  # faster than max() if p is small
    x_scale = 2.0 ** (exponent - 1)
    for y_scale in set(y_scales.tolist()):  # powers of two, so there are few
        for scale in (y_scale * x_scale, y_scale / x_scale):
            if not 1 / MAX_SCALE < scale < MAX_SCALE:
                raise make_out_of_range_error()
    return ScaledSignals(
        matrix.compute_correlations(Y), np.vecdot(Y, Y), y_scales, targets, x_scale, matrix.n
    )


def compute_weights(matrix: Matrix, signals: ScaledSignals) -> Array:
    """Compute the bound on each unit column's correlation at λ = 1."""
    return np.maximum(matrix.inverse_norms * signals.x_scale, MIN_WEIGHT)


def follow_paths(
    matrix: Matrix,
    signals: ScaledSignals,
    options: PathOptions,
    full_gram: GramCache | None = None,
    max_active: int | None = None,
) -> PathResult:
    """Follow each signal's path on all columns, down to its target.

    Raises SupportLimitError on reaching `max_active` columns.
    """
    is_full_path = not np.count_nonzero(signals.targets)
    row_cache = RowCache(matrix, is_full_path, full_gram)
    capacity = min(matrix.n + 1, matrix.p, FULL_PATH_CAPACITY if is_full_path else INITIAL_CAPACITY)
    capacity = min(capacity, max_active or capacity)
    columns = np.zeros((COLUMN_ROW_COUNT, matrix.p))
    columns[WEIGHT] = compute_weights(matrix, signals)
    columns[INVERSE_NORM] = matrix.inverse_norms
    workspace = Workspace(
        columns=columns,
        factor=np.empty((capacity, capacity)),
        vectors=np.empty((VECTOR_ROW_COUNT, capacity)),
        active_set=np.empty(capacity, np.int64),
        source=row_cache.source,
    )
    result = _allocate_result(matrix.p, len(signals.targets), capacity, options)
    states = np.zeros(1, STATE_DTYPE)
    state = states[0]

    while (status := advance_paths(states, signals, workspace, result, options)) != FINISHED:
        raise_if_cancelled()
        if status == ILL_CONDITIONED:
            raise ValueError(
                f"X's columns are too nearly dependent: the path fails even with a ridge of "
                f"{RIDGES[-1]:.0e}; give a larger lam or min_lambda"
            )
        if status == NEEDS_ROW:
            predicted = columns[CORRELATION] - PREFETCH_LOOKAHEAD * state["lam"] * columns[SLOPE]
            priority = (predicted if options.positive else abs(predicted)) / columns[WEIGHT]
            active_set = workspace.active_set[: state["k"]]
            row_cache.fetch_row(state["missing_column"], priority, active_set)
            workspace = workspace._replace(source=row_cache.source)
        elif status == NEEDS_CAPACITY and state["k"] == len(workspace.active_set) < matrix.p:
            if max_active and state["k"] >= max_active:
                raise SupportLimitError
            workspace = _grow_workspace(workspace, capacity=min(2 * state["k"].item(), matrix.p))
        elif status == NEEDS_CAPACITY:
            result = _grow_result(result, state["knot_count"].item())
    return _trim_result(result, state["knot_count"])


def _grow_workspace(workspace: Workspace, capacity: int) -> Workspace:
    return workspace._replace(
        factor=grow_array(workspace.factor, (capacity, capacity)),
        vectors=grow_array(workspace.vectors, (VECTOR_ROW_COUNT, capacity)),
        active_set=grow_array(workspace.active_set, (capacity,)),
    )


def _allocate_result(p: int, signal_count: int, capacity: int, options: PathOptions) -> PathResult:
    knot_count = signal_count * (2 * capacity + 2 if options.record_all_knots else 1)
    entry_count = min(knot_count * capacity, MAX_INITIAL_ENTRIES) + 1
    coefs = Coefficients.allocate_empty(p, knot_count, entry_count)
    return PathResult(coefs, np.empty(knot_count), np.zeros(signal_count + 1, np.int64))


def _grow_result(result: PathResult, knot_count: int) -> PathResult:
    """Double the arrays of knots if they are full, and otherwise those of entries."""
    coefs = result.coefs
    if knot_count == len(result.lambdas):
        return result._replace(
            coefs=coefs._replace(offsets=grow_array(coefs.offsets, (2 * knot_count + 1,))),
            lambdas=grow_array(result.lambdas, (2 * knot_count,)),
        )
    shape = (2 * len(coefs.values),)
    indices = grow_array(coefs.indices, shape)
    values = grow_array(coefs.values, shape)
    return result._replace(coefs=coefs._replace(indices=indices, values=values))


def _trim_result(result: PathResult, knot_count: int) -> PathResult:
    p, offsets, indices, values = result.coefs
    entry_count = offsets[knot_count]
    coefs = Coefficients(p, offsets[: knot_count + 1], indices[:entry_count], values[:entry_count])
    return PathResult(coefs, result.lambdas[:knot_count], result.signal_offsets)
