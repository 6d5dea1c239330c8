"""Jobs for OMP: their inputs, each peer's variants, and the checks of their answers."""

from functools import partial

import numpy as np
import pylops
import spams
from scipy import sparse
from sklearn.linear_model import orthogonal_mp

import sparsekit as sk
from benchmarks.problems import (
    CHECKED_SIGNAL_COUNT,
    Job,
    get_checked_columns,
    make_design,
    make_signals,
)
from sparsekit import designs
from sparsekit._engine.threads import get_thread_count

OBSERVED_FRACTION = 0.7
PEER_RESIDUAL_FACTOR = 1.5  # SPAMS does forward selection, so a peer need only fit about as well
CACHE_BYTES = 2**25


def solve_masked(X, Y, mask, k):
    """Run scikit-learn on each signal's observed rows."""
    coefs = []
    for y, rows in zip(Y.T, mask.T, strict=True):
        norms = np.linalg.norm(X[rows], axis=0)
        coefs.append(orthogonal_mp(X[rows] / norms, y[rows], n_nonzero_coefs=k) / norms)
    return np.transpose(coefs)


def make_checks(X, Y, k, mask=None):
    """Return the checks of our result, which must equal scikit-learn's, and of a peer's."""
    tolerance = 1e-8 if X.dtype == float else 1e-5
    X = X.astype(float, copy=False)
    Y = Y[:, :CHECKED_SIGNAL_COUNT].astype(float)
    mask = np.ones(Y.shape, bool) if mask is None else mask[:, :CHECKED_SIGNAL_COUNT]
    expected = solve_masked(X, Y, mask, k)

    def compute_residual_norm(coef):
        return np.linalg.norm(mask * (Y - X @ get_checked_columns(coef)))

    def check_result(fit):
        coef = fit.sparse_coef if isinstance(fit, sk.Fits) else fit.coef
        return np.allclose(get_checked_columns(coef), expected, atol=tolerance)

    def check_peer_result(coef):
        return compute_residual_norm(coef) < PEER_RESIDUAL_FACTOR * compute_residual_norm(expected)

    return check_result, check_peer_result


def run_spams(X, Y, k, thread_count):
    return spams.omp(np.asfortranarray(Y), np.asfortranarray(X), L=k, numThreads=thread_count)


def make_batch_job(n, p, k, signal_count, kind="Gaussian", masked=False, dtype="d", order="F"):
    rng = np.random.default_rng(1)
    X = make_design(kind, n, p, rng)
    Y = make_signals(X, k, signal_count, rng).astype(dtype, order=order)
    X = X.astype(dtype, order=order)
    mask = np.asfortranarray(rng.random(Y.shape) < OBSERVED_FRACTION) if masked else None
    if masked:
        flop_count = signal_count * p * n * (2 + k / 2)
        peers = {
            "SPAMS": partial(spams.ompMask, Y, X, mask, L=k, numThreads=get_thread_count()),
            "scikit-learn": partial(solve_masked, X, Y, mask, k),
        }
    else:
        flop_count = signal_count * p * (n + k * k / 2) + n * p * p
        peers = {
            "SPAMS": partial(run_spams, X, Y, k, get_thread_count()),
            "scikit-learn": partial(orthogonal_mp, X, Y, n_nonzero_coefs=k, precompute=True),
        }
        if dtype == "f":  # SPAMS's own single precision is wrong in some runs
            peers["SPAMS: float64"] = lambda: run_spams(
                X.astype(float), Y.astype(float), k, get_thread_count()
            )
    check_result, check_peer_result = make_checks(X, Y, k, mask)
    solve = partial(sk.omp, X, Y, n_nonzero=k, mask=mask)
    return Job(solve, check_result, peers, check_peer_result, flop_count)


def make_signal_job(n, p, k, kind="Gaussian", with_spams=True, order="F"):
    rng = np.random.default_rng(2)
    X = make_design(kind, n, p, rng, order=order)
    Y = make_signals(X, k, 1, rng)
    y = Y[:, 0]
    peers = {"scikit-learn": partial(orthogonal_mp, X, y, n_nonzero_coefs=k, precompute=False)}
    if with_spams:
        peers["SPAMS"] = partial(run_spams, X, Y, k, 1)
    check_result, check_peer_result = make_checks(X, Y, k)
    return Job(
        solve=partial(sk.omp, X, y, n_nonzero=k),
        check_result=check_result,
        peers=peers,
        check_peer_result=check_peer_result,
        flop_count=n * p * (2 + k / 2),
        streamed_bytes=X.nbytes if X.nbytes > CACHE_BYTES else 0,
    )


def make_pylops_variants(operator, y, k):
    def solve(inner_count):
        options = {"niter_outer": k, "niter_inner": inner_count, "sigma": 0}
        return pylops.optimization.sparsity.omp(operator, y, **options)[0]

    return {f"PyLops: {count} inner steps": partial(solve, count) for count in (3, 5, 10, 40)}


def make_sparse_job(n, p, k):
    rng = np.random.default_rng(3)
    X = sparse.csc_array(make_design("sparse", n, p, rng, density=0.01))
    X = X @ sparse.diags_array(1 / sparse.linalg.norm(X, axis=0))
    Y = make_signals(X, k, 1, rng)
    y = Y[:, 0]
    dense_X = X.toarray(order="F")
    peers = make_pylops_variants(pylops.MatrixMult(X), y, k)
    peers["scikit-learn"] = partial(orthogonal_mp, dense_X, y, n_nonzero_coefs=k, precompute=False)
    return Job(
        solve=partial(sk.omp, X, y, n_nonzero=k),
        check_result=make_checks(dense_X, Y, k)[0],
        peers=peers,
        check_peer_result=partial(np.allclose, sk.omp(X, y, n_nonzero=k).coef, atol=1e-4),
        flop_count=p * k * k / 2,
        streamed_bytes=X.data.nbytes + X.indices.nbytes,
    )


def make_operator_job(n, p, k):
    rng = np.random.default_rng(4)
    X = designs.partial_fourier(p, rng.choice(p, n, replace=False))
    beta = np.zeros(p, complex)
    beta[rng.choice(p, k, replace=False)] = rng.standard_normal((k, 2)) @ [1, 1j]
    y = X @ beta
    operator = pylops.FunctionOperator(X.matvec, X.rmatvec, n, p, dtype=complex)
    return Job(
        solve=partial(sk.omp, X, y, n_nonzero=k, column_norms=1),
        check_result=lambda fit: np.allclose(fit.coef, beta, atol=1e-10),
        peers=make_pylops_variants(operator, y, k),
        check_peer_result=partial(np.allclose, beta, atol=1e-4),
        flop_count=k * (10 * p * np.log2(p) + 2 * p * k),
    )
