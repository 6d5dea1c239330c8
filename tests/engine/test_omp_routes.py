"""Every route of OMP matches the reference."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import sparsekit as sk
from tests.utils.oracles import assert_matches_projected_omp, assert_matches_reference
from tests.utils.problem_generators import generate_scaled_batch

INT8_X = "int8 X"
FULL_GRAM = "whole Gram matrix"
GRAM_ROWS = "Gram rows"


each_route = pytest.mark.parametrize(
    ("route", "convert", "n", "p", "signal_count"),
    [
        (INT8_X, np.asarray, 40, 200, 1),
        (INT8_X, np.asfortranarray, 300, 1000, 3),
        (FULL_GRAM, np.asarray, 40, 200, 300),
        (FULL_GRAM, np.asarray, 500, 30, 1),
        (FULL_GRAM, np.asarray, 5000, 30, 20),
        (FULL_GRAM, sparse.csr_array, 40, 200, 300),
        (GRAM_ROWS, np.asarray, 2000, 200, 1),
        (GRAM_ROWS, sparse.csc_array, 40, 200, 3),
        (GRAM_ROWS, aslinearoperator, 40, 200, 1),
    ],
)


@each_route
@pytest.mark.parametrize("positive", [False, True])
def test_omp_matches_reference(route, convert, n, p, signal_count, positive, get_routes):
    X, Y = generate_scaled_batch(n, p, signal_count)
    fits = sk.omp(convert(X), Y, n_nonzero=12, positive=positive)
    assert get_routes() == {route}
    for i in range(0, signal_count, 37):
        assert_matches_reference(fits[i], X, Y[:, i], 12, positive)


@each_route
@pytest.mark.parametrize("variant", ["real", "complex", "masked"])
def test_initial_support_matches_projected_omp(
    route, convert, n, p, signal_count, variant, get_routes
):
    X, Y = generate_scaled_batch(n, p, signal_count)
    rng = np.random.default_rng(1)
    if variant == "complex":
        X = X + 1j * rng.normal(size=X.shape)
    is_observed = rng.random(Y.shape) < (0.8 if variant == "masked" else 1)
    supports = rng.random((p, signal_count)).argsort(axis=0)[:5]
    sizes = (4 + np.arange(signal_count)) % 6
    supports[np.arange(5)[:, None] >= sizes] = -1
    mask = is_observed if variant == "masked" else None
    fits = sk.omp(convert(X), Y, n_nonzero=12, initial_support=supports, mask=mask)
    assert variant == "masked" or get_routes() == {route}
    for i in {*range(min(signal_count, 6)), signal_count - 1}:
        rows = is_observed[:, i]
        assert_matches_projected_omp(fits[i], X[rows], Y[rows, i], supports[: sizes[i], i], 12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("X_type", "y_type"), ["dd", "fd", "DD", "dD"])
def test_large_X_is_read_in_place(X_type, y_type, order, get_routes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(301, 1003, 2)) @ [1, 1j]
    y = rng.normal(size=(301, 2)) @ [1, 1j]
    X = np.array(X if X_type == "D" else X.real, X_type, order=order)
    y = y if y_type == "D" else y.real
    is_observed = rng.random(301) < 0.7
    assert_matches_reference(sk.omp(X, y, n_nonzero=40), X, y, 40)
    assert_matches_reference(
        sk.omp(X, y, n_nonzero=40, mask=is_observed), X[is_observed], y[is_observed], 40
    )
    assert get_routes() == {INT8_X}


@pytest.mark.parametrize("n", [7, 1001, 2**15])
def test_worst_case_int8_rounding(n, get_routes):
    # Column 0 rounds down in every row but the first, and column 1, which scores less, up.
    X = np.zeros((n, 3))
    X[0, :2] = 127
    X[1:, :2] = [0.4999, 0.5001]
    y = np.ones(n)
    y[0] = 0
    X[-1 - n // 2000 :, 1] *= -1
    assert sk.omp(X, y, n_nonzero=1, mask=y < 2).support.tolist() == [0]
    X[:, 2] = 1  # the largest possible sum of products
    assert sk.omp(X, y, n_nonzero=1, mask=y < 2).support.tolist() == [2]
    assert get_routes() == {INT8_X}


def test_column_with_tiny_observed_norm_can_be_selected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 90))
    is_observed = np.arange(40) < 25
    X[~is_observed] *= 10.0 ** rng.integers(0, 60, 90)
    y = rng.normal(size=40)
    assert_matches_reference(
        sk.omp(X, y, n_nonzero=12, mask=is_observed), X[is_observed], y[is_observed], 12
    )


@pytest.mark.parametrize("positive", [False, True])
def test_parallel_int8_products_match_reference(positive, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 3)
    for module in ("int8_matrix", "int8_driver"):
        monkeypatch.setattr(f"sparsekit._engine.omp.{module}.MIN_BYTES_PER_THREAD", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1500))
    y = rng.normal(size=200)
    assert_matches_reference(
        sk.omp(X, y, n_nonzero=150, positive=positive), X, y, 150, positive=positive
    )
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        sk.omp(X, y, n_nonzero=1)


def test_one_signal_uses_int8_up_to_a_quarter_of_the_columns(get_routes):
    X, Y = generate_scaled_batch(400, 400)
    assert_matches_reference(sk.omp(X, Y[:, 0], n_nonzero=100), X, Y[:, 0], 100)
    assert get_routes() == {INT8_X}


def test_int8_falls_back_to_gram_rows_on_coherent_columns(get_routes):
    rng = np.random.default_rng(0)
    X = 1 + 1e-3 * rng.normal(size=(200, 1000))
    y = rng.normal(size=200)
    assert_matches_reference(sk.omp(X, y, n_nonzero=20), X, y, 20)
    assert get_routes() == {INT8_X, GRAM_ROWS}


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("noise", [1e-9, 0.01, 10])
@pytest.mark.parametrize("design", ["Gaussian", "DCT", "sparse"])
def test_incremental_scores_match_reference(design, noise, positive, get_routes):
    rng = np.random.default_rng(0)
    X = sk.designs.overcomplete_dct(300, 1100) if design == "DCT" else rng.normal(size=(300, 1100))
    coefs = abs(rng.normal(size=(1100, 8))) * (rng.random((1100, 8)) < 0.05)
    Y = X @ coefs + noise * rng.normal(size=(300, 8))
    if design == "sparse":  # the signals take turns, since each waits for Gram rows
        fits = sk.omp(sparse.csc_array(X), Y, n_nonzero=40, positive=positive)
    else:
        fits = sk.omp(X, np.tile(Y, 8), n_nonzero=40, positive=positive)
    assert get_routes() == {GRAM_ROWS if design == "sparse" else FULL_GRAM}
    for i in range(8):
        assert_matches_reference(fits[i], X, Y[:, i], 40, positive)


def test_incremental_scores_allow_for_the_largest_pending_change(get_routes):
    # Columns 0 to 15 are selected in order. Fitting column 16 then changes the coefficient of
    # column 15 by 0.4, which raises the score of column 17 from 0.25 to 0.49, above column 18's.
    X = np.zeros((100, 1100))
    X[:19, :19] = np.eye(19)
    X[[15, 16], 16] = [0.4, np.sqrt(1 - 0.4**2)]
    X[[15, 17], 17] = [0.6, 0.8]
    y = np.r_[np.linspace(9, 5, 16), 0.84**0.5, 0.49 / 0.8, 0.48, np.zeros(81)]
    fits = sk.omp(X, np.tile(y[:, None], 64), n_nonzero=18)
    assert get_routes() == {FULL_GRAM}
    assert fits[0].support.tolist() == list(range(18))
