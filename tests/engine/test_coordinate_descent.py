"""Coordinate descent gives the homotopy's solution, or passes the problem to the homotopy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsekit as sk
from sparsekit import reference
from sparsekit._engine.coordinate_descent import column_cache, dispatch, driver, subproblem
from sparsekit._engine.coordinate_descent.driver import CoordinateDescent
from sparsekit._engine.matrices.sparse import CenteredSparse
from sparsekit.estimators import HomotopyLasso
from sparsekit.solvers.inputs import as_matrix
from tests.utils import problem_generators
from tests.utils.oracles import compute_kkt_violation

DESCENT = "coordinate descent"
CONVERTERS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, aslinearoperator]


@pytest.fixture
def force_descent(monkeypatch):
    """Give small problems the route, the several working sets and the budget of large ones."""
    monkeypatch.setattr(dispatch, "MIN_RANK", 1)
    monkeypatch.setattr(driver, "MIN_WORKING_SET_SIZE", 4)
    monkeypatch.setattr(subproblem, "MIN_CALL_COUNT", 40)


def generate_problem(n, p, lambda_ratio, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * rng.uniform(0.5, 2, p) * (rng.random((n, p)) < density)
    y = rng.normal(size=n)
    return X, y, lambda_ratio * abs(X.T @ y).max()


def assert_same_solution(actual, expected):
    assert np.array_equal(actual != 0, expected != 0)
    np.testing.assert_allclose(actual, expected, atol=1e-6 * abs(expected).max())


@pytest.mark.usefixtures("force_descent")
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize("shape", [(90, 40), (40, 150)])
def test_solution_matches_reference(shape, convert, positive, get_routes):
    X, y, lam = generate_problem(*shape, lambda_ratio=0.15)
    coef = sk.lasso(convert(X), y, lam, positive=positive).coef
    assert get_routes() == {DESCENT}
    lambdas, coefs = reference.homotopy(X, y, positive=positive)
    assert_same_solution(coef, np.array([np.interp(-lam, -lambdas, row) for row in coefs]))
    assert compute_kkt_violation(X, y, lam, coef, positive=positive) < 1e-9


@pytest.mark.usefixtures("force_descent")
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(
    "generate", problem_generators.WELL_CONDITIONED + problem_generators.ILL_CONDITIONED
)
def test_solution_is_optimal_with_independent_columns_for_every_generator(generate, positive):
    tolerance = 1e-6 if generate in problem_generators.ILL_CONDITIONED else 1e-9
    for seed in range(6):
        X, y = generate(np.random.default_rng(seed))
        lambda_max = abs(X.T @ y).max()
        if lambda_max < 1e-13 * abs(X).max() * abs(y).max():
            continue
        for lam in lambda_max * np.array([2, 0.5, 0.05]):
            coef = sk.lasso(X, y, lam, positive=positive).coef
            assert compute_kkt_violation(X, y, lam, coef, positive=positive) <= tolerance
            columns = problem_generators.normalize_columns(X[:, coef != 0])
            assert np.linalg.matrix_rank(columns) == np.count_nonzero(coef)


@pytest.mark.parametrize("convert", CONVERTERS)
def test_only_the_first_duplicate_column_is_used(convert, get_routes):
    X, y, lam = generate_problem(400, 260, lambda_ratio=0.1)
    coef = sk.lasso(convert(np.c_[X, -X, X]), y, lam).coef
    assert get_routes() == {DESCENT}
    assert_same_solution(coef, np.r_[sk.homotopy(X, y).at(lam), np.zeros(520)])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
def test_one_dependent_column_gives_the_solution_on_the_path(convert):
    X, y, lam = generate_problem(400, 260, lambda_ratio=0.1)
    largest_columns = np.argsort(-sk.lasso(X, y, lam).coef)[:3]
    X = np.c_[X[:, largest_columns].mean(axis=1), X]
    assert_same_solution(sk.lasso(convert(X), y, lam).coef, sk.homotopy(X, y).at(lam))


@pytest.mark.parametrize(
    ("rows", "is_centered", "expected"),
    [
        ([[1, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]], False, True),
        ([[1, 0, 1], [0, 1, 1], [0, 0, 0], [0, 0, 0]], False, False),
        ([[1, 0, 1, 0], [0, 1, 1, 1], [0, 0, 0, 1], [0, 0, 1e-12, 0]], False, False),
        ([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]], True, True),
        ([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 1]], True, False),
    ],
)
def test_independence_of_sparse_columns(rows, is_centered, expected):
    X = sparse.csc_array(rows, dtype=float)
    cache = column_cache.SparseColumnCache(CenteredSparse(X) if is_centered else as_matrix(X))
    working_set = cache.load_working_set(np.arange(X.shape[1]), positive=False)
    assert subproblem.are_columns_independent(cache, working_set) == expected


def test_centered_indicator_columns_give_the_solution_on_the_path():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(40)[rng.integers(0, 40, 900)] for _ in range(8)])
    X -= X.mean(axis=0)
    y = rng.normal(size=900)
    for lam in abs(X.T @ y).max() * np.array([0.01, 0.003, 0.001]):
        expected = sk.homotopy(X, y, min_lambda=lam).at(lam)
        assert_same_solution(sk.lasso(X, y, lam).coef, expected)


@pytest.mark.parametrize("relative_offset", [0, 1e-11])  # of λ_max, as rounding error may give
def test_coefficients_are_exactly_zero_at_a_knot(relative_offset, get_routes):
    X, y, _ = generate_problem(400, 260, lambda_ratio=0)
    path = sk.homotopy(X, y)
    for knot in range(120, 200, 10):
        lam = path.lambdas[knot] - relative_offset * path.lambdas[0]
        assert_same_solution(sk.lasso(X, y, lam).coef, path.coefs[:, knot])
    assert DESCENT in get_routes()


def test_homotopy_solves_the_working_sets_of_a_coherent_dictionary():
    X = sk.designs.overcomplete_dct(256, 2000)
    y = np.random.default_rng(0).normal(size=256)
    lam = 0.3 * abs(X.T @ y).max()
    solver = CoordinateDescent(as_matrix(X), y, positive=False)
    assert solver.minimize_exactly(lam)
    assert solver.homotopy_count > 0
    expected = sk.homotopy(X, y, min_lambda=lam).at(lam)
    assert_same_solution(solver.get_coefficients().to_dense()[:, 0], expected)


@pytest.mark.parametrize("positive", [False, True])
def test_sparse_matrix_with_an_intercept_matches_the_centered_path(positive, get_routes):
    X, y, lam = generate_problem(500, 300, lambda_ratio=0.05, density=0.3)
    X = abs(X)
    model = HomotopyLasso(lam / 500, positive=positive).fit(sparse.csc_array(X), y + 5)
    assert get_routes() == {DESCENT}
    path = sk.homotopy(X - X.mean(axis=0), y - y.mean(), positive=positive)
    assert_same_solution(model.coef_, path.at(lam))


@pytest.mark.parametrize(("lambda_ratio", "uses_descent"), [(0.05, True), (0.6, False)])
def test_batch_is_routed_by_its_support_size(lambda_ratio, uses_descent, get_routes):
    X, y, lam = generate_problem(900, 520, lambda_ratio)
    Y = np.c_[y, -y, 0 * y, np.roll(y, 1), np.roll(y, 2), y]
    lambdas = lam * np.array([1, 1, 1, 1, 1, 0])
    coef = sk.lasso(X, Y, lambdas).coef
    assert (DESCENT in get_routes()) == uses_descent
    assert compute_kkt_violation(X, Y, lambdas, coef) < 1e-9


@pytest.mark.parametrize("is_centered", [False, True])
def test_warm_starts_along_a_grid_meet_the_tolerance(is_centered):
    X, y, _ = generate_problem(500, 300, lambda_ratio=0, density=0.3)
    matrix = CenteredSparse(sparse.csc_array(X)) if is_centered else as_matrix(X)
    X = X - is_centered * X.mean(axis=0)
    solver = CoordinateDescent(matrix, y, positive=False)
    assert solver.lambda_max == pytest.approx(abs(X.T @ y).max())
    for lam in solver.lambda_max * np.geomspace(1, 1e-3, 12):
        assert solver.minimize(lam, tolerance=1e-6)
        assert compute_kkt_violation(X, y, lam, solver.get_coefficients().to_dense()) <= 1e-6


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    ("x_scale", "y_scale"), [(1e-60, 1e60), (1e60, 1e-90), (1e-170, 1e-100), (1e160, 1e100)]
)
def test_extreme_scales(x_scale, y_scale, convert):
    X, y, lam = generate_problem(300, 260, lambda_ratio=0.3)
    coef = sk.lasso(convert(x_scale * X), y_scale * y, lam * x_scale * y_scale).coef
    assert_same_solution(coef * x_scale / y_scale, sk.lasso(X, y, lam).coef)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_entry_raises(value, convert):
    X, y, lam = generate_problem(300, 260, lambda_ratio=2)
    X[7, 9] = value
    y[7] = 0
    with pytest.raises(ValueError, match="X contains NaN"):
        sk.lasso(convert(X), y, lam)


def test_homotopy_is_used_if_the_column_copies_do_not_fit(monkeypatch, get_routes):
    monkeypatch.setattr(column_cache, "COPY_BYTES", 8 * 300 * 20)
    X, y, lam = generate_problem(300, 260, lambda_ratio=0.3)
    assert compute_kkt_violation(X, y, lam, sk.lasso(X, y, lam).coef) < 1e-9
    assert DESCENT not in get_routes()


def test_float32_operator_is_solved_to_its_own_precision():
    X, y, lam = generate_problem(300, 260, lambda_ratio=0.3)
    X = X.astype(np.float32)
    operator = LinearOperator(
        X.shape,
        matvec=lambda coef: X @ coef.astype(X.dtype),
        rmatvec=lambda residual: residual.astype(X.dtype) @ X,
        dtype=X.dtype,
    )
    assert compute_kkt_violation(X, y, lam, sk.lasso(operator, y, lam).coef) < 1e-5


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("lambda_ratio", [1e-6, 1e-9, 1e-14])
def test_small_lambda_on_a_tall_matrix(lambda_ratio, convert, get_routes):
    X, y, lam = generate_problem(900, 260, lambda_ratio)
    coef = sk.lasso(convert(X), y, lam).coef
    assert DESCENT in get_routes()
    least_squares = np.linalg.lstsq(X, y)[0]
    expected = least_squares - lam * np.linalg.solve(X.T @ X, np.sign(least_squares))
    assert_same_solution(coef, expected)
    assert compute_kkt_violation(X, y, lam, coef) < 1e-9


@pytest.mark.parametrize(("k", "uses_descent"), [(5, False), (60, True)])
def test_small_lambda_recovers_the_exact_support_without_noise(k, uses_descent, get_routes):
    X, _, _ = generate_problem(900, 260, lambda_ratio=0)
    beta = np.r_[np.linspace(1, 2, k), np.zeros(260 - k)]
    assert_same_solution(sk.lasso(X, X @ beta, 1e-11).coef, beta)
    assert (DESCENT in get_routes()) == uses_descent


@pytest.mark.parametrize("column_scale", [1e-2, 1e-5, 1e-12])
def test_small_lambda_fits_a_column_in_small_units(column_scale):
    # The short column is orthogonal to the others, so only its own correlation reveals it.
    X = np.linalg.qr(generate_problem(900, 260, lambda_ratio=0)[0])[0]
    beta = np.r_[5e-6, np.ones(259)]
    scales = np.r_[column_scale, np.ones(259)]
    assert_same_solution(sk.lasso(X * scales, X @ beta, 1e-26).coef * scales, beta)


@pytest.mark.parametrize("scale", [1, 1e-42, 1e40])  # the last two are outside float32's range
def test_coarse_and_exact_solutions_can_alternate(scale):
    X, y, lam = generate_problem(500, 300, lambda_ratio=0.05)
    solver = CoordinateDescent(as_matrix(scale * X), y, positive=False)
    for tolerance in (1e-2, 3e-5, 1e-11):
        assert solver.minimize(lam * scale, tolerance)
        coefs = solver.get_coefficients().to_dense() * scale
        assert compute_kkt_violation(X, y, lam, coefs) <= 1.01 * tolerance
    assert solver.homotopy_count == 0


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize("shape", [(1200, 520), (800, 1100)])
def test_residual_norm_matches_the_path(shape, convert, positive, get_routes):
    X, y, lam = generate_problem(*shape, lambda_ratio=0.12)
    path = sk.homotopy(X, y, min_lambda=lam, positive=positive)
    target = np.linalg.norm(y - X @ path.at(lam))
    fit = sk.lasso(convert(X), y, residual_norm=target, positive=positive)
    assert DESCENT in get_routes()
    assert_same_solution(fit.coef, path.at(lam))
    assert np.linalg.norm(y - X @ fit.coef) == pytest.approx(target, rel=1e-13)
    assert compute_kkt_violation(X, y, fit.lam, fit.coef, positive=positive) < 1e-9


def test_batch_of_residual_norms_mixes_the_routes(get_routes):
    X, y, _ = generate_problem(520, 700, lambda_ratio=0)
    Y = np.c_[y, y, X[:, :9].sum(axis=1), 0 * y, -y]
    targets = np.linalg.norm(Y, axis=0) * [0.99, 0.4, 1e-7, 1, 0.5]
    fits = sk.lasso(X, Y, residual_norm=targets)
    assert DESCENT in get_routes()
    np.testing.assert_allclose(np.linalg.norm(Y - X @ fits.coef, axis=0), targets, rtol=1e-8)
    assert compute_kkt_violation(X, Y, fits.lam, fits.coef) < 1e-9


def test_infeasible_residual_norm_raises_on_a_large_matrix():
    X, y, _ = generate_problem(1200, 520, lambda_ratio=0)
    with pytest.raises(ValueError, match="no β fits signal 0"):
        sk.lasso(X, y, residual_norm=0.1 * np.linalg.norm(y))


def test_homotopy_is_not_repeated_for_a_tolerance_that_it_cannot_meet(monkeypatch):
    monkeypatch.setattr(subproblem.Subproblem, "solve", lambda *_: False)
    X, y, lam = generate_problem(400, 200, lambda_ratio=0.1)
    solver = CoordinateDescent(as_matrix(X), y, positive=False)
    assert not solver.minimize(lam, tolerance=1e-20)
    assert solver.homotopy_count == 1


@pytest.mark.parametrize("shape", [(60, 20), (1200, 520)])
@pytest.mark.parametrize("entry", [1e90, 1e160, 1e250])
def test_residual_norm_is_met_with_one_extreme_column(shape, entry):
    X, y, _ = generate_problem(*shape, lambda_ratio=0)
    y += X.sum(axis=1)
    X[3, 7] = entry
    target = 0.4 * np.linalg.norm(y)
    coef = sk.lasso(X, y, residual_norm=target).coef
    assert np.linalg.norm(y - X @ coef) == pytest.approx(target)
