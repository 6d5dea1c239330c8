"""The search from Gram rows: X'r = X'r₀ − Σ delta[s] · G[active_set[s]], for a base residual r₀.

A signal's `base` is r₀ if the search has `unit_columns`, and X'r₀ otherwise. The approximate scores
are computed from X'r₀ in single precision and from the int16 rows.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._engine import simd
from sparsekit._engine.active_set import NEWTON_STEP, SOLUTION
from sparsekit._engine.gram_cache import INT16_ERROR, INT16_SCALE, find_slots
from sparsekit._engine.jit import EPS_SINGLE, single_use
from sparsekit._engine.omp import incremental
from sparsekit._engine.omp.state import COEF_DELTA, SignalView
from sparsekit._engine.simd import LANES, STREAM_COUNT
from sparsekit._engine.status import NEEDS_BASE, RUNNING
from sparsekit._engine.vectors import get_component_count, subtract_rows, vdot
from sparsekit._utils.types import Array

UNDERFLOW_ERROR = 1e-18  # a single-precision score whose square may underflow
MAX_RELATIVE_DRIFT = 1 / 8  # of the top score; a larger quantization error requests a new base
MAX_PREFETCH_LENGTH = 1280  # up to this p, prefetching a double-precision row beats cache misses


class GramSearch(NamedTuple):
    """The methods are compiled. search.py specifies them."""

    p: int
    step_cost: int
    scores: Array
    rows: Array  # this and the next two belong to a QuantizedGramCache
    quantized_rows: Array
    slot_table: Array
    unit_columns: Array  # empty if the driver computes the residuals
    planar_bases: Array  # X'r₀ of each signal, in single precision
    # Scratch arrays:
    slots: Array  # of the active columns
    offsets: Array  # in `quantized_rows`, of each plane of each active row
    weights: Array  # of those planes, in each component of the correlations
    partial_sums: Array
    residual: Array
    square_sums: Array  # this and the next are for incremental.py
    increment_weights: Array  # the applied ones, and the pending ones
    last_screened: Array  # the signal's index, and its rows in `partial_sums` and `square_sums`

    def load_active_columns(self, signal: SignalView, k: int) -> int:
        gram_index = signal.index_in_chunk if len(self.slot_table) > 1 else 0
        return find_slots(self.slots, self.slot_table[gram_index], signal.active_set, k)

    def screen_columns(self, signal: SignalView, k: int, positive: bool) -> tuple[int, float]:
        component_count = get_component_count(signal.base)
        plane_length = self.quantized_rows.shape[1] // component_count
        delta = signal.vectors[COEF_DELTA]
        delta_norm = 0.0
        for s in range(k):
            weight = delta[s] * (-1 / INT16_SCALE)
            plane = component_count * s
            self.offsets[plane] = self.slots[s] * component_count * plane_length
            self.weights[0, plane] = weight.real
            if component_count > 1:
                self.offsets[plane + 1] = self.offsets[plane] + plane_length
                self.weights[0, plane + 1] = -weight.imag
                self.weights[1, plane] = weight.imag
                self.weights[1, plane + 1] = weight.real
            delta_norm += abs(delta[s])

        sum_error = EPS_SINGLE * (component_count * k + 4)
        drift = (INT16_ERROR * np.sqrt(component_count) + 2 * sum_error) * delta_norm
        term_count = component_count * self.unit_columns.shape[1]
        base_error = 2 * EPS_SINGLE * term_count * signal.state["base_norm"]
        error = drift + base_error + UNDERFLOW_ERROR
        error_bound = error + sum_error * signal.state["base_norm"]
        top_score = _compute_scores(self, signal, k, positive, error_bound)
        error += sum_error * top_score
        status = NEEDS_BASE if drift > MAX_RELATIVE_DRIFT * top_score else RUNNING
        return status, top_score - 2 * error

    def correlate_column(self, signal: SignalView, k: int, j: int) -> complex:
        base = signal.base
        if self.unit_columns.size:  # so that its cache misses overlap those of the loop
            simd.prefetch(self.unit_columns[j])
        fitted = base.dtype.type(0)
        delta = signal.vectors[COEF_DELTA]
        gram_entries = signal.vectors[NEWTON_STEP]
        for s in range(k):  # Numba omits the wraparound check for unsigned indices
            entry = self.rows[np.uint64(self.slots[s]), np.uint64(j)]
            fitted += delta[s] * entry
            gram_entries[s] = entry.conjugate()
        return (vdot(self.unit_columns[j], base) if self.unit_columns.size else base[j]) - fitted

    def fill_gram_entries(self, signal: SignalView, k: int, j: int) -> None:
        """`correlate_column` has written them. Prefetch column j's rows during the refit."""
        slot = self.slot_table[0, j]
        if slot >= 0:
            simd.prefetch(self.quantized_rows[slot])
            if self.p <= MAX_PREFETCH_LENGTH:
                simd.prefetch(self.rows[slot])

    def compute_rss(self, signal: SignalView, k: int, rebase: bool) -> float:
        if self.unit_columns.size == 0:
            return -1.0
        residual = self.residual
        for i in range(residual.size):
            residual[i] = signal.y[i]
        subtract_rows(residual, self.unit_columns, signal.active_set, signal.vectors[SOLUTION], k)
        if rebase:
            planar_base = self.planar_bases[signal.index_in_chunk]
            for j in range(self.p):
                correlation = vdot(self.unit_columns[j], residual)
                planar_base[j] = correlation.real
                if get_component_count(residual) > 1:
                    planar_base[planar_base.size // 2 + j] = correlation.imag
            for i in range(residual.size):
                signal.base[i] = residual[i]
        return float(vdot(residual, residual).real)


@single_use
def _compute_scores(
    search: GramSearch, signal: SignalView, k: int, positive: bool, error_bound: float
) -> float:
    """Fill `scores`, from those of the last step if possible, and return the largest."""
    is_large = search.p >= incremental.MIN_COLUMN_COUNT and k >= incremental.MIN_ACTIVE_COUNT
    keep_sums = is_large and get_component_count(signal.base) == 1
    last = search.last_screened
    is_next_step = last[0] == signal.index_in_chunk and last[1] == k - 1
    last[0] = signal.index_in_chunk
    last[1] = k if keep_sums else 0  # any signal's screening overwrites `partial_sums`
    if keep_sums:
        increments = incremental.Increments(
            scores=search.scores,
            correlations=search.partial_sums,
            square_sums=search.square_sums,
            quantized_rows=search.quantized_rows.reshape(-1),
            offsets=search.offsets,
            weights=search.weights[0],
            applied_weights=search.increment_weights[0],
            pending_weights=search.increment_weights[1],
        )
        square_count = last[2]
        last[2] = 0
        if is_next_step and signal.state["rebase_count"] == 0:
            incremental.add_squares(increments, signal.active_set, square_count, k - 1)
            last[2] = k - 1
            top_score = incremental.update_scores(increments, signal, k, positive, error_bound)
            if top_score != incremental.FAILED:
                return top_score
        incremental.reset_increments(increments, k)
    return _recompute_scores(search, signal, k, positive, keep_sums)


@single_use
def _recompute_scores(
    search: GramSearch, signal: SignalView, k: int, positive: bool, keep_sums: bool
) -> float:
    """Add the weighted int16 rows to X'r₀, fill `scores`, and return the largest."""
    component_count = get_component_count(signal.base)
    table = search.quantized_rows
    offsets = search.offsets
    length = search.scores.size
    plane_count = component_count * k
    unrolled_count = plane_count // STREAM_COUNT * STREAM_COUNT
    sums = search.planar_bases[signal.index_in_chunk]
    for group in range(0, unrolled_count, STREAM_COUNT):
        # Every other step runs backwards, to start on the rows that are still in cache.
        first = unrolled_count - STREAM_COUNT - group if k % 2 else group
        for start in range(0, length, LANES):
            for component in range(component_count):
                weights = search.weights[component][first:]
                total = simd.load(sums, component * length + start)
                total = simd.add_streams(total, table, offsets[first:], weights, start)
                simd.store(search.partial_sums, component * length + start, total)
        sums = search.partial_sums
    zeros = simd.broadcast(np.float32(0))
    top_scores = zeros
    for start in range(0, length, LANES):
        scores = zeros
        for component in range(component_count):
            total = simd.load(sums, component * length + start)
            for plane in range(np.uint64(unrolled_count), np.uint64(plane_count)):
                weight = simd.broadcast(search.weights[component, plane])
                total = simd.add_product(total, simd.load(table, offsets[plane] + start), weight)
            if keep_sums:
                simd.store(search.partial_sums, start, total)
            if positive:
                total = simd.maximum(total, zeros)
            if component_count > 1:
                scores = simd.add_product(scores, total, total)
            else:
                scores = simd.absolute(total)
        if component_count > 1:
            scores = simd.sqrt(scores)
        simd.store(search.scores, start, scores)
        top_scores = simd.maximum(top_scores, scores)
    return simd.reduce_max(top_scores)
