"""A dense X, read in place or through a copy of its unit columns."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from sparsekit._engine.jit import kernel
from sparsekit._engine.matrices import Matrix, invert_norms, normalize_rows
from sparsekit._engine.memory import BLOCK_BYTES, split_into_blocks
from sparsekit._engine.threads import (
    get_thread_count,
    is_blas_serial,
    parallel_map_with_serial_blas,
    raise_if_cancelled,
)
from sparsekit._engine.vectors import MAX_SAFE_SQUARE, MIN_SAFE_SQUARE
from sparsekit._utils.types import Array

MAX_SMALL_ENTRIES = 2**17  # up to this size, a normalized copy costs less than it saves
MAX_PRODUCT_WORK = 10**10  # multiply-adds in one BLAS call, which Ctrl-C cannot interrupt
MIN_TILED_WORK = 10**8  # multiply-adds from which a Gram matrix is computed in parallel tiles
GRAM_TILE_SIZE = 512
COHERENCE_TILE_SIZE = 768
TRANSPOSE_BLOCK_SIZE = 16


@kernel
def copy_columns(X: Array, rows: Array, columns: Array, out: Array) -> None:
    """Set out[s, i] = X[rows[i], columns[s]] for a row-major X, in blocks that stay in cache."""
    for start in range(0, rows.size, TRANSPOSE_BLOCK_SIZE):
        block = rows[start : start + TRANSPOSE_BLOCK_SIZE]
        for s in range(columns.size):
            j = np.uint64(columns[s])
            out_row = out[s, start:]
            for i in range(block.size):
                out_row[i] = X[np.uint64(block[i]), j]


def _multiply_in_blocks(left: Array, right: Array) -> Array:
    """Compute left @ right in interruptible blocks, without casting a real `right` to complex."""
    if left.dtype.kind == "c" and right.dtype.kind != "c":
        real_part = _multiply_in_blocks(left.real.copy(), right)
        return real_part + 1j * _multiply_in_blocks(left.imag.copy(), right)
    if len(left) * right.size <= MAX_PRODUCT_WORK:
        return left @ right
    blocks = split_into_blocks(len(left), right.size, MAX_PRODUCT_WORK)
    return np.concatenate([left[block] @ right for block in blocks])


def _fill_gram(rows: Array, out: Array) -> None:
    """Set out[i, j] = rows[j]ᴴ rows[i]. For a large matrix, only one triangle is computed."""
    conjugate = rows.conj()
    if len(rows) * rows.size <= MIN_TILED_WORK:
        np.matmul(rows, conjugate.T, out=out)
        return

    def fill_tile(tile: tuple[slice, slice]) -> None:
        left, right = tile
        np.matmul(rows[left], conjugate[right].T, out=out[left, right])
        if left != right:
            out[right, left] = out[left, right].conj().T

    # BLAS threads busy-wait after any product, so the pool is used only if BLAS is serial.
    use_pool = is_blas_serial()
    tile_size = math.isqrt(MAX_PRODUCT_WORK // rows.shape[1])
    if use_pool:
        tile_size = min(tile_size, GRAM_TILE_SIZE, math.ceil(len(rows) / get_thread_count()))
    blocks = split_into_blocks(len(rows), 1, tile_size)
    # Diagonal tiles cost half as much, so they are scheduled last.
    tiles = sorted(combinations_with_replacement(blocks, 2), key=lambda tile: tile[0] == tile[1])
    parallel_map_with_serial_blas(fill_tile, tiles, None if use_pool else 1)


class Dense(Matrix):
    """An array, read in place. Other dtypes are converted to double one block at a time."""

    @cached_property
    def X(self) -> Array:
        can_convert_once = self.source.size * self.dtype.itemsize <= 4 * BLOCK_BYTES
        return self.source.astype(self.dtype, copy=False) if can_convert_once else self.source

    @property
    def is_blas_compatible(self) -> bool:
        return self.X.dtype == self.dtype and self.X.flags.forc and self.X.flags.aligned

    def _compute_norms(self) -> Array:
        squares = np.empty(self.p)
        with np.errstate(all="ignore"):
            for block, entries in self._iter_converted_blocks():
                parts = (entries.real, entries.imag) if self.dtype.kind == "c" else (entries,)
                squares[block] = sum(np.einsum("ij,ij->j", part, part) for part in parts)
        norms = np.sqrt(squares)
        out_of_range = np.flatnonzero(~((squares > MIN_SAFE_SQUARE) & (squares < MAX_SAFE_SQUARE)))
        for block in split_into_blocks(len(out_of_range), 8 * self.n):
            indices = out_of_range[block]
            _, norms[indices] = normalize_rows(self.X[:, indices].T, self.dtype)
        return norms

    def prepare_for_reuse(
        self, max_entries: int = MAX_SMALL_ENTRIES, dtype: np.dtype | None = None
    ) -> Matrix:
        return NormalizedDense(self.source, dtype) if self.source.size <= max_entries else self

    def rewrap_source(self) -> Matrix:
        return Dense(self.source)

    def _iter_converted_blocks(self) -> Iterator[tuple[slice, Array]]:
        if self.is_blas_compatible:
            yield slice(None), self.X
            return
        for block in split_into_blocks(self.p, 8 * self.n, BLOCK_BYTES // 4):
            yield block, self.X[:, block].astype(self.dtype)

    def get_columns(self, indices: Array) -> Array:
        return (self.X[:, indices] * self.inverse_norms[indices]).astype(self.dtype, copy=False).T

    def iter_column_blocks(self) -> Iterator[tuple[slice, Array]]:
        for block in split_into_blocks(self.p, 8 * self.n, BLOCK_BYTES // 16):
            yield block, (self.X[:, block] * self.inverse_norms[block]).T

    def compute_correlations(self, vectors: Array) -> Array:
        products = [
            _multiply_in_blocks(vectors.conj(), entries).conj()
            for _, entries in self._iter_converted_blocks()
        ]
        out = products[0] if len(products) == 1 else np.hstack(products)
        out *= self.inverse_norms
        return out

    def fill_gram(self, out: Array) -> None:
        is_in_range = max(self.norms.max(), self.inverse_norms.max()) < math.sqrt(MAX_SAFE_SQUARE)
        if self.is_blas_compatible and is_in_range and self.dtype.kind != "c":
            _fill_gram(self.X.T, out)
            out *= self.inverse_norms
            out *= self.inverse_norms[:, None]
        else:
            super().fill_gram(out)

    def compute_coherence(self) -> float:
        tile_size = min(COHERENCE_TILE_SIZE, 4 * BLOCK_BYTES // (8 * self.n))
        blocks = [
            np.arange(block.start, block.stop) for block in split_into_blocks(self.p, 1, tile_size)
        ]

        def scan_tile_row(i: int) -> float:
            left = self.get_columns(blocks[i])
            coherence = 0.0
            for j in range(i, len(blocks)):
                raise_if_cancelled()
                right = left if j == i else self.get_columns(blocks[j])
                tile = left.conj() @ right.T
                if j == i:
                    np.fill_diagonal(tile, 0)
                tile = abs(tile) if self.dtype.kind == "c" else tile
                coherence = max(coherence, float(tile.max()), -float(tile.min()))
            return coherence

        return max(parallel_map_with_serial_blas(scan_tile_row, range(len(blocks))))


class NormalizedDense(Dense):
    """An array with a p × n copy of its unit columns, for an X that is small or read often."""

    def __init__(self, X: Array, dtype: np.dtype | None = None) -> None:
        super().__init__(X)
        self.dtype = self.dtype if dtype is None else dtype
        self.unit_columns, self.norms = normalize_rows(X.T, self.dtype)
        self.inverse_norms = invert_norms(self.norms)

    def prepare_for_reuse(self, max_entries: int = 0, dtype: np.dtype | None = None) -> Matrix:
        return self if dtype in (None, self.dtype) else NormalizedDense(self.source, dtype)

    def get_columns(self, indices: Array) -> Array:
        return self.unit_columns[indices]

    def compute_correlations(self, vectors: Array) -> Array:
        return _multiply_in_blocks(vectors.conj(), self.unit_columns.T).conj()

    def fill_gram(self, out: Array) -> None:
        _fill_gram(self.unit_columns, out)
