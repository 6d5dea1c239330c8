"""Which columns are certainly in the support: OMP with rules that make no false pick."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._engine.matrices import Matrix
from sparsekit._utils import checks
from sparsekit._utils.display import format_html_table, format_list, get_column_label
from sparsekit._utils.types import Array, MatrixLike, Names, set_read_only
from sparsekit.solvers.inputs import as_matrix, check_matrix
from sparsekit.solvers.noise import GaussianNoise, L2Noise, LinfNoise, Noise, check_noise
from sparsekit.solvers.omp import omp
from sparsekit.solvers.omp_result import Fit, Fits
from sparsekit.theory import bounds
from sparsekit.theory.incoherence import coherence

OFFSET_CRITICAL_Z = 3.5  # Gaussian noise alone exceeds it less than once in 2,000 draws
COLUMN_CRITICAL_Z = 2.5  # a column below it, once an intercept is fitted, is not significant
ROUNDING_TOLERANCE = 1e-12
ADVICE = "Try plausible_supports, which takes any real X and allows for an intercept."


def cautious_omp(
    X: MatrixLike, y: ArrayLike, *, noise: Noise, k: int, column_norms: ArrayLike | None = None
) -> Fit | Fits:
    """OMP with Cai and Wang's rule that selects no false variable, if β has at most k nonzeros.

    The rule is that of Theorem 3 for `L2Noise`, Theorem 6 for `LinfNoise`, and Theorem 10 (as
    repaired) for `GaussianNoise`. It needs μ < 1/(2k − 1), and raises ValueError otherwise.
    Returns what `omp` does. `certify_support` has a sharper rule, which finds more.

    >>> cautious_omp(np.eye(3), [9, 2, 0], noise=L2Noise(1), k=2).support.tolist()
    [0]
    """
    noise = check_noise(noise)
    constants = bounds.mip(k, coherence(X, column_norms=column_norms) + bounds.COHERENCE_ROUNDING)
    if isinstance(noise, L2Noise):
        stopping_level = bounds.l2_cautious_stop(constants, noise.b)
        return omp(X, y, residual_norm=stopping_level, column_norms=column_norms)
    b = noise.correlation_bound(check_matrix(X).shape[1])
    stopping_level = bounds.linf_cautious_stop(constants, b)
    return omp(X, y, max_correlation=stopping_level, column_norms=column_norms)


@dataclass(frozen=True, eq=False, repr=False)
class SupportCertificate:
    """What is certain about the support of β, given its sparsity and the noise model.

    Attributes:
        applies: Whether the guarantee applies. If not, nothing is certain and `reason` says why.
        certain: Columns with a nonzero coefficient, in order of selection.
        missed_below: No coefficient outside `certain` is larger than this, in X's own units.
        missed_below_by_column: That bound for each column, which is smaller for a longer one.
        probability: The least probability, before the noise was drawn, that all of this is true.
        approximate: Whether σ was estimated, so that `probability` is not a strict bound.
        coherence: X's coherence.
        largest_k: The largest sparsity that this coherence could certify.
        reason: The finding, in sentences, and where it does not apply what to try instead.
        names: X's column names, or None.
        finding: `reason` without that advice.
    """

    applies: bool
    certain: Array
    missed_below: float
    missed_below_by_column: Array
    probability: float
    approximate: bool
    coherence: float
    largest_k: int
    reason: str
    names: Names = None
    finding: str = ""

    def __repr__(self) -> str:
        if not self.applies:
            return f"SupportCertificate(applies=False: {self.reason})"
        labels = [get_column_label(self.names, j) for j in self.certain]
        return (
            f"SupportCertificate(certain={format_list(labels)}, "
            f"missed_below={self.missed_below:.4g}, "
            f"probability{'≈' if self.approximate else '='}{self.probability:.4g})"
        )

    def _repr_html_(self) -> str:
        rows = [(get_column_label(self.names, j),) for j in self.certain]
        return format_html_table(self.reason, ("certainly in the support",), rows, len(rows))


class _Selection(NamedTuple):
    """The certain columns, and a bound on the other unit columns' coefficients."""

    certain: Array
    thresholds: float | Array
    probability: float
    finding: str  # the sentences that follow the bound, or all of them if `probability` is 0
    advice: str = ""


def certify_support(
    X: MatrixLike, y: ArrayLike, *, noise: Noise, k: int, column_norms: ArrayLike | None = None
) -> SupportCertificate:
    """Find the columns that must be in the support, if y = Xβ + ε with at most k nonzeros in β.

    With ‖X'ε‖∞ ≤ b on unit columns and μ < 1/(2k − 1), OMP stopped at `bounds.sharp_cautious_stop`
    makes no false pick and misses nothing above `bounds.sharp_cautious_threshold`.

    The model has no intercept, unless X has a constant column. If y shows an offset that neither
    the noise nor a missed column explains, the certificate declines. Under Gaussian noise it also
    withholds a column so nearly constant that a small offset could explain its coefficient.

    Returns:
        A `SupportCertificate`.

    >>> certify_support(np.eye(3), [9, 0.5, 0], noise=L2Noise(1), k=2)
    SupportCertificate(certain=[0], missed_below=2, probability=1)
    """
    noise = check_noise(noise)
    matrix = as_matrix(X, column_norms)
    k = min(checks.check_integer(k, "k", 1), matrix.p)
    signal = checks.check_signals(y, X, matrix.n)
    if signal.ndim != 1:
        raise ValueError(f"y must be one signal, with 1 dimension; got shape {signal.shape}")
    mu = coherence(matrix)
    largest_k = min(bounds.largest_sparsity(mu), matrix.p)
    if k <= largest_k:
        selection = _select_columns(matrix, signal, noise, k, mu)
    else:
        omp(matrix, signal, n_nonzero=0)  # an invalid y is still an error
        selection = _decline_selection(
            f"The coherence {mu:.3g} is not below 1/(2k − 1) = {bounds.coherence_limit(k):.3g}. "
            f"The largest k that could be certified is {largest_k}.",
            ADVICE,
        )
    is_nonzero = matrix.norms > 0
    thresholds = np.where(is_nonzero, selection.thresholds, np.inf)
    thresholds /= np.where(is_nonzero, matrix.norms, 1)
    max_threshold = float(np.delete(thresholds, selection.certain).max(initial=0))
    finding = selection.finding
    if selection.probability > 0:
        finding = f"Every other coefficient is at most {max_threshold:.4g} in size.{finding}"
    return SupportCertificate(
        applies=selection.probability > 0,
        certain=set_read_only(selection.certain),
        missed_below=max_threshold,
        missed_below_by_column=set_read_only(thresholds),
        probability=selection.probability,
        approximate=isinstance(noise, GaussianNoise) and noise.estimated,
        coherence=mu,
        largest_k=largest_k,
        reason=f"{finding} {selection.advice}".strip(),
        names=checks.get_column_names(X),
        finding=finding.strip(),
    )


def _decline_selection(finding: str, advice: str = "") -> _Selection:
    return _Selection(np.empty(0, int), np.inf, probability=0.0, finding=finding, advice=advice)


def _select_columns(matrix: Matrix, y: Array, noise: Noise, k: int, mu: float) -> _Selection:
    """Run OMP with the sharp cautious rule, given that μ < 1/(2k − 1)."""
    constants = bounds.mip(k, mu + bounds.COHERENCE_ROUNDING)
    b = noise.correlation_bound(matrix.p)
    stopping_level = bounds.sharp_cautious_stop(constants, b)
    fit = omp(matrix, y, max_correlation=stopping_level, n_nonzero=k + 1)
    is_exact = fit.stop_reason == "exact_fit"
    if is_exact:  # OMP stopped before the rule did, and the residual bounds the correlations
        stopping_level = max(stopping_level, float(fit.residual_norm))
    threshold = bounds.sharp_cautious_threshold(constants, b, stopping_level)
    missed_bounds = [threshold] * (k - len(fit.support))
    if not is_exact and _has_offset(matrix, y, fit.support, missed_bounds, noise):
        return _decline_selection(
            "y contradicts the assumptions: it has an offset, and the model has no intercept. "
            "Centre y and the columns of X, or add a constant column and count it in k.",
            ADVICE,
        )
    if len(fit.support) > k:
        return _decline_selection(
            f"y contradicts the assumptions: it needs more than {k} columns at this noise."
        )
    if not isinstance(noise, GaussianNoise):
        return _Selection(fit.support, threshold, probability=1.0, finding="")

    probability = bounds.gaussian_linf_probability(matrix.p, noise.eta)
    finding = f" This holds with probability at least {np.floor(1e4 * probability) / 1e4:g}"
    finding += ", approximately, since σ was estimated." if noise.estimated else "."
    is_confounded = _find_confounded_columns(matrix, y, fit.support, noise.sigma)
    if not is_confounded.any():
        return _Selection(fit.support, threshold, probability, finding)
    finding += " A column that an intercept could replace is not counted as certain."
    thresholds = threshold + abs(fit.coef) * matrix.norms  # no estimate errs by over `threshold`
    return _Selection(fit.support[~is_confounded], thresholds, probability, finding)


def _find_confounded_columns(matrix: Matrix, y: Array, support: Array, sigma: float) -> Array:
    """A mask of the columns that lose their significance once an intercept is fitted too."""

    def compute_scores(columns: Array) -> Array:  # σ times each coefficient's z score
        inverse = np.linalg.pinv(columns.T)
        return abs(inverse @ y) / np.linalg.norm(inverse, axis=1)

    if not support.size:
        return np.zeros(0, bool)
    columns = np.vstack((matrix.get_columns(support), np.full(matrix.n, matrix.n**-0.5)))
    if np.linalg.matrix_rank(columns, ROUNDING_TOLERANCE) <= support.size:  # they span the constant
        return np.zeros(support.size, bool)
    critical_scores = np.minimum(COLUMN_CRITICAL_Z * sigma, compute_scores(columns[:-1]) / 2)
    return compute_scores(columns)[:-1] < critical_scores


def _has_offset(
    matrix: Matrix, y: Array, support: Array, missed_bounds: list[float], noise: Noise
) -> bool:
    """Whether the residual's mean exceeds what noise and coefficients in `missed_bounds` explain.

    Let v be the constant vector, less its fit on the support. Then v'y = v'Xβ + v'ε, where only
    the missed columns add to the first term, and the noise model bounds the second.
    """
    v = np.ones(matrix.n)
    weights = np.zeros(matrix.p)
    if isinstance(noise, LinfNoise):  # it bounds ε along X's columns only, so take v = XX'1
        weights = matrix.compute_correlations(v[None])[0]
        v = matrix.compute_combinations(np.arange(matrix.p)[None], weights[None])[0]
    tolerance = ROUNDING_TOLERANCE * np.linalg.norm(v) * np.sqrt(matrix.n) * abs(y).max()
    if support.size:
        columns = matrix.get_columns(support).T
        coef = np.linalg.lstsq(columns, v)[0]
        v = v - columns @ coef
        weights = weights.astype(coef.dtype)
        weights[support] -= coef
    if isinstance(noise, LinfNoise):
        noise_bound = noise.b * abs(weights).sum()
    else:
        radius = noise.b if isinstance(noise, L2Noise) else OFFSET_CRITICAL_Z * noise.sigma
        noise_bound = radius * np.linalg.norm(v)
    correlations = np.sort(abs(matrix.compute_correlations(v[None])[0]))[::-1]
    signal_bound = correlations[: len(missed_bounds)] @ missed_bounds
    return bool(abs(np.vdot(v, y)) > noise_bound + signal_bound + tolerance)
