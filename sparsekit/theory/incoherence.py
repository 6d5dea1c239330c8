"""Correlations between the columns of X. Every function scales them to unit norm first."""

import itertools
import math
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._engine.matrices import Matrix
from sparsekit._engine.memory import split_into_blocks
from sparsekit._utils import checks
from sparsekit._utils.errors import make_not_finite_error
from sparsekit._utils.types import Array, MatrixLike
from sparsekit.solvers.inputs import as_matrix

MAX_RIP_ENTRIES = 20_000_000  # C(p, k)·k², the total size of all k × k Gram submatrices


def coherence(X: MatrixLike | Matrix, *, column_norms: ArrayLike | None = None) -> float:
    """μ = max abs(x_i'x_j)/(‖x_i‖‖x_j‖) over columns i ≠ j (Cai and Wang, equation 2).

    It is computed in blocks, with no p × p array. Zero columns are ignored, and one column has
    coherence 0. X is anything that `omp` accepts.

    Returns:
        A float from 0 to 1: the largest absolute cosine between two columns.

    >>> round(coherence([[1, 3], [0, 4]]), 6)
    0.6
    """
    largest = as_matrix(X, column_norms).prepare_for_reuse().compute_coherence()
    return min(largest, 1.0)


def compute_babel(X: MatrixLike, k: int) -> float:
    """Tropp's Babel function μ₁(k): the largest sum of k absolute cosines with one other column.

    μ₁(0) = 0, μ₁(1) = μ and μ₁(k) ≤ kμ. The Babel condition μ₁(k) + μ₁(k − 1) < 1 implies the ERC
    for every support of size k. It is computed in blocks, with no p × p array.

    Args:
        X: MatrixLike matrix that `omp` accepts. Its columns are scaled to unit norm first.
        k: The number of cosines, from 0 to p − 1.

    >>> round(compute_babel([[1, 0, 3], [0, 1, 4]], 2), 6)  # 3/5 + 4/5
    1.4
    """
    matrix = as_matrix(X).prepare_for_reuse()
    if checks.check_integer(k, "k") >= matrix.p:
        raise ValueError(f"k must be less than the column count of X, {matrix.p}; got {k}")
    largest_sum = 0.0
    for block in split_into_blocks(matrix.p, 8 * matrix.p):
        cosines = abs(matrix.compute_gram_rows(np.arange(block.start, block.stop)))
        np.fill_diagonal(cosines[:, block], 0)
        cosines.partition(matrix.p - k - 1, axis=1)
        largest_sum = max(largest_sum, float(cosines[:, matrix.p - k :].sum(axis=1).max()))
    return largest_sum


def compute_rip_constant(X: MatrixLike, k: int) -> float:
    """The restricted isometry constant δ_k, exactly, by enumerating every support of size k.

    δ_k is the least δ with (1 − δ)‖v‖² ≤ ‖Xv‖² ≤ (1 + δ)‖v‖² for all v with k nonzeros. For k ≥ 3,
    C(p, k)·k² must be at most 20 million: p ≤ 238 for k = 3, p ≤ 75 for k = 4, p ≤ 41 for k = 5.
    Beyond that, `compute_babel(X, k − 1)` is an upper bound.

    Args:
        X: MatrixLike matrix that `omp` accepts. Its nonzero columns are scaled to unit norm first.
        k: The sparsity, from 1 to p.

    >>> round(compute_rip_constant([[1, 3], [0, 4]], 2), 6)  # δ₂ = μ
    0.6
    """
    matrix = as_matrix(X)
    if checks.check_integer(k, "k", 1) > matrix.p:
        raise ValueError(f"k must be at most the column count of X, {matrix.p}; got {k}")
    if k <= 2:
        return 1.0 if not matrix.norms.all() else 0.0 if k == 1 else coherence(X)
    support_count = math.comb(matrix.p, k)
    if support_count * k**2 > MAX_RIP_ENTRIES:
        raise ValueError(
            f"C(p, k)·k² must be at most {MAX_RIP_ENTRIES:,}; got p={matrix.p} and {k=}. "
            f"compute_babel(X, {k - 1}) is an upper bound on δ_{k}"
        )
    gram = matrix.compute_gram_rows(np.arange(matrix.p))
    combinations = itertools.combinations(range(matrix.p), k)
    delta = 0.0
    for block in split_into_blocks(support_count, gram.itemsize * k**2):
        supports: Array = np.fromiter(
            combinations, np.dtype((np.intp, k)), block.stop - block.start
        )
        eigenvalues = np.linalg.eigvalsh(gram[supports[:, :, None], supports[:, None, :]])
        delta = max(delta, float(abs(eigenvalues - 1).max()))
    return delta


def check_support(support: Collection[int], p: int) -> Array:
    """`support` as a non-empty array of distinct column indices below p."""
    indices = np.asarray(list(support) if isinstance(support, set | frozenset) else support)
    if indices.ndim != 1 or indices.size == 0 or indices.dtype.kind not in "iu":
        raise ValueError(
            f"support must be a non-empty sequence of column indices; got {support!r:.60}"
        )
    if indices.min() < 0 or indices.max() >= p or len(set(indices.tolist())) < len(indices):
        raise ValueError(
            f"support must hold distinct indices from 0 to {p - 1}; got {support!r:.60}"
        )
    return indices


def _compute_expansions(matrix: Matrix, support: Array) -> Array:
    """X(T)⁺x for each column x outside the support T, as the columns of a k × (p − k) array."""
    Q, R = np.linalg.qr(matrix.get_columns(support).T)
    if np.linalg.matrix_rank(R) < len(support):
        raise ValueError(
            f"the ERC is undefined: the columns in support {support!s:.60} are linearly dependent"
        )
    outside_coordinates = np.delete(matrix.compute_correlations(Q.T), support, axis=1).conj()
    return np.linalg.solve(R, outside_coordinates)


def erc(X: MatrixLike, support: Collection[int], *, column_norms: ArrayLike | None = None) -> float:
    """M = max ‖X(T)⁺x‖₁ over columns x outside the support T (Cai and Wang, equation 3).

    Columns are scaled to unit norm first. Tropp's exact recovery condition is M < 1.

    Returns:
        M as a float, which is 0 if no column is outside T.

    >>> round(erc([[1, 0, 3], [0, 1, 4]], [0, 1]), 6)  # 3/5 + 4/5
    1.4
    """
    matrix = as_matrix(X, column_norms)
    expansions = _compute_expansions(matrix, check_support(support, matrix.p))
    return float(abs(expansions).sum(axis=0).max(initial=0))


def irrepresentability(X: MatrixLike, beta: ArrayLike) -> float:
    """The largest abs(sign(β_T)'X(T)⁺x) over outside columns x. Zhao and Yu ask that it be < 1.

    T is the support of β, and columns are scaled to unit norm first.

    Returns:
        A float from 0 to `erc(X, T)`.

    >>> round(irrepresentability([[1, 0, 3], [0, 1, 4]], [1, -1, 0]), 6)  # abs(3/5 − 4/5)
    0.2
    """
    matrix = as_matrix(X)
    beta = check_coefs(beta, matrix.p)
    support = check_support(np.flatnonzero(beta), matrix.p)
    return float(abs(np.sign(beta[support]) @ _compute_expansions(matrix, support)).max(initial=0))


def eigenvalue_range(X: MatrixLike, support: Collection[int]) -> tuple[float, float]:
    """λ_min and λ_max of X(T)'X(T) for the support T, with columns scaled to unit norm.

    Returns:
        Two floats, the least and the greatest value of ‖X(T)v‖² over unit vectors v.

    >>> np.round(eigenvalue_range([[1, 3], [0, 4]], [0, 1]), 6)
    array([0.4, 1.6])
    """
    matrix = as_matrix(X)
    columns = matrix.get_columns(check_support(support, matrix.p))
    eigenvalues = np.linalg.eigvalsh(columns.conj() @ columns.T)
    return max(float(eigenvalues[0]), 0.0), float(eigenvalues[-1])


def check_coefs(beta: ArrayLike, p: int) -> Array:
    """`beta` as a new array of p finite floats."""
    array = checks.check_numeric_array(beta, "beta")
    checks.check_real_dtype(array.dtype, "beta")
    if array.shape != (p,):
        raise ValueError(f"beta must have one entry for each of X's {p} columns; got {array.shape}")
    if not np.isfinite(array).all():
        raise make_not_finite_error("beta")
    return array.astype(float)
