"""The lasso at a given residual norm, by the secant method on warm-started solutions.

Between two knots ‖r‖² is linear in λ², so the method is exact once it stays on one segment.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._engine.coefficients import Coefficients
from sparsekit._engine.coordinate_descent.driver import REFINED_TOLERANCE, CoordinateDescent
from sparsekit._engine.matrices import Matrix
from sparsekit._utils.types import Array

MAX_ITERATIONS = 30
MAX_LAMBDA_FACTOR = 4  # by which one iteration changes λ
TOLERANCE_PER_STEP = 1e-3  # of a solution, relative to the change in λ that led to it
MAX_RESCALING = 2e-10  # of β; a correlation then moves by at most 2·MAX_RESCALING·λ_max
MAX_SUPPORT_PER_ROW = 0.6  # a larger support makes coordinate descent slower than the homotopy


class Solution(NamedTuple):
    coefs: Coefficients
    lam: float


def search_residual_norm(
    matrix: Matrix, y: Array, target: float, positive: bool
) -> Solution | None:
    """Return the solution whose residual norm is `target`, or None if it needs the homotopy."""
    solver = CoordinateDescent(matrix, y, positive, use_homotopy=False)
    previous_lambda_ratio = 1.0  # over λ_max
    previous_rss_excess = (solver.residual_norm / target) ** 2 - 1
    lambda_ratio = 1 / MAX_LAMBDA_FACTOR
    slope = 0.0
    for _ in range(MAX_ITERATIONS):
        lam = lambda_ratio * solver.lambda_max
        step = lambda_ratio - previous_lambda_ratio
        tolerance = max(REFINED_TOLERANCE, TOLERANCE_PER_STEP * abs(step))
        if step == 0 or not solver.minimize(lam, tolerance):
            return None
        if _rescale_to_target(solver, lam, target):
            if not solver.minimize_exactly(lam):
                return None
            if solution := _rescale_to_target(solver, lam, target):
                return solution
        rss_excess = (solver.residual_norm / target) ** 2 - 1
        support_size = len(solver.get_coefficients().indices)
        if rss_excess > 0 and support_size > MAX_SUPPORT_PER_ROW * matrix.n:
            return None
        secant = (rss_excess - previous_rss_excess) / step / (lambda_ratio + previous_lambda_ratio)
        slope = secant if secant > 0 else slope  # the tolerance can hide a short step's effect
        squared_factor = 1 - rss_excess / (slope * lambda_ratio**2) if slope else 0.0
        previous_lambda_ratio = lambda_ratio
        previous_rss_excess = rss_excess
        lambda_ratio *= min(np.sqrt(max(squared_factor, MAX_LAMBDA_FACTOR**-2)), MAX_LAMBDA_FACTOR)
    return None


def _rescale_to_target(solver: CoordinateDescent, lam: float, target: float) -> Solution | None:
    """Return (1 + t)·β with the residual norm `target`, if t is negligible. r'Xβ is λ‖β‖₁."""
    coefs = solver.get_coefficients()
    if coefs.values.size == 0:
        return None
    rescaling = (solver.residual_norm - target) / abs(coefs.values).sum() * (target / lam)
    if not abs(rescaling) <= MAX_RESCALING:
        return None
    return Solution(coefs._replace(values=coefs.values * (1 + rescaling)), lam)
