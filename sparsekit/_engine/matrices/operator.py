"""A matrix-free X, known only through its products with vectors."""

from typing import Literal, NamedTuple

import numpy as np

from sparsekit._engine.matrices import Matrix, normalize_rows
from sparsekit._engine.memory import BLOCK_BYTES, split_into_blocks
from sparsekit._utils.errors import make_not_finite_error
from sparsekit._utils.types import Array, LinearOperator


class Tolerances(NamedTuple):
    """Relative tolerances for an operator of one precision."""

    small_column: float  # below this fraction of the largest norm, a column may be rounding error
    adjoint: float  # in the adjoint test
    column_norm: float  # between a column's norm and its entry of `column_norms`


SINGLE_TOLERANCES = Tolerances(small_column=1e-3, adjoint=1e-3, column_norm=1e-5)
DOUBLE_TOLERANCES = Tolerances(small_column=1e-8, adjoint=1e-5, column_norm=1e-9)


class Operator(Matrix):
    is_explicit = False  # and not thread-safe, since the user's functions may share a buffer

    def __init__(self, X: LinearOperator, norms: Array | None = None) -> None:
        super().__init__(X)
        is_single = np.dtype(self.source.dtype).char in "fF"
        self._tolerances = SINGLE_TOLERANCES if is_single else DOUBLE_TOLERANCES
        self._has_user_norms = norms is not None
        self.norms = self._compute_norms() if norms is None else norms
        is_small = self.norms < self._tolerances.small_column * self.norms.max()
        if not self._passes_adjoint_test(~is_small):
            raise ValueError(
                "X fails the adjoint test ⟨u, Xv⟩ = ⟨X'u, v⟩: matvec must be linear, and rmatvec "
                "its conjugate transpose. If X maps real vectors to complex ones, stack the real "
                "and imaginary parts of its output, and those of y"
            )
        if self.norms[is_small].any() and not self._passes_adjoint_test(is_small):
            # These columns are the operator's own rounding error.
            self.norms[is_small] = 0
            self.inverse_norms[is_small] = 0

    def rewrap_source(self) -> Matrix:
        return self

    def _compute_norms(self) -> Array:
        """Costs min(n, p) products: one for each row or for each column."""
        norms = np.zeros(self.p)
        product_count = min(self.n, self.p)
        for block in split_into_blocks(product_count, 16 * max(self.n, self.p), BLOCK_BYTES // 4):
            basis = np.eye(block.stop - block.start, product_count, block.start)
            if self.n < self.p:
                _, block_norms = normalize_rows(self._apply_method("rmatvec", basis).T, self.dtype)
                norms = np.hypot(norms, block_norms)
            else:
                _, norms[block] = normalize_rows(self._apply_method("matvec", basis), self.dtype)
        return norms

    def _passes_adjoint_test(self, column_mask: Array) -> bool:
        """⟨u, Xv⟩ = ⟨X'u, v⟩ for random u and v only if X is linear and X' is its adjoint."""
        rng = np.random.default_rng(0)
        component_count = self.dtype.itemsize // 8
        u = rng.uniform(-1, 1, (1, component_count * self.n)).view(self.dtype)
        v = rng.uniform(-1, 1, (1, component_count * self.p)).view(self.dtype)
        forward = self._apply_method("matvec", v * self.inverse_norms * column_mask)
        adjoint = self.compute_correlations(u) * column_mask
        error = abs(np.vdot(u, forward) - np.vdot(adjoint, v))
        magnitude = np.linalg.norm(forward) + np.linalg.norm(adjoint)
        return bool(error <= self._tolerances.adjoint * magnitude)

    def _apply_method(self, name: Literal["matvec", "rmatvec"], vectors: Array) -> Array:
        if vectors.dtype.kind == "c" and self.dtype.kind != "c":
            real_part = self._apply_method(name, vectors.real)
            return real_part + 1j * self._apply_method(name, vectors.imag)
        # Hand-written operators often mishandle 2-D input and reuse buffers, so pass 1-D copies.
        try:
            out = np.array(
                [np.array(getattr(self.source, name)(v.astype(self.dtype))) for v in vectors]
            )
        except NotImplementedError as error:
            raise TypeError(f"X is an operator without {name}, which solvers need") from error
        if not np.isfinite(out).all():
            raise make_not_finite_error("X")
        if out.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError("X is an operator that returns complex values but has a real dtype")
        return out.astype(self.dtype, copy=False).reshape(len(vectors), -1)

    def get_columns(self, indices: Array) -> Array:
        columns = self.compute_combinations(indices[:, None], np.ones((len(indices), 1)))
        if not self._has_user_norms:
            return columns
        for index, norm in zip(indices, np.linalg.norm(columns, axis=1), strict=True):
            if self.norms[index] > 0 and abs(norm - 1) > self._tolerances.column_norm:
                raise ValueError(
                    f"column_norms gives {self.norms[index]:.12g} for column {index}, "
                    f"whose norm is {norm * self.norms[index]:.12g}"
                )
        return columns

    def compute_correlations(self, vectors: Array) -> Array:
        out = self._apply_method("rmatvec", vectors)
        out *= self.inverse_norms
        return out

    def compute_combinations(self, supports: Array, coefs: Array) -> Array:
        weights = np.zeros((len(supports), self.p), coefs.dtype)
        rows = np.arange(len(supports))[:, None]
        np.add.at(weights, (rows, supports), coefs * self.inverse_norms[supports])
        return self._apply_method("matvec", weights)
