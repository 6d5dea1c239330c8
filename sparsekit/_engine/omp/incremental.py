"""Updating a real signal's scores from the last step's, without reading every active Gram row.

A step gives the new column a coefficient, and changes the others by much less. Only the new row is
added to the correlations, and d is the change in the others that is still pending. Let q be the sum
of the squares of a column's entries in those other rows. By Cauchy–Schwarz its correlation errs by
at most ‖d‖√q, which is at most ‖d‖(q/m + m)/2 for any m > 0. Only the columns that could be best
within that bound are corrected. If they are too many, the caller recomputes every score and d is 0.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._engine import simd
from sparsekit._engine.gram_cache import INT16_SCALE
from sparsekit._engine.jit import single_use, subroutine
from sparsekit._engine.omp.search import compute_score, count_candidates
from sparsekit._engine.omp.state import SignalView
from sparsekit._engine.simd import LANES
from sparsekit._utils.types import Array

# Below either size, recomputing every score is as fast.
MIN_COLUMN_COUNT = 1024
MIN_ACTIVE_COUNT = 12

COLUMNS_PER_CANDIDATE = 32  # correcting one score costs as much as recomputing this many
MAX_BOUND_RATIO = 0.25  # of ‖d‖·m to the new coefficient; above it there are too many candidates
FAILED = -1.0


class Increments(NamedTuple):
    """One signal's correlations, and how far they lag behind its coefficients."""

    scores: Array
    correlations: Array
    square_sums: Array  # q, from the int16 rows
    quantized_rows: Array  # flattened
    # These have one entry per active column:
    offsets: Array  # in `quantized_rows`
    weights: Array  # of those rows, at the current coefficients
    applied_weights: Array  # at which `correlations` includes them
    pending_weights: Array  # the difference, which is d over INT16_SCALE


@single_use
def reset_increments(increments: Increments, k: int) -> None:
    """Record that `correlations` holds all k rows at their current weights."""
    for s in range(k):
        increments.applied_weights[s] = increments.weights[s]


@single_use
def add_squares(increments: Increments, active_set: Array, start_count: int, count: int) -> None:
    """Extend `square_sums` from `start_count` active rows to `count`."""
    square_sums = increments.square_sums
    zeros = simd.broadcast(np.float32(0))
    ones = simd.broadcast(np.float32(1))
    for s in range(start_count, count):
        row = increments.quantized_rows[increments.offsets[s] :]
        for start in range(0, square_sums.size, LANES):
            entries = simd.add_product(zeros, simd.load(row, start), ones)
            total = simd.load(square_sums, start) if s else zeros
            simd.store(square_sums, start, simd.add_product(total, entries, entries))
        square_sums[active_set[s]] = 0  # an active column's correlation is 0, so it needs no bound


@single_use
def update_scores(
    increments: Increments, signal: SignalView, k: int, positive: bool, error_bound: float
) -> float:
    """Add the newest of the k rows. Returns the largest score, or FAILED.

    Every score that can be the best is as accurate as a recomputed one, to `error_bound`. The
    others are below the caller's cutoff.
    """
    new_index = k - 1
    pending_norm = _compute_pending_norm(increments, new_index)
    typical_root = INT16_SCALE * np.sqrt(k / signal.y.size)  # m, which is √q for random columns
    typical_bound = pending_norm * typical_root
    if not typical_bound < MAX_BOUND_RATIO * INT16_SCALE * abs(increments.weights[new_index]):
        return FAILED
    scores = increments.scores
    slope = pending_norm / typical_root / 2
    max_score = _add_row(increments, new_index, positive, np.float32(slope))
    _, column = count_candidates(scores, max_score)
    top_score = _correct_score(increments, new_index, column, positive)
    # The caller's cutoff is 2·error_bound below the best, and a bound's rounding error is as large.
    cutoff = np.float32(top_score - typical_bound / 2 - 4 * error_bound)
    candidate_count, _ = count_candidates(scores, cutoff)
    if candidate_count * COLUMNS_PER_CANDIDATE > scores.size:
        return FAILED
    for start in range(0, scores.size, LANES):
        bits = simd.compare_at_least(simd.load(scores, start), cutoff)
        while bits != 0:
            j = start + simd.count_trailing_zeros(bits)
            bits &= bits - 1
            scores[j] = _correct_score(increments, new_index, j, positive)
            top_score = max(top_score, scores[j])
    return top_score


@single_use
def _compute_pending_norm(increments: Increments, new_index: int) -> float:
    """Fill `pending_weights` and return their norm.

    It is infinite if they exceed the current weights, on which the rounding error's bound rests.
    """
    weights = increments.weights
    increments.applied_weights[new_index] = weights[new_index]
    squared_norm = 0.0
    excess_weight = -abs(weights[new_index])
    for s in range(new_index):
        pending_weight = weights[s] - increments.applied_weights[s]
        increments.pending_weights[s] = pending_weight
        excess_weight += abs(pending_weight) - abs(weights[s])
        squared_norm += np.float64(pending_weight) ** 2
    return np.inf if excess_weight > 0 else np.sqrt(squared_norm)


@single_use
def _add_row(increments: Increments, index: int, positive: bool, slope: np.float32) -> np.float32:
    """Add one row to `correlations`, fill `scores` with slope·q added, and return the largest."""
    zeros = simd.broadcast(np.float32(0))
    max_scores = zeros
    weight = simd.broadcast(increments.weights[index])
    row = increments.quantized_rows[increments.offsets[index] :]
    for start in range(0, increments.scores.size, LANES):
        total = simd.load(increments.correlations, start)
        total = simd.add_product(total, simd.load(row, start), weight)
        simd.store(increments.correlations, start, total)
        scores = simd.maximum(total, zeros) if positive else simd.absolute(total)
        square_sums = simd.load(increments.square_sums, start)
        scores = simd.add_product(scores, square_sums, simd.broadcast(slope))
        simd.store(increments.scores, start, scores)
        max_scores = simd.maximum(max_scores, scores)
    return simd.reduce_max(max_scores)


@subroutine
def _correct_score(increments: Increments, count: int, j: int, positive: bool) -> float:
    """Return column j's score with the pending weights of the first `count` rows."""
    total = increments.correlations[j]
    for s in range(count):
        entry = increments.quantized_rows[np.uint64(increments.offsets[s] + j)]
        total += increments.pending_weights[s] * np.float32(entry)
    return compute_score(total, positive)
