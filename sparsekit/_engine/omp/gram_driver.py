"""OMP from Gram rows, which are computed on request unless the full Gram matrix is shared."""

from typing import NamedTuple

import numpy as np

from sparsekit._engine.active_set import SOLUTION
from sparsekit._engine.matrices import Matrix
from sparsekit._engine.matrices.dense import Dense, NormalizedDense
from sparsekit._engine.omp.driver import Batch, Driver
from sparsekit._engine.omp.gram_search import GramSearch
from sparsekit._engine.omp.quantized_gram import (
    QuantizedGramCache,
    build_float32_correlator,
    copy_to_planar,
)
from sparsekit._engine.omp.state import Options
from sparsekit._engine.simd import allocate_aligned
from sparsekit._engine.status import NEEDS_BASE, NEEDS_RESIDUAL, NEEDS_ROW
from sparsekit._engine.vectors import get_component_count
from sparsekit._utils.types import Array

MAX_PREFETCH_ROWS = 23
INITIAL_ROWS_PER_SIGNAL = 16  # of cache capacity, without `n_nonzero`
NEIGHBOR_PENALTY = 0.3  # on the prefetch priority of a column that scores below its neighbor
MAX_FLOAT32_ROWS = 4096  # above this n, a single-precision product is too inaccurate to screen by


class SharedGram(NamedTuple):
    """Read-only data for all chunks. With `unit_columns`, the kernel computes its own residuals."""

    cache: QuantizedGramCache
    unit_columns: Array | None = None
    correlator: Array | None = None  # see `build_float32_correlator`


def build_shared_gram(matrix: Matrix, dtype: np.dtype) -> SharedGram:
    cache = QuantizedGramCache.from_matrix(matrix, dtype)
    if isinstance(matrix, NormalizedDense) and matrix.n <= MAX_FLOAT32_ROWS:
        return SharedGram(cache, matrix.unit_columns, build_float32_correlator(matrix.unit_columns))
    return SharedGram(cache)


class GramDriver(Driver):
    search: GramSearch

    def __init__(
        self, matrix: Matrix, chunk: Batch, options: Options, shared: SharedGram | None
    ) -> None:
        cache, unit_columns, correlator = shared or SharedGram(_make_cache(matrix, chunk, options))
        super().__init__(matrix, chunk, options, matrix.p if correlator is None else matrix.n)
        self.cache = cache
        signals = self.workspace.signals
        component_count = get_component_count(signals)
        planar_length = component_count * len(self.scores)
        if correlator is None:
            self.planar_bases = np.empty((len(signals), planar_length), np.float32)
            self._set_bases(signals, np.arange(len(signals)))
        else:
            self.workspace.bases[:] = signals
            self.planar_bases = signals.view(float).astype(np.float32) @ correlator
        plane_count = component_count * options.max_active
        vectors = allocate_aligned(2 + component_count, len(self.scores))
        self.scores = vectors[0]
        self.search = GramSearch(
            p=matrix.p,
            step_cost=4 * matrix.p,
            scores=self.scores,
            rows=cache.rows,
            quantized_rows=cache.quantized_rows,
            slot_table=cache.slot_table,
            unit_columns=np.empty((0, 0), signals.dtype) if unit_columns is None else unit_columns,
            planar_bases=self.planar_bases,
            slots=np.empty(options.max_active, np.int64),
            offsets=np.empty(plane_count, np.int64),
            weights=np.empty((component_count, plane_count), np.float32),
            partial_sums=vectors[2:].ravel(),
            residual=np.empty(matrix.n, signals.dtype),
            square_sums=vectors[1],
            increment_weights=np.empty((2, options.max_active), np.float32),
            last_screened=np.zeros(3, np.int64),
        )

    def _handle_requests(self, statuses: Array) -> bool:
        if (indices := np.flatnonzero(statuses == NEEDS_ROW)).size:
            self._fetch_rows(indices)
        if (indices := np.flatnonzero(statuses >= NEEDS_RESIDUAL)).size:
            self._compute_residuals(indices)
        if self.search.rows is not self.cache.rows:  # the cache has grown
            self.search = self.search._replace(
                rows=self.cache.rows, quantized_rows=self.cache.quantized_rows
            )
        return True

    def _fetch_rows(self, signal_indices: Array) -> None:
        states = self.workspace.states
        missing_columns = states["missing_column"][signal_indices]
        if self.masks is not None:
            columns = self.matrix.get_columns(missing_columns) * self.masks[signal_indices]
            columns *= self.mask_scales[signal_indices, missing_columns, None]
            rows = self._correlate_masked(columns, signal_indices)
            self.cache.store_rows(missing_columns, rows, gram_indices=signal_indices)
        elif len(states) == 1 and isinstance(self.matrix, Dense):
            # In an ordered dictionary, a peak's neighbors score well only until it is selected.
            scores = self.scores[: self.matrix.p]
            priority = scores.copy()
            priority[1:][scores[1:] < scores[:-1]] *= NEIGHBOR_PENALTY
            priority[:-1][scores[:-1] < scores[1:]] *= NEIGHBOR_PENALTY
            if self.initial_supports is not None:
                priority[self.workspace.active_sets[0, : states["initial_count"][0]]] = np.inf
            remaining_steps = self.options.max_active - int(states["k"][0])
            prefetch_count = min(MAX_PREFETCH_ROWS, 2 * remaining_steps)
            self.cache.fetch_rows(self.matrix, missing_columns[0], priority, prefetch_count)
        else:
            missing_columns = np.unique(missing_columns)
            self.cache.store_rows(missing_columns, self.matrix.compute_gram_rows(missing_columns))

    def _compute_residuals(self, signal_indices: Array) -> None:
        """Set these signals' `rss` from explicit residuals, which become bases where requested."""
        workspace = self.workspace
        counts = workspace.states["k"][signal_indices, None]
        supports = workspace.active_sets[signal_indices, : counts.max()]
        coefs = workspace.vectors[signal_indices, SOLUTION, : counts.max()]
        coefs[np.arange(coefs.shape[1]) >= counts] = 0
        if self.masks is not None:
            coefs *= self.mask_scales[signal_indices[:, None], supports]
        residuals = workspace.signals[signal_indices] - self.matrix.compute_combinations(
            supports, coefs
        )
        if self.masks is not None:
            residuals *= self.masks[signal_indices]
        workspace.states["rss"][signal_indices] = np.vecdot(residuals, residuals).real
        needs_base = workspace.states["status"][signal_indices] == NEEDS_BASE
        if needs_base.any():
            self._set_bases(residuals[needs_base], signal_indices[needs_base])

    def _set_bases(self, residuals: Array, signal_indices: Array) -> None:
        correlations = self._correlate_masked(residuals, signal_indices)
        self.workspace.bases[signal_indices] = correlations
        planar = np.zeros((len(signal_indices), self.planar_bases.shape[1]), np.float32)
        copy_to_planar(correlations, False, planar)
        self.planar_bases[signal_indices] = planar

    def _correlate_masked(self, vectors: Array, signal_indices: Array) -> Array:
        correlations = self.matrix.compute_correlations(vectors)
        if self.masks is not None:
            correlations *= self.mask_scales[signal_indices]
        return correlations


def _make_cache(matrix: Matrix, chunk: Batch, options: Options) -> QuantizedGramCache:
    signal_count = len(chunk.signals)
    k = options.max_active
    capacity = signal_count * (k if options.has_n_nonzero else min(k, INITIAL_ROWS_PER_SIGNAL))
    if isinstance(matrix, Dense):
        capacity += 2 * MAX_PREFETCH_ROWS
    gram_count = 1 if chunk.masks is None else signal_count
    return QuantizedGramCache(matrix.p, chunk.signals.dtype, min(capacity, matrix.p), gram_count)
