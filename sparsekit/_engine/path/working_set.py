"""A path on a subset of a large X's columns, verified against all the others.

The subset's path is the full path if no other column's correlation reaches λ at any knot, since
correlations are linear between knots. Otherwise the subset is chosen again from the columns with
the highest scores. A column's score is its largest ratio of correlation to λ.
"""

import numpy as np

from sparsekit._engine.gram_cache import GramCache, should_use_full_gram
from sparsekit._engine.matrices import Matrix, normalize_rows
from sparsekit._engine.memory import COPY_BYTES, split_into_blocks
from sparsekit._engine.path.driver import follow_paths, scale_signals
from sparsekit._engine.path.row_cache import WIDE_RATIO
from sparsekit._engine.path.state import PathOptions, PathResult, ScaledSignals
from sparsekit._utils.types import Array

INITIAL_SIZE = 256
MAX_COLUMN_FRACTION = 1 / 4  # a larger working set saves too little
SAMPLED_KNOT_COUNT = 8  # verified first, to find most violations early
MIN_LAMBDA_RATIO = 1e-5  # to λ_max; below it, rounding error could hide a violation
TIE_SCORE = 1 - 1e-7  # a column above it is included, so that ties go to the lowest index


def follow_on_working_sets(
    matrix: Matrix, y: Array, signals: ScaledSignals, options: PathOptions
) -> PathResult | None:
    """`follow_paths` for the one signal y. Returns None if a working set is unsuitable."""
    scores = _compute_scores(matrix, signals.correlations, options.positive) * signals.y_scales[0]
    min_lambda = MIN_LAMBDA_RATIO * scores.max()
    if not (min_lambda > 0 and (signals.targets[0] > min_lambda or options.stop_at_residual)):
        return None
    priority = np.zeros(matrix.p)
    size = INITIAL_SIZE
    retained_columns = np.empty(0, int)
    while size <= MAX_COLUMN_FRACTION * matrix.p:
        priority = priority / 2 + scores / scores.max()  # earlier high scores tend to recur
        working_set = np.union1d(retained_columns, np.argpartition(-priority, size)[:size])
        submatrix = matrix.get_submatrix(columns=working_set).prepare_for_reuse(COPY_BYTES // 8)
        result = follow_on_submatrix(submatrix, y, signals.targets, options)
        used_columns = working_set[np.flatnonzero(np.bincount(result.coefs.indices))]
        if len(used_columns) > WIDE_RATIO * matrix.n:  # the active set changes too fast to predict
            return None

        clamped_result = result._replace(lambdas=np.maximum(result.lambdas, min_lambda))
        scores, violators = _find_violators(
            matrix, working_set, submatrix, y, clamped_result, positive=options.positive
        )
        if violators.size == 0:
            coefs = result.coefs._replace(p=matrix.p, indices=working_set[result.coefs.indices])
            return result._replace(coefs=coefs) if result.lambdas[-1] > min_lambda else None
        top_violators = violators[np.argsort(-scores[violators])[: size // 8 + 1]]
        carried_columns = retained_columns if options.record_all_knots else top_violators
        retained_columns = np.concatenate((used_columns, top_violators, carried_columns))
        growth = min(2 * len(violators), len(used_columns) // 2 + len(top_violators))
        size = max(size + size // 16 + 1, len(used_columns) + INITIAL_SIZE // 2 + growth)
    return None


def follow_on_submatrix(
    submatrix: Matrix, y: Array, targets: Array, options: PathOptions
) -> PathResult:
    """`follow_paths` for the one signal y, on columns of which a large fraction will be active."""
    submatrix = submatrix.prepare_for_reuse(COPY_BYTES // 8)
    is_narrow = submatrix.p <= max(INITIAL_SIZE, WIDE_RATIO * submatrix.n)
    gram = None
    if is_narrow and should_use_full_gram(submatrix, np.inf):
        gram = GramCache.from_matrix(submatrix, submatrix.dtype)
    return follow_paths(submatrix, scale_signals(submatrix, y[None], targets), options, gram)


def _find_violators(
    matrix: Matrix,
    working_set: Array,
    submatrix: Matrix,
    y: Array,
    result: PathResult,
    positive: bool,
) -> tuple[Array, Array]:
    """Return every column's score, and the columns outside `working_set` that reach their bound."""
    knot_count = len(result.lambdas)
    sampled_knots = np.unique(np.linspace(knot_count - 1, 0, SAMPLED_KNOT_COUNT).astype(int))
    scores = np.zeros(matrix.p)
    for knots in (sampled_knots, np.setdiff1d(np.arange(knot_count), sampled_knots)):
        for block in split_into_blocks(len(knots), 8 * (matrix.n + matrix.p)):
            coefs = result.coefs.take_vectors(knots[block]).to_dense().T * submatrix.norms
            residuals = y - submatrix.combine_columns(np.arange(submatrix.p), coefs)
            residuals, norms = normalize_rows(residuals, float, "y")
            residuals *= (norms / result.lambdas[knots[block]])[:, None]
            block_scores = _compute_scores(matrix, matrix.compute_correlations(residuals), positive)
            np.maximum(scores, block_scores, out=scores)
        violators = np.setdiff1d(
            np.flatnonzero(scores > TIE_SCORE), working_set, assume_unique=True
        )
        if violators.size:
            break
    return scores, violators


def _compute_scores(matrix: Matrix, correlations: Array, positive: bool) -> Array:
    """Return each column's largest magnitude in `correlations`, in the units of X as given."""
    max_negative = 0 if positive else -correlations.min(axis=0)
    return np.maximum(correlations.max(axis=0), max_negative) * matrix.norms
