"""scikit-learn estimators for OMP and the homotopy lasso. They need the `sklearn` extra.

All fit an intercept by default, keep a sparse X sparse, and solve several responses as one batch.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import BaseCrossValidator, GroupKFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsekit._engine.threads import limit_blas_threads
from sparsekit._utils import checks
from sparsekit._utils.types import Array, SparseMatrix
from sparsekit.solvers.centering import CenteredProblem
from sparsekit.solvers.cross_validation.lasso import compute_lasso_curves
from sparsekit.solvers.cross_validation.omp import compute_omp_curves
from sparsekit.solvers.folds import SPLITS_PER_BATCH, RegressionData, Split, SplitGenerator
from sparsekit.solvers.lasso import lasso
from sparsekit.solvers.omp import omp
from sparsekit.solvers.omp_result import Fits

__all__ = ["HomotopyLasso", "HomotopyLassoCV", "OMPRegressor", "OMPRegressorCV"]

_DEFAULT_FOLD_COUNT = 5
_SHUFFLE_SEED = 0

type _Design = ArrayLike | SparseMatrix
type _Folds = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None


def _check_sample_weight(sample_weight: ArrayLike | None, X: _Design, n: int) -> Array | None:
    if sample_weight is None:
        return None
    checks.check_same_labels(sample_weight, "sample_weight", X, "X")
    weights = checks.check_numeric_array(sample_weight, "sample_weight")
    if weights.shape not in ((), (n,)):
        raise ValueError(f"sample_weight must have shape ({n},), got {weights.shape}")
    for extreme in (weights.min(), weights.max()):
        checks.check_nonnegative(extreme + 0.0, "sample_weight")
    if not weights.any():
        raise ValueError("sample_weight must have a positive entry, but all weights are zero")
    return np.full(n, weights, dtype=float)


class _SparseRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool

    def _compute_coefficients(self, problem: CenteredProblem) -> Array:
        """Return the p × B coefficients."""
        raise NotImplementedError

    def _check_data(
        self, X: _Design, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> RegressionData:
        checks.check_same_labels(y, "y", X, "X")
        intercept = checks.check_boolean(self.fit_intercept, "fit_intercept")
        design, responses = validate_data(
            self, X, y, accept_sparse="csc", dtype=float, y_numeric=True, multi_output=True
        )
        n = design.shape[0]
        Y = checks.check_numeric_array(responses, "y").reshape(n, -1)
        self._has_one_response = Y.shape[1] == 1
        return RegressionData(design, Y, _check_sample_weight(sample_weight, X, n), intercept)

    def _squeeze_responses(self, values: Sequence[object] | Array) -> Any:
        return values[0] if self._has_one_response else values

    def _fit_data(self, data: RegressionData) -> Self:
        problem = data.center_all_rows()
        coef = np.array(self._compute_coefficients(problem).T)
        self.coef_ = self._squeeze_responses(coef)
        self.intercept_ = self._squeeze_responses(problem.Y_means - coef @ problem.X_means)
        return self

    def fit(self, X: _Design, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit `coef_` and `intercept_`. For B > 1 responses, `coef_` is B × p.

        A row with a `sample_weight` of 2 counts as two copies of that row.
        """
        data = self._check_data(X, y, sample_weight)
        with limit_blas_threads(data.prefers_gram):
            return self._fit_data(data)

    def predict(self, X: _Design) -> Array:
        """X·coef_ + intercept_."""
        check_is_fitted(self)
        design = validate_data(self, X, accept_sparse=("csr", "csc"), reset=False)
        return design @ self.coef_.T + self.intercept_

    def score(self, X: _Design, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², the fraction of y's variance that the prediction explains."""
        checks.check_same_labels(y, "y", X, "X")
        checks.check_same_labels(sample_weight, "sample_weight", X, "X")
        return super().score(X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags


class OMPRegressor(_SparseRegressor):
    """`sparsekit.omp` with an intercept. With no rule given it keeps a tenth of the columns.

    After `fit`, `support_` lists the columns in order of selection and `stop_reason_` says why
    the run ended. For several responses they are lists.

    >>> OMPRegressor(1).fit([[0, 1], [1, 0], [2, 0]], [5, 7, 9]).coef_.round(9)
    array([2., 0.])
    """

    def __init__(
        self,
        n_nonzero: int | None = None,
        *,
        residual_norm: float | None = None,
        max_correlation: float | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.n_nonzero = n_nonzero
        self.residual_norm = residual_norm
        self.max_correlation = max_correlation
        self.positive = positive
        self.fit_intercept = fit_intercept

    def _compute_coefficients(self, problem: CenteredProblem) -> Array:
        n_nonzero = self.n_nonzero
        if n_nonzero is None and self.residual_norm is None and self.max_correlation is None:
            n_nonzero = max(1, problem.X.p // 10)
        fits = omp(
            problem.X,
            problem.Y,
            n_nonzero=n_nonzero,
            residual_norm=self.residual_norm,
            max_correlation=self.max_correlation,
            positive=self.positive,
        )
        assert isinstance(fits, Fits)  # problem.Y is n × B
        padded_supports = zip(fits.support.T, fits.n_nonzero.tolist(), strict=True)
        supports = [support[:size] for support, size in padded_supports]
        self.support_ = self._squeeze_responses(supports)
        self.stop_reason_ = self._squeeze_responses(fits.stop_reason.tolist())
        return fits.coef


class HomotopyLasso(_SparseRegressor):
    """`sparsekit.lasso` with an intercept: it minimises ‖y − Xβ − β₀‖²/(2n) + alpha·‖β‖₁.

    `alpha` is λ/n, as in scikit-learn's own `Lasso`, so that it means the same in every fold.

    >>> HomotopyLasso(1.0).fit([[-1], [1]], [0, 6]).coef_.round(9)
    array([2.])
    """

    def __init__(
        self, alpha: float = 1.0, *, positive: bool = False, fit_intercept: bool = True
    ) -> None:
        self.alpha = alpha
        self.positive = positive
        self.fit_intercept = fit_intercept

    def _compute_coefficients(self, problem: CenteredProblem) -> Array:
        lam = checks.check_nonnegative(self.alpha, "alpha") * problem.total_weight
        return lasso(problem.X, problem.Y, lam, positive=self.positive).coef


def _generate_shuffled_splits(data: RegressionData) -> Iterator[Split]:
    rows = np.arange(len(data.Y)) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) < _DEFAULT_FOLD_COUNT:
        raise ValueError(
            f"the default cv needs at least {_DEFAULT_FOLD_COUNT} rows, got n_samples={len(rows)}"
        )
    fold_indices = np.random.default_rng(_SHUFFLE_SEED).permutation(len(rows)) % _DEFAULT_FOLD_COUNT
    for fold_index in range(_DEFAULT_FOLD_COUNT):
        is_test = fold_indices == fold_index
        yield Split(rows.compress(~is_test), rows.compress(is_test))


def _check_splits(splits: Iterable[Sequence[ArrayLike]], data: RegressionData) -> Iterator[Split]:
    """Yield the splits as row indices, without the rows of weight 0."""
    all_rows = np.arange(len(data.Y))
    fold_index = -1
    for fold_index, split in enumerate(splits):
        row_sets = []
        for name, selection in zip(("training", "test"), split, strict=True):
            rows = all_rows[np.asarray(selection)] if np.size(selection) else all_rows[:0]
            rows = rows if data.weights is None else rows[data.weights[rows] > 0]
            if not len(rows):
                raise ValueError(
                    f"cv gave an empty {name} set in fold {fold_index}; expected at least one row "
                    "of positive weight"
                )
            row_sets.append(rows)
        yield Split(*row_sets)
    if fold_index < 0:
        raise ValueError("cv gave no folds; expected at least one (a generator can be used once)")


class _CrossValidatedRegressor(_SparseRegressor):
    cv: _Folds

    def _select_model(self, data: RegressionData, generate_splits: SplitGenerator) -> None:
        raise NotImplementedError

    def _uses_groups(self) -> bool:
        splitter = GroupKFold() if self.cv is None else self.cv
        return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))

    def get_metadata_routing(self) -> MetadataRequest:
        """Request `groups` if the splitter uses them, unless `set_fit_request` has decided."""
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=self._uses_groups())
        return request

    def _make_split_generator(
        self, data: RegressionData, groups: ArrayLike | None
    ) -> SplitGenerator:
        if self.cv is None and groups is None:
            return lambda: _generate_shuffled_splits(data)
        if self.cv is None:
            splitter = GroupKFold(_DEFAULT_FOLD_COUNT, shuffle=True, random_state=_SHUFFLE_SEED)
        else:
            splitter = check_cv(self.cv)
        # A splitter from elsewhere may use groups without declaring it.
        is_declared = type(splitter).__module__.startswith("sklearn.")
        if groups is not None and is_declared and not self._uses_groups():
            raise ValueError(
                f"groups was given, but cv={self.cv!r:.60} does not use it; expected cv=None or "
                "a splitter such as GroupKFold"
            )
        y = data.Y[:, 0] * data.units[0]
        return lambda: _check_splits(splitter.split(data.X, y, groups), data)

    def fit(
        self,
        X: _Design,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose by the mean squared error over the folds, then fit all the rows.

        `sample_weight` weights both the fits and the errors. Rows with the same label in `groups`
        are held out together. Each response gets its own choice.
        """
        checks.check_same_labels(groups, "groups", X, "X")
        data = self._check_data(X, y, sample_weight)
        generate_splits = self._make_split_generator(data, groups)
        first_splits = list(islice(generate_splits(), SPLITS_PER_BATCH))
        is_complete = len(first_splits) < SPLITS_PER_BATCH
        with limit_blas_threads(data.choose_fold_thread_count(len(first_splits)) > 1):
            self._select_model(data, first_splits.__iter__ if is_complete else generate_splits)
            return self._fit_data(data)


class HomotopyLassoCV(_CrossValidatedRegressor):
    """`HomotopyLasso` at the alpha with the least held-out error.

    Each fold follows one path down to `min_alpha`, which gives the exact minimum with no grid. With
    no `min_alpha`, a problem of over 256 rows and columns stops soon after the error's minimum, and
    uses a grid if the support there has over 250 columns.

    By default there are five folds, shuffled with a fixed seed. An explicit `cv` means what it does
    in scikit-learn, so a number gives runs of consecutive rows. After `fit`, `alpha_` is the
    choice, and `mse_` is the error at the decreasing `alphas_`: every fold's knots, and the minimum
    between each two.

    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> HomotopyLassoCV().fit(X, 2 * X[:, 0]).coef_.round(9)
    array([2., 0., 0.])
    """

    def __init__(
        self,
        *,
        cv: _Folds = None,
        min_alpha: float | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
    ) -> None:
        self.cv = cv
        self.min_alpha = min_alpha
        self.positive = positive
        self.fit_intercept = fit_intercept

    def _select_model(self, data: RegressionData, generate_splits: SplitGenerator) -> None:
        if self.min_alpha is not None:
            checks.check_nonnegative(self.min_alpha, "min_alpha")
        positive = checks.check_boolean(self.positive, "positive")
        curves = compute_lasso_curves(data, generate_splits, self.min_alpha, positive)
        self.alpha_ = self._squeeze_responses(np.array([curve.best for curve in curves]))
        self.alphas_ = self._squeeze_responses([curve.settings for curve in curves])
        self.mse_ = self._squeeze_responses([curve.errors for curve in curves])

    def _compute_coefficients(self, problem: CenteredProblem) -> Array:
        lam = self.alpha_ * problem.total_weight
        return lasso(problem.X, problem.Y, lam, positive=self.positive).coef


class OMPRegressorCV(_CrossValidatedRegressor):
    """`OMPRegressor` at the number of columns with the least held-out error.

    One run a fold gives the error of every size up to `max_nonzero`. By default that is 32, and is
    raised while the best size lies in its upper half. `cv` is as in `HomotopyLassoCV`. After `fit`,
    `n_nonzero_` is the choice, and `mse_` is the error at the `sizes_` 0, 1, 2, ...

    >>> X = np.random.default_rng(0).normal(size=(40, 9))
    >>> int(OMPRegressorCV().fit(X, X[:, 1] - X[:, 4]).n_nonzero_)
    2
    """

    def __init__(
        self, *, cv: _Folds = None, max_nonzero: int | None = None, fit_intercept: bool = True
    ) -> None:
        self.cv = cv
        self.max_nonzero = max_nonzero
        self.fit_intercept = fit_intercept

    def _select_model(self, data: RegressionData, generate_splits: SplitGenerator) -> None:
        if self.max_nonzero is not None:
            checks.check_integer(self.max_nonzero, "max_nonzero")
        curves = compute_omp_curves(data, generate_splits, self.max_nonzero)
        self.n_nonzero_ = self._squeeze_responses(np.array([curve.best for curve in curves]))
        self.mse_ = self._squeeze_responses(np.array([curve.errors for curve in curves]))
        self.sizes_ = curves[0].settings

    def _compute_coefficients(self, problem: CenteredProblem) -> Array:
        sizes = np.atleast_1d(self.n_nonzero_)
        coef = np.empty((problem.X.p, len(sizes)))
        for size in np.unique(sizes):
            has_size = sizes == size
            coef[:, has_size] = omp(problem.X, problem.Y[:, has_size], n_nonzero=size).coef
        return coef
