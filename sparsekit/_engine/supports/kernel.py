"""A depth-first search of the sets T of m columns, for those whose residual passes two tests:

    RSS(T) ≤ max_rss,    and    RSS(T) ≤ ratio·RSS(T ∪ {j}) + offset  for every other column j.

A step. With the columns S projected out, let c_i be column i's inner product with y and d_i its
squared norm. Adding column j is one row of a Cholesky factor L of the Gram matrix G:

    l_i = (G_ji − Σ_s L_sj·L_si)/√d_j,   c_i −= l_i·c_j/√d_j,   d_i −= l_i²,   RSS −= c_j²/d_j.

Pruning. Let r more columns A have to lower RSS by `excess`, and let μ_i be column i's largest
cosine. By Gershgorin and Cauchy–Schwarz their projected Gram matrix is at least the diagonal one
with entries w_i = r·d_i − (r − 1)(1 + μ_i). If those are positive, A gains at most Σ c_i²/w_i.
So A must contain a column with r·c_i² ≥ excess·w_i. For r = 1 that is the first test itself.

Rounding. G's diagonal is lowered by δ, more than any rounding error. So the search's RSS is never
too high, and is too low by at most 2δ(1 + ‖β‖²) < 16δ/det, where det is the product of the pivots
d_j. After a pivot that is not positive, nothing is pruned. A set that is not pruned is checked on
the columns themselves, by modified Gram–Schmidt, and is accepted if it passes within rounding.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._engine.jit import EPS, WORK_PER_CALL, kernel, subroutine
from sparsekit._utils.types import Array

DEPENDENCE_TOLERANCE = 1e-13  # a unit column within this distance of a span lies in it
LOOP_OVERHEAD = 24  # the work of starting a loop, in multiply-adds

# Indices into `CheckState.counters`.
DEPTH = 0
WORK = 1
LAST_VIOLATOR = 2  # the column that rejected the previous set
STORED_COUNT = 3  # used rows of `SearchState.stored_supports`
GROUP_MASK = 4  # one bit for each group, or −1 if groups are not tracked
COMPLETE_ROW_COUNT = 5  # rows of `SearchState.factor` that cover every column
COUNTER_COUNT = 6

# The status of a set. A status t ≥ 0 rejects every set that starts with support[:t + 1].
ACCEPTED = -1
REJECTED = -2


class CheckState(NamedTuple):
    """The tests' limits, and a Gram–Schmidt factorisation. Row t is for T's first t columns."""

    columns: Array  # unit columns, one a row
    max_rss: float
    ratio: float
    offset: float
    pruning_rss: float  # max_rss plus the rounding tolerance
    counters: Array
    basis_indices: Array  # the column that each row of `basis` came from
    basis: Array
    residuals: Array
    residual_norms: Array
    residual_errors: Array  # bounds on the rounding error of `residual_norms`
    pivots: Array


class SearchState(NamedTuple):
    """The state of the search, so that it can return to Python and resume."""

    gram: Array  # or an empty array, if its entries are computed on demand
    max_cosines: Array  # μ_i
    group_bits: Array  # each column's group as one bit, or 0
    # Accepted supports are stored as one linked list for each last column.
    list_heads: Array
    next_rows: Array
    stored_supports: Array  # a support without its last column, terminated by −1
    support: Array
    last_candidates: Array  # the last column that is not pruned, at each depth
    factor: Array
    correlations: Array  # c_i
    squared_norms: Array  # d_i
    rss: Array
    determinants: Array


@subroutine
def _compute_dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@subroutine
def _copy_vector(out: Array, vector: Array) -> None:
    for i in range(out.size):
        out[i] = vector[i]


@subroutine
def _add_scaled(out: Array, weight: float, vector: Array) -> None:
    for i in range(out.size):
        out[i] += weight * vector[i]


@subroutine
def _append_column(check: CheckState, depth: int, j: int) -> bool:
    """Orthogonalise column j against basis[:depth]. Returns False if it is dependent on them."""
    vector = check.basis[depth]
    residual = check.residuals[depth + 1]
    check.basis_indices[depth] = -1
    check.basis_indices[depth + 1] = -1
    check.counters[WORK] += (depth + 3) * (2 * LOOP_OVERHEAD + vector.size // 2)
    _copy_vector(vector, check.columns[j])
    for level in range(depth):
        weight = -_compute_dot(check.basis[level], vector) / check.pivots[level] ** 2
        _add_scaled(vector, weight, check.basis[level])
    pivot = np.sqrt(_compute_dot(vector, vector))
    if pivot < DEPENDENCE_TOLERANCE:
        return False
    coef = _compute_dot(vector, check.residuals[depth]) / pivot**2
    _copy_vector(residual, check.residuals[depth])
    _add_scaled(residual, -coef, vector)
    check.basis_indices[depth] = j
    check.pivots[depth] = pivot
    check.residual_norms[depth + 1] = np.sqrt(_compute_dot(residual, residual))
    check.residual_errors[depth + 1] = check.residual_errors[depth] + 16 * EPS * abs(coef)
    return True


@subroutine
def _check_support(check: CheckState, support: Array) -> int:
    m = support.size
    for depth in range(m):
        j = support[depth]
        if check.basis_indices[depth] != j and not _append_column(check, depth, j):
            return depth
    rss = max(check.residual_norms[m] - check.residual_errors[m], 0.0) ** 2
    if rss > check.max_rss:
        return REJECTED
    for index in range(-1, len(check.columns)):
        j = index if index >= 0 else check.counters[LAST_VIOLATOR]  # test the last violator first
        if _append_column(check, m, j):
            extended_rss = (check.residual_norms[m + 1] + check.residual_errors[m + 1]) ** 2
            if rss > check.ratio * extended_rss + check.offset:
                check.counters[LAST_VIOLATOR] = j
                return REJECTED
    return ACCEPTED


@kernel
def check_support(check: CheckState, support: Array) -> int:
    """ACCEPTED, REJECTED, or the first t such that support[:t + 1] is dependent."""
    return _check_support(check, support)


@subroutine
def _eliminate_column(
    check: CheckState, search: SearchState, depth: int, start: int, stop: int
) -> int:
    """Project support[depth] out of columns[start:stop]. Returns the last that is not pruned."""
    j = search.support[depth]
    pivot = search.squared_norms[depth, j]
    if search.determinants[depth] <= 0 or pivot <= 0:
        search.rss[depth + 1] = 0.0
        search.determinants[depth + 1] = 0.0
        return stop
    row = search.factor[depth, start:stop]
    scale = 1 / np.sqrt(pivot)
    weight = search.correlations[depth, j] * scale
    search.rss[depth + 1] = search.rss[depth] - weight**2
    search.determinants[depth + 1] = search.determinants[depth] * pivot
    check.counters[WORK] += (depth + 3) * (LOOP_OVERHEAD + row.size) // 2
    if search.gram.size:
        _copy_vector(row, search.gram[j, start:stop])
    else:
        check.counters[WORK] += row.size * (LOOP_OVERHEAD + check.columns.shape[1]) // 2
        for i in range(row.size):
            row[i] = _compute_dot(check.columns[j], check.columns[start + i])
    for level in range(depth):
        _add_scaled(row, -search.factor[level, j], search.factor[level, start:stop])

    correlations = search.correlations[depth, start:stop]
    squared_norms = search.squared_norms[depth, start:stop]
    next_correlations = search.correlations[depth + 1, start:stop]
    next_squared_norms = search.squared_norms[depth + 1, start:stop]
    mu = search.max_cosines[start:stop]
    r = search.support.size - depth - 1
    excess = max(search.rss[depth + 1] - check.pruning_rss, 0.0)
    last_candidate = -1
    for i in range(row.size):
        row[i] = entry = row[i] * scale
        next_correlations[i] = c_i = correlations[i] - weight * entry
        next_squared_norms[i] = d_i = squared_norms[i] - entry * entry
        is_candidate = r * c_i * c_i >= excess * (r * d_i - (r - 1) * (1 + mu[i]))
        last_candidate = max(last_candidate, i if is_candidate else -1)
    return start + last_candidate


@subroutine
def _find_stored_subset(check: CheckState, search: SearchState) -> int:
    """The first t such that support[:t + 1] contains a stored support, or else ACCEPTED."""
    for depth in range(search.support.size):
        row = search.list_heads[search.support[depth]]
        while row >= 0:
            check.counters[WORK] += LOOP_OVERHEAD
            match_count = 0
            for level in range(depth):
                match_count += search.stored_supports[row, match_count] == search.support[level]
            if search.stored_supports[row, match_count] < 0:
                return depth
            row = search.next_rows[row]
    return ACCEPTED


@subroutine
def _screen_support(check: CheckState, search: SearchState, depth: int) -> int:
    """The status of a set within `max_rss`, from G alone. ACCEPTED needs `_check_support` next."""
    missed_groups = check.counters[GROUP_MASK]
    for level in range(depth + 1):
        missed_groups &= ~search.group_bits[search.support[level]]
        if not missed_groups:  # a set that intersects every group changes no claim
            return level
    j = search.support[depth]
    gram_error = 16 * (1 - search.squared_norms[0, 0])  # 16δ
    rss_tolerance = 3 * check.residual_errors[0]
    determinant = search.determinants[depth] * search.squared_norms[depth, j]
    if determinant <= gram_error or not search.gram.size:
        return _find_stored_subset(check, search)
    # The search itself has updated only the columns after support[level].
    for level in range(check.counters[COMPLETE_ROW_COUNT], depth):
        _eliminate_column(check, search, level, 0, search.support[level] + 1)
    check.counters[COMPLETE_ROW_COUNT] = depth
    inverse_pivot = 1 / search.squared_norms[depth, j]
    c_j = search.correlations[depth, j]
    rss = search.rss[depth] - c_j**2 * inverse_pivot
    for index in range(-1, len(check.columns)):
        check.counters[WORK] += LOOP_OVERHEAD + depth
        i = index if index >= 0 else check.counters[LAST_VIOLATOR]
        g_ji = search.gram[j, i]
        for level in range(depth):
            g_ji -= search.factor[level, j] * search.factor[level, i]
        c_i = search.correlations[depth, i] - g_ji * c_j * inverse_pivot
        d_i = search.squared_norms[depth, i] - g_ji * g_ji * inverse_pivot
        extended_rss = (
            max(rss - c_i * c_i / d_i, 0.0) + gram_error / (determinant * d_i) + rss_tolerance
        )
        if d_i > 0 and rss - rss_tolerance > check.ratio * extended_rss + check.offset:
            check.counters[LAST_VIOLATOR] = i
            return REJECTED
    return _find_stored_subset(check, search)


@kernel
def find_next_support(
    check: CheckState, search: SearchState, forced_count: int, budget: float
) -> bool:
    """Resume the search of the sets that start with the first `forced_count` columns.

    Returns True if `search.support` is accepted. False means that the search has finished, if
    counters[DEPTH] < 0, or else that it has paused.
    """
    m = search.support.size
    p = len(check.columns)
    counters = check.counters
    depth = counters[DEPTH]
    status = REJECTED
    work_limit = min(budget, counters[WORK] + WORK_PER_CALL)
    while depth >= 0 and counters[WORK] < work_limit and status != ACCEPTED:
        counters[WORK] += LOOP_OVERHEAD // 4
        search.support[depth] = j = search.support[depth] + 1
        if j > min(search.last_candidates[depth], depth if depth < forced_count else p - m + depth):
            depth -= 1
        elif depth < m - 1:
            search.last_candidates[depth + 1] = _eliminate_column(check, search, depth, j + 1, p)
            search.support[depth + 1] = j
            counters[COMPLETE_ROW_COUNT] = min(counters[COMPLETE_ROW_COUNT], depth)
            depth += 1
        else:
            excess = search.rss[depth] - check.pruning_rss
            c_j = search.correlations[depth, j]
            if excess <= 0 or c_j**2 >= excess * search.squared_norms[depth, j]:
                status = _screen_support(check, search, depth)
                if status == ACCEPTED:
                    status = _check_support(check, search.support)
                if status >= 0:
                    depth = status
    counters[DEPTH] = depth
    return status == ACCEPTED
