"""The sparsity and the coefficient at which OMP and the lasso succeed on one design."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from sparsekit._utils.types import Array
from sparsekit.lab.noises import gaussian
from sparsekit.lab.trials import Trials, draw
from sparsekit.solvers.lasso import lasso
from sparsekit.solvers.omp import omp
from sparsekit.theory import bounds

TARGET_RATE = 0.9  # the success rate at which a solver is said to succeed
_MIN_PLOTTED_RATE = 0.1  # no larger k is simulated once the rate is below this
_RATE_GRID_SIZE = 16
_MAGNITUDE_JITTER = 1e-3  # avoids exact ties on structured designs, which rounding would decide
_COLUMN_JITTER = 1e-5  # likewise makes the lasso's solution unique
_COEFFICIENT_GRID = 2 ** (np.arange(-8, 161) / 8)  # in units of σ, in steps of 9%


def find_largest_index(predicate: Callable[[int], bool], max_index: int) -> int:
    """The end of the range 1, 2, … on which `predicate` holds, or 0, by exponential search."""
    low = 0
    high = 1
    while high <= max_index and predicate(high):
        low = high
        high *= 2
    candidates = range(low + 1, min(high, max_index + 1))
    return low + bisect.bisect_left(candidates, True, key=lambda index: not predicate(index))


def make_sparsity_grid(max_k: int, size: int) -> list[int]:
    """Up to `size` integers from 1 to `max_k`, evenly spaced on a log scale."""
    return np.unique(np.geomspace(1, max_k, size).round().astype(int)).tolist() if max_k else []


@dataclass(frozen=True, eq=False)
class Simulation:
    """One solver, "OMP" or "lasso", on random supports with equal magnitudes and random signs."""

    X: Array
    solver: str
    trial_count: int
    seed: int

    def _draw_trials(self, k: int) -> Trials:
        """Magnitudes and σ are 1. Every solver gets the same problems."""
        rng = np.random.default_rng([self.seed, k])
        sizes = 1 + _MAGNITUDE_JITTER * rng.random((k, self.trial_count))
        return draw(rng, self.X, sizes, gaussian)

    @cached_property
    def _column_scales(self) -> Array:
        return 1 + _COLUMN_JITTER * np.random.default_rng(self.seed).random(len(self.X.T))

    @cached_property
    def _jittered_X(self) -> Array:
        return self.X * self._column_scales

    def _compute_coefficients(self, y: Array, k: int, penalty: float) -> Array:
        if self.solver == "OMP":
            return np.asarray(omp(self.X, y, n_nonzero=k).coef)
        return self._column_scales[:, None] * lasso(self._jittered_X, y, penalty).coef

    def _measure_noiseless_rate(self, k: int) -> dict[str, float]:
        trials = self._draw_trials(k)
        coef = self._compute_coefficients(self.X @ trials.beta, k, penalty=0.0)
        success_count = int(trials.recovered(coef).sum())
        low, high = scipy.stats.binomtest(success_count, self.trial_count).proportion_ci()
        return {"k": k, "mean": success_count / self.trial_count, "low": low, "high": high}

    def measure_rates(self, max_k: int) -> tuple[int, list[dict[str, float]]]:
        """Without noise: the last k before the rate of recovery falls below target, and rates."""
        rows: dict[int, dict[str, float]] = {}

        def misses_target(k: int) -> bool:
            rows[k] = self._measure_noiseless_rate(k)
            return rows[k]["mean"] < TARGET_RATE

        failing_ks = []
        for k in make_sparsity_grid(max_k, _RATE_GRID_SIZE):
            if misses_target(k):
                failing_ks.append(k)
            if rows[k]["mean"] < _MIN_PLOTTED_RATE:
                break
        high = min(failing_ks, default=max_k + 1)
        low = max((k for k in rows if k < high), default=0)
        largest_k = low + bisect.bisect_left(range(low + 1, high), True, key=misses_target)
        return largest_k, [rows[k] for k in sorted(rows)]

    def find_min_coefficient(self, k: int) -> float:
        """In units of σ: the magnitude at which the k largest estimates are usually the support.

        It is NaN if the target rate is missed at every magnitude tried.
        """
        trials = self._draw_trials(k)
        signals = self.X @ trials.beta
        is_true = trials.beta != 0
        penalty = bounds.gaussian_linf_radius(trials.p, sigma=1.0, eta=0.0)

        def misses_target(index: int) -> bool:
            y = _COEFFICIENT_GRID[index] * signals + trials.noise
            estimates = abs(self._compute_coefficients(y, k, penalty))
            min_true = estimates.min(axis=0, where=is_true, initial=math.inf)
            max_false = estimates.max(axis=0, where=~is_true, initial=0)
            return bool((min_true > max_false).mean() < TARGET_RATE)

        max_index = len(_COEFFICIENT_GRID) - 1
        index = find_largest_index(misses_target, max_index)
        return float(_COEFFICIENT_GRID[index + 1]) if index < max_index else math.nan
