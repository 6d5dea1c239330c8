"""LARS and the lasso homotopy: their arguments."""

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._engine.matrices import Matrix
from sparsekit._engine.memory import require_memory
from sparsekit._engine.path.dispatch import solve_single_path
from sparsekit._engine.path.driver import scale_signals
from sparsekit._engine.path.state import PathOptions
from sparsekit._utils import checks
from sparsekit._utils.types import MatrixLike, set_read_only
from sparsekit.solvers.inputs import as_real_matrix
from sparsekit.solvers.optimality import PathProblem
from sparsekit.solvers.path import Path


def homotopy(
    X: MatrixLike | Matrix,
    y: ArrayLike,
    *,
    min_lambda: float = 0.0,
    positive: bool = False,
    column_norms: ArrayLike | None = None,
) -> Path:
    """The exact path of the lasso: the β that minimises ½‖y − Xβ‖² + λ‖β‖₁, for every λ.

    Args:
        X: A real n × p matrix, taken as given: an array, a table, scipy.sparse or an operator.
        y: One real signal of n entries.
        min_lambda: Where the path ends. It starts at ‖X'y‖∞, where β is zero.
        positive: Constrain β ≥ 0. The path then starts at the largest entry of X'y.
        column_norms: An operator's column norms, which otherwise cost min(n, p) products.

    Returns:
        A `Path`, which is linear between its knots.

    >>> path = homotopy([[1, 0], [0, 1]], [3, -1])
    >>> path.lambdas, path.at(0.5)
    (array([3., 1., 0.]), array([ 2.5, -0.5]))
    """
    options = PathOptions(
        positive=checks.check_boolean(positive, "positive"), record_all_knots=True
    )
    return _compute_path(X, y, min_lambda, column_norms, options)


def lars(
    X: MatrixLike | Matrix,
    y: ArrayLike,
    *,
    min_lambda: float = 0.0,
    column_norms: ArrayLike | None = None,
) -> Path:
    """The original least angle regression of Efron et al. (2004): columns enter and never leave.

    The active columns keep abs(x_j'(y − Xβ)) = λ, which no other column exceeds. A coefficient may
    cross zero, where the lasso would drop it. The arguments are those of `homotopy`.

    Returns:
        A `Path`.

    >>> [event.index for event in lars([[1, 0], [0, 1]], [1, -3]).events]
    [1, 0]
    """
    options = PathOptions(lasso=False, record_all_knots=True)
    return _compute_path(X, y, min_lambda, column_norms, options)


def _compute_path(
    X: MatrixLike | Matrix,
    y: ArrayLike,
    min_lambda: float,
    column_norms: ArrayLike | None,
    options: PathOptions,
) -> Path:
    min_lambda = checks.check_nonnegative(min_lambda, "min_lambda")
    original_matrix = as_real_matrix(X, column_norms)
    y = checks.check_real_signal(y, X, original_matrix.n)
    if min_lambda == 0:
        p = original_matrix.p
        max_rank = min(original_matrix.n, p)
        require_memory(
            8.0 * max_rank * (p + 2 * max_rank),
            f"A path to {max_rank:,} of {p:,} columns",
            "give a larger min_lambda",
        )
    matrix = original_matrix.prepare_for_reuse()
    signals = scale_signals(matrix, y[None], np.array([min_lambda]))
    coefs, lambdas, _ = solve_single_path(matrix, y, signals, options)
    if len(lambdas) > 1:
        lambdas[-1] = min_lambda
    problem = PathProblem(
        matrix=original_matrix.rewrap_source(),
        y=y,
        norms=matrix.norms,
        correlations=signals.correlations[0] * signals.y_scales[0],
        lasso=options.lasso,
        positive=options.positive,
    )
    return Path(set_read_only(lambdas), coefs, problem, checks.get_column_names(X))
