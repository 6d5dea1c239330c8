"""The held-out error of the lasso as a function of alpha, which is λ over the number of rows.

A small problem follows each fold's whole path. A large one stops soon after the minimum, which
coordinate descent on the first fold locates. If the support there is too large for a path, the
folds are solved on a grid.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.coordinate_descent.driver import CoordinateDescent
from sparsekit._engine.path.dispatch import solve_paths
from sparsekit._engine.path.state import PathOptions
from sparsekit._utils.types import Array
from sparsekit.solvers.cross_validation.curves import (
    ErrorCurve,
    PiecewiseQuadratic,
    make_error_curve,
    sum_functions,
)
from sparsekit.solvers.folds import Fold, RegressionData, SplitGenerator

MAX_WHOLE_PATH_RANK = 256  # the rows or columns up to which a whole path is cheap
MAX_PATH_SUPPORT = 250  # above this support size, coordinate descent on a grid is faster
FINE_GRID_RATIO = 0.9
FINE_GRID_SIZE = 10  # the points at the end of a grid, around the first fold's minimum
COARSE_GRID_RATIO = 0.55
PILOT_GRID_RATIO = 0.75
GRID_TOLERANCE = 1e-2  # in the optimality conditions, over λ; errors keep about four digits
PILOT_OVERSHOOT = 1.7  # the first fold's best alpha, over the alpha at which it stops
MIN_OVERSHOOT = 1.25  # the same for the mean over all folds


class Endpoint(NamedTuple):
    """The alpha at which a search may stop, and whether a grid is cheaper than a path to it."""

    alpha: float
    prefers_grid: bool


def _score_paths(fold: Fold, min_alphas: Array, positive: bool) -> list[PiecewiseQuadratic]:
    """Return each response's held-out error as a function of alpha.

    Residuals are linear in alpha between two knots, so their mean square is quadratic.
    """
    training = fold.training
    options = PathOptions(positive=positive, record_all_knots=True)
    knots = solve_paths(
        training.X.prepare_for_reuse(), training.Y.T, min_alphas * training.total_weight, options
    )
    used_columns = np.flatnonzero(np.bincount(knots.coefs.indices))
    indices = used_columns.searchsorted(knots.coefs.indices)
    coefs = Coefficients(len(used_columns), knots.coefs.offsets, indices, knots.coefs.values)
    test_columns = fold.get_test_columns(used_columns)
    functions = []
    for response, y in enumerate(fold.get_test_responses()):
        path = slice(*knots.signal_offsets[response : response + 2])
        residuals = (y - coefs.get_range(path.start, path.stop).to_dense().T @ test_columns)[::-1]
        steps = np.diff(residuals, axis=0, append=residuals[-1:])
        functions.append(
            PiecewiseQuadratic(
                knots=knots.lambdas[path][::-1] / training.total_weight,
                values=np.vecdot(residuals, residuals) / len(y),
                curvatures=np.vecdot(steps, steps) / len(y),
            )
        )
    return functions


class _GridScorer:
    """Coordinate descent for one response of one fold, along decreasing alphas."""

    def __init__(self, fold: Fold, response: int, positive: bool) -> None:
        self._fold = fold
        self._y_test = fold.get_test_responses()[response]
        self.solver = CoordinateDescent(fold.training.X, fold.training.Y[:, response], positive)
        self.max_alpha = self.solver.lambda_max / fold.training.total_weight

    def compute_error(self, alpha: float) -> float | None:
        """Return the held-out error, or None if the problem needs the homotopy."""
        lam = alpha * self._fold.training.total_weight
        if not (
            self.max_alpha and self.solver.minimize(lam, GRID_TOLERANCE * alpha / self.max_alpha)
        ):
            return None
        coefs = self.solver.get_coefficients()
        residual = self._y_test - self._fold.predict_test_rows(coefs.indices, coefs.values)
        return residual @ residual / len(residual)


def _has_significant_column(fold: Fold, response: int, coefs: Coefficients, error: float) -> bool:
    """Whether a unit column's correlation with the residual is more than noise can explain.

    The lasso takes X as given, so a column in small units enters long after a first minimum.
    """
    X = fold.training.X
    fit = X.combine_columns(coefs.indices, (coefs.values * X.norms[coefs.indices])[None])
    correlations = X.compute_correlations(fold.training.Y[:, response] - fit)
    noise_variance = error * fold.training.total_weight / fold.training_row_count
    return bool(abs(correlations).max() ** 2 > 2 * np.log(X.p) * noise_variance)


def _find_endpoint(fold: Fold, response: int, positive: bool) -> Endpoint:
    """Lower alpha until this fold's error is past its minimum. At worst, the endpoint is 0."""
    scorer = _GridScorer(fold, response, positive)
    alpha = scorer.max_alpha
    best_alpha = alpha
    min_error = np.inf
    while (error := scorer.compute_error(alpha)) is not None:
        if error < min_error:
            best_alpha = alpha
            min_error = error
        coefs = scorer.solver.get_coefficients()
        is_past_minimum = best_alpha >= PILOT_OVERSHOOT * alpha
        if is_past_minimum and not _has_significant_column(fold, response, coefs, min_error):
            converges = scorer.solver.homotopy_count == 0
            return Endpoint(alpha, converges and len(coefs.indices) > MAX_PATH_SUPPORT)
        alpha *= PILOT_GRID_RATIO
    return Endpoint(0.0, prefers_grid=False)


def _score_grids(fold: Fold, min_alphas: Array, positive: bool) -> list[PiecewiseQuadratic]:
    """`_score_paths` on a geometric grid that ends at `min_alphas`, with chords between."""
    functions = []
    for response, min_alpha in enumerate(min_alphas):
        scorer = _GridScorer(fold, response, positive)
        alphas = [min_alpha]
        while 0 < alphas[-1] < scorer.max_alpha:
            ratio = FINE_GRID_RATIO if len(alphas) < FINE_GRID_SIZE else COARSE_GRID_RATIO
            alphas.append(alphas[-1] / ratio)
        errors = []
        for alpha in reversed(alphas):
            error = scorer.compute_error(alpha)
            if error is None or scorer.solver.homotopy_count:
                return _score_paths(fold, min_alphas, positive)
            errors.append(error)
        curvatures = np.zeros(len(alphas))
        functions.append(PiecewiseQuadratic(np.array(alphas), np.array(errors[::-1]), curvatures))
    return functions


def compute_lasso_curves(
    data: RegressionData, generate_splits: SplitGenerator, min_alpha: float | None, positive: bool
) -> list[ErrorCurve]:
    """Return, for each response, the error at decreasing alphas that include the best."""

    def find_endpoints(fold: Fold) -> list[Endpoint]:
        return [_find_endpoint(fold, response, positive) for response in range(len(data.units))]

    min_alphas = (min_alpha or 0.0) / data.units
    score_fold = _score_paths
    stops_early = min_alpha is None and min(data.X.shape) > MAX_WHOLE_PATH_RANK
    if stops_early:
        (endpoints,) = data.map_folds(find_endpoints, [next(generate_splits())])
        min_alphas = np.array([endpoint.alpha for endpoint in endpoints])
        if any(endpoint.prefers_grid for endpoint in endpoints):
            score_fold = _score_grids
    while True:
        score = partial(score_fold, min_alphas=min_alphas, positive=positive)
        by_fold = data.map_folds(score, generate_splits())
        curves = []
        for response, unit in enumerate(data.units):
            functions = [fold_functions[response] for fold_functions in by_fold]
            total = sum_functions(functions, min_alphas[response]).insert_minima()
            mean_errors = total.values[::-1] / len(by_fold)
            curves.append(make_error_curve(total.knots[::-1] * unit, mean_errors, unit))
        best_alphas = np.array([curve.best for curve in curves]) / data.units
        is_too_short = best_alphas < MIN_OVERSHOOT * min_alphas
        if not (stops_early and is_too_short.any()):
            return curves
        min_alphas = np.where(is_too_short, best_alphas / PILOT_OVERSHOOT, min_alphas)
