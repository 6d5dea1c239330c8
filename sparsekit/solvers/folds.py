"""A regression problem and its folds, in the form that is cheapest to solve.

Least squares depends on the rows only through the Gram matrix of Z = [1, X, Y]. So a tall table
is replaced by the Cholesky factor R of that matrix, which is square. R's first row gives the
means, and the rest of R has the Gram matrix of the centered columns. A training set's Gram matrix
is the total less its test set's. This squares the condition number, so a problem that fails the
conditioning test keeps its rows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np
import scipy

from sparsekit._engine.matrices import normalize_rows
from sparsekit._engine.memory import MIB, split_into_blocks
from sparsekit._engine.regression_rows import fill_regression_rows
from sparsekit._engine.threads import choose_thread_count, parallel_map_with_serial_blas
from sparsekit._utils.types import Array
from sparsekit.solvers.centering import (
    CONSTANT_TOLERANCE,
    CenteredProblem,
    DesignArray,
    center_columns,
    center_problem,
    take_rows,
)
from sparsekit.solvers.inputs import as_matrix

MIN_ROWS_PER_COLUMN = 8  # a table this tall is replaced by a Cholesky factor
MIN_ENTRY_COUNT = 2**15  # below this, the rows cost less than the extra calls
MAX_SINGLE_FIT_COLUMNS = 200  # above this, one fit reads too little of the Gram matrix to repay it
MIN_EIGENVALUE = 1e-6  # of the scaled Gram matrix; coefficients then keep about ten digits
MAX_SQUARED_NORM = 1e200  # and its reciprocal: the range in which no product overflows
ORIGIN_SAMPLE_SIZE = 64
SPLITS_PER_BATCH = 16  # the splits held in memory at once


class Split(NamedTuple):
    train: Array
    test: Array


type SplitGenerator = Callable[[], Iterator[Split]]  # leave-one-out is too large for a list


class Fold(NamedTuple):
    """A training problem, and rows whose mean squared residual is its held-out error.

    Such a row is `row_scales` times a row of `X_test` or `Y_test` less `intercept_column` times
    the training means.
    """

    training: CenteredProblem
    training_row_count: int  # in the table, since `training` may have fewer
    X_test: DesignArray
    Y_test: Array
    intercept_column: Array
    row_scales: Array

    def get_test_columns(self, indices: Array) -> Array:
        """Return these centered test columns, one in each row."""
        columns = self.X_test[:, indices].T
        columns = columns if isinstance(columns, np.ndarray) else columns.toarray()
        means = self.training.X_means[indices, None]
        return (columns - means * self.intercept_column) * self.row_scales

    def predict_test_rows(self, indices: Array, coefs: Array) -> Array:
        """Return `coefs @ get_test_columns(indices)`, without making a sparse X dense."""
        offset = self.training.X_means[indices] @ coefs
        return (self.X_test[:, indices] @ coefs - offset * self.intercept_column) * self.row_scales

    def get_test_responses(self) -> Array:
        """Return the centered test responses, one in each row."""
        means = self.training.Y_means[:, None]
        return (self.Y_test.T - means * self.intercept_column) * self.row_scales


class RegressionData:
    """X, an n × B response and optional non-negative row weights.

    In a fold each response is divided by its entry of `units`, so that squares stay in range.
    """

    def __init__(self, X: DesignArray, Y: Array, weights: Array | None, intercept: bool) -> None:
        self.X = X
        responses, self.units = normalize_rows(Y.T, float, "y", power_of_two=True)
        self.units += self.units == 0
        self.Y = responses.T
        self.weights = weights
        self.intercept = intercept
        self._total_gram: Array | None = None
        self._is_tall = (
            isinstance(X, np.ndarray)
            and X.size >= MIN_ENTRY_COUNT
            and len(X) >= MIN_ROWS_PER_COLUMN * (X.shape[1] + Y.shape[1])
        )

    @property
    def prefers_gram(self) -> bool:
        """Whether a fit of all the rows is fastest from their Gram matrix."""
        is_cheap = self._total_gram is not None or self.X.shape[1] <= MAX_SINGLE_FIT_COLUMNS
        return self._is_tall and is_cheap

    def choose_fold_thread_count(self, fold_count: int) -> int:
        return choose_thread_count(fold_count * self.X.size * min(self.X.shape))

    def center_all_rows(self) -> CenteredProblem:
        """Return the problem of all the rows."""
        problem = self._factor_gram(self._get_total_gram()) if self.prefers_gram else None
        if problem is None:
            rows = None if self.weights is None else np.flatnonzero(self.weights)
            problem = center_problem(self.X, self.Y, self.intercept, self.weights, rows)
        return problem._replace(Y=problem.Y * self.units, Y_means=problem.Y_means * self.units)

    def map_folds[Result](
        self, function: Callable[[Fold], Result], splits: Iterable[Split]
    ) -> list[Result]:
        """Apply `function` to each split's fold. No split may have a row of weight 0."""

        def run_fold(job: tuple[Split, Array | None]) -> Result:
            return function(self._make_fold(*job))

        results = []
        for batch in batched(splits, SPLITS_PER_BATCH, strict=False):
            jobs = list(zip(batch, self._compute_test_grams(batch), strict=True))
            thread_count = self.choose_fold_thread_count(len(batch))
            results += parallel_map_with_serial_blas(run_fold, jobs, thread_count)
        return results

    def _make_fold(self, split: Split, test_gram: Array | None) -> Fold:
        training = (
            None if test_gram is None else self._factor_gram(self._get_total_gram() - test_gram)
        )
        if training is None:
            training = center_problem(self.X, self.Y, self.intercept, self.weights, split.train)
        elif test_gram is not None and len(split.test) > len(test_gram):
            rows = self._factor_test_gram(test_gram)
            p = self.X.shape[1]
            # Those rows are measured from the origin, so the means must be too.
            training = training._replace(
                X_means=training.X_means - self._origin[:p],
                Y_means=training.Y_means - self._origin[p:],
            )
            row_scales = np.full(len(rows), np.sqrt(len(rows) / test_gram[0, 0]))
            X_test = rows[:, 1 : p + 1]
            Y_test = rows[:, p + 1 :]
            return Fold(training, len(split.train), X_test, Y_test, rows[:, 0], row_scales)
        ones = np.ones(len(split.test))
        row_scales = ones
        if self.weights is not None:
            row_scales = np.sqrt(self.weights[split.test] / self.weights[split.test].mean())
        X_test = take_rows(self.X, split.test)
        return Fold(training, len(split.train), X_test, self.Y[split.test], ones, row_scales)

    @cached_property
    def _origin(self) -> Array:
        """A point near the means of [X, Y], which is subtracted so that offsets cost no digits."""
        rows = slice(None, None, max(1, len(self.Y) // ORIGIN_SAMPLE_SIZE))
        return center_columns(np.hstack((self.X[rows], self.Y[rows])))[1] * self.intercept

    def _compute_gram(self, rows: Array) -> Array:
        """Return Z'WZ over these rows, in blocks that stay in cache."""
        width = 1 + len(self._origin)
        gram = np.zeros((width, width))
        with np.errstate(all="ignore"):
            for part in split_into_blocks(len(rows), 8 * width, max(MIB, 8 * width**2)):
                indices = rows[part]
                block = np.empty((len(indices), width))
                fill_regression_rows(self.X, self.Y, indices, self._origin, block)
                if self.weights is not None:
                    block *= np.sqrt(self.weights[indices, None])
                gram += block.T @ block
        # `_scales` rejects a table that reaches this limit.
        return np.fmax(np.fmin(gram, MAX_SQUARED_NORM), -MAX_SQUARED_NORM)

    def _compute_grams(self, row_sets: Sequence[Array]) -> list[Array]:
        """Each set is split, so that every thread has the same work."""
        width = len(self._origin)
        thread_count = choose_thread_count(sum(map(len, row_sets)) * width**2)
        # A part has more rows than its Gram matrix, so all of them are smaller than X.
        part_count = max(1, min(thread_count, min(map(len, row_sets)) // width))
        parts = [part for rows in row_sets for part in np.array_split(rows, part_count)]
        grams = parallel_map_with_serial_blas(self._compute_gram, parts, thread_count)
        return [np.sum(group, axis=0) for group in batched(grams, part_count, strict=True)]

    def _get_total_gram(self) -> Array:
        if self._total_gram is None:
            (self._total_gram,) = self._compute_grams([np.arange(len(self.Y))])
        return self._total_gram

    def _is_partition(self, row_sets: Iterable[Array]) -> bool:
        """Whether these sets hold each row of positive weight exactly once."""
        counts = np.bincount(np.concatenate(list(row_sets)), minlength=len(self.Y))
        return bool((counts == (1 if self.weights is None else self.weights > 0)).all())

    def _compute_test_grams(self, splits: tuple[Split, ...]) -> list[Array] | list[None]:
        if not (self._is_tall and all(map(self._is_partition, splits))):
            return [None] * len(splits)
        test_sets = [split.test for split in splits]
        grams = self._compute_grams(test_sets)
        if self._is_partition(test_sets):
            self._total_gram = np.sum(grams, axis=0)
        self._get_total_gram()  # before the folds' threads need it
        return grams

    @cached_property
    def _scales(self) -> Array | None:
        """The norms of Z's columns, or 0 for a constant one. None if a square is out of range."""
        squares = self._get_total_gram().diagonal().copy()
        with np.errstate(over="ignore"):
            rounding = squares[0] * (CONSTANT_TOLERANCE * np.append(0, self._origin)) ** 2
        if not squares.max() < MAX_SQUARED_NORM:
            return None
        p = self.X.shape[1]
        for j in np.flatnonzero(squares[1:] <= rounding[1:] + 1 / MAX_SQUARED_NORM):
            column = self.X[:, j, None] if j < p else self.Y[:, j - p, None]
            if (center_columns(column)[0] if self.intercept else column).any():
                return None
            squares[j + 1] = 0
        return np.sqrt(squares)

    def _scale_gram(self, gram: Array, scales: Array) -> Array:
        inverse_scales = 1 / np.where(scales, scales, np.inf)
        return gram * inverse_scales * inverse_scales[:, None]

    def _factor_gram(self, gram: Array) -> CenteredProblem | None:
        """Return the square problem with this Gram matrix, or None if it is ill-conditioned.

        The scales are the whole table's, so digits lost by subtracting a test set count too.
        """
        if (scales := self._scales) is None:
            return None
        if not self.intercept:
            scales = np.append(0, scales[1:])
        scaled_gram = self._scale_gram(gram, scales) + np.diag(scales == 0)
        factor, failure = scipy.linalg.lapack.dpotrf(scaled_gram)
        if failure or not scipy.linalg.lapack.dpocon(factor, 1.0)[0] > MIN_EIGENVALUE:
            return None
        rows = factor * scales
        means = self._origin + rows[0, 1:] / rows[0, 0] if self.intercept else self._origin
        p = self.X.shape[1]
        X = as_matrix(np.asfortranarray(rows[1:, 1 : p + 1]))
        return CenteredProblem(X, rows[1:, p + 1 :], means[:p], means[p:], gram[0, 0])

    def _factor_test_gram(self, gram: Array) -> Array:
        """Return rows with this Gram matrix, which may be singular."""
        assert self._scales is not None
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(self._scale_gram(gram, self._scales))
        return np.triu(factor)[:rank, np.argsort(pivots)] * self._scales
