"""Removing the intercept, the row weights and the units from a regression problem."""

from typing import NamedTuple

import numpy as np
import scipy

from sparsekit._engine.jit import EPS
from sparsekit._engine.matrices import Matrix
from sparsekit._engine.matrices.dense import Dense, copy_columns
from sparsekit._engine.matrices.sparse import CenteredSparse, Sparse
from sparsekit._engine.memory import require_memory
from sparsekit._utils.errors import make_not_finite_error
from sparsekit._utils.types import Array
from sparsekit.solvers.inputs import as_matrix

CONSTANT_TOLERANCE = 16 * EPS  # deviations below this fraction of the mean are rounding error
DENSE_COPY_COUNT = 5  # the copies of X that standardizing and fitting it may need
MIN_TRANSPOSED_COLUMNS = 256  # a narrower X is solved from its Gram matrix or a normalized copy
MAX_TRANSPOSED_ASPECT_RATIO = 3  # columns over rows; few columns of a wider X are ever read

type DesignArray = Array | scipy.sparse.csc_array


class CenteredProblem(NamedTuple):
    """An unweighted problem with no intercept, whose coefficients are those of the original."""

    X: Matrix
    Y: Array
    X_means: Array
    Y_means: Array
    total_weight: float  # the row count, if the rows had no weights


def take_rows(X: DesignArray, rows: Array) -> DesignArray:
    """Return a copy of these rows, column-major if X is, or if X is large and not very wide.

    On such an X, coordinate descent reads most of the columns one by one.
    """
    if not isinstance(X, np.ndarray):
        return X[rows]
    n, p = X.shape
    if X.flags.f_contiguous:
        return X.T.take(rows, axis=1).T
    if not MIN_TRANSPOSED_COLUMNS <= p <= MAX_TRANSPOSED_ASPECT_RATIO * n:
        return X[rows]
    columns = np.empty((p, len(rows)))
    copy_columns(X, rows, np.arange(p), columns)
    return columns.T


def center_columns(
    columns: Array, weights: Array | None = None, *, overwrite: bool = False
) -> tuple[Array, Array]:
    """Return the deviations from the column means, and the means.

    A column that is constant to rounding becomes exactly zero.
    """
    # One row is subtracted first, so that an offset costs no digits.
    origin = columns[0 if weights is None else weights.argmax()].copy()
    deviations = np.subtract(columns, origin, out=columns if overwrite else None)
    total_weight = len(columns) if weights is None else weights.sum()
    shifts = (np.ones(len(columns)) if weights is None else weights) @ deviations / total_weight
    deviations -= shifts
    means = origin + shifts
    tolerances = CONSTANT_TOLERANCE * abs(means)
    (candidates,) = (abs(deviations[0]) <= tolerances).nonzero()
    if candidates.size:
        is_constant = (abs(deviations[:, candidates]) <= tolerances[candidates]).all(axis=0)
        deviations[:, candidates[is_constant]] = 0
    return deviations, means


def center_problem(
    X: DesignArray,
    Y: Array,
    intercept: bool,
    weights: Array | None = None,
    rows: Array | None = None,
) -> CenteredProblem:
    """Subtract the means if there is an intercept, and scale each row by its weight's root.

    X holds doubles, and `weights` are positive on `rows`, which are all rows by default. A sparse X
    stays sparse.
    """
    if rows is not None:
        X = take_rows(X, rows)
        Y = Y[rows]
        weights = None if weights is None else weights[rows]
    X_means = np.zeros(X.shape[1])
    Y_means = np.zeros(Y.shape[1])
    is_sparse = not isinstance(X, np.ndarray)
    if intercept:
        if is_sparse:
            X, X_means = _center_full_columns(X, weights)
        else:
            X, X_means = center_columns(X, weights, overwrite=rows is not None)
        Y, Y_means = center_columns(Y, weights)
    if weights is None:
        matrix = CenteredSparse(X) if is_sparse and intercept else as_matrix(X)
        return CenteredProblem(matrix, Y, X_means, Y_means, len(Y))
    row_scales = np.sqrt(weights)[:, None]
    X = X.multiply(row_scales).tocsc() if not isinstance(X, np.ndarray) else X * row_scales
    matrix = _project_out(X, row_scales[:, 0]) if is_sparse and intercept else as_matrix(X)
    return CenteredProblem(matrix, Y * row_scales, X_means, Y_means, weights.sum())


def _center_full_columns(
    X: scipy.sparse.csc_array, weights: Array | None
) -> tuple[scipy.sparse.csc_array, Array]:
    """Center the columns that are over half full, and return the means of all.

    Only such a column can have a mean far above its spread. The rest are centered implicitly.
    """
    X = scipy.sparse.csc_array(X)
    if weights is None:
        weights = np.ones(X.shape[0])
        is_full = np.diff(X.indptr) > len(weights) / 2
    else:
        is_full = weights @ (X != 0) > weights.sum() / 2
    means = weights @ X / weights.sum()
    if is_full.any():
        deviations, means[is_full] = center_columns(X[:, is_full].toarray(), weights)
        X = scipy.sparse.hstack((X[:, ~is_full], scipy.sparse.csc_array(deviations)), "csc")
        X = X[:, np.argsort(np.argsort(is_full, kind="stable"))]
    return X, means


def _project_out(X: scipy.sparse.csc_array, direction: Array) -> Matrix:
    """Return an operator for X with each column's component along `direction` removed."""
    direction = direction / np.linalg.norm(direction)
    components = direction @ X
    operator = scipy.sparse.linalg.LinearOperator(
        X.shape,
        matvec=lambda coef: X @ coef - direction * (components @ coef),
        rmatvec=lambda residual: residual @ X - components * (direction @ residual),
        dtype=float,
    )
    matrix = Sparse(X)
    return as_matrix(operator, matrix.norms * np.sqrt(1 - (components * matrix.inverse_norms) ** 2))


def densify_matrix(matrix: Matrix) -> Array:
    """Return the entries of an array, a sparse matrix or an operator, if a few copies fit."""
    byte_count = DENSE_COPY_COUNT * 8.0 * matrix.n * matrix.p
    require_memory(byte_count, "Centering X", "use fewer rows or columns")
    if isinstance(matrix, Dense):
        return matrix.source
    return matrix.get_columns(np.arange(matrix.p)).T * matrix.norms


def standardize_columns(table: Array, center: bool = True) -> tuple[Array, Array]:
    """Return the columns centered and scaled to unit norm, and the norms that divided them.

    A column that is constant to rounding becomes zero, with norm 0.
    """
    table = np.array(table, dtype=float, order="F")
    mantissas, exponents = np.frexp(np.maximum(table.max(axis=0), -table.min(axis=0)))
    if not np.isfinite(mantissas).all():
        raise make_not_finite_error("X")
    np.ldexp(table, -exponents, out=table)  # exact, and keeps the squares in range
    if center:
        center_columns(table, overwrite=True)
    norms = np.sqrt(np.einsum("ij,ij->j", table, table))
    table /= np.where(norms, norms, 1)
    return table, np.ldexp(norms, exponents)
