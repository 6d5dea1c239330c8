"""The rows of the published table."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.estimator_jobs import make_estimator_job
from benchmarks.lasso_jobs import make_codes_job, make_large_job, make_path_job
from benchmarks.omp_jobs import make_batch_job, make_operator_job, make_signal_job, make_sparse_job
from benchmarks.problems import Job


class Row(NamedTuple):
    target: float  # the ratio to reach; 1 marks a job that suits the peer
    make_job: Callable[[], Job]


ROWS: dict[str, Row] = {}


def add_row(title, target, make_job, **settings):
    """Add a row. `title` is formatted with the `settings`, which are passed to `make_job`."""
    title = title.format(shape="{n}×{p}".format(**settings), **settings)
    ROWS[title] = Row(target, partial(make_job, **settings))


def add_batch(target, suffix="", **settings):
    title = "Batch OMP {shape}, k={k}, {signal_count:,} signals"
    add_row(title + suffix, target, make_batch_job, **settings)


def add_signal(target, suffix="", **settings):
    add_row("One signal {shape}, k={k}" + suffix, target, make_signal_job, **settings)


def add_path(target, suffix="", **settings):
    method = "LARS" if settings.get("method") == "lar" else "Lasso"
    add_row(method + " path {shape}" + suffix, target, make_path_job, **settings)


def add_codes(target, suffix="", **settings):
    title = "Lasso codes {shape}, {signal_count:,} signals"
    add_row(title + suffix, target, make_codes_job, **settings)


def add_lasso(target, suffix="", **settings):
    title = "Path {shape} to" if settings.get("as_path") else "Lasso {shape} at"
    add_row(title + " {lambda_ratio} λ_max" + suffix, target, make_large_job, **settings)


def add_estimator(name, target, suffix="", **settings):
    add_row("{name} {shape}" + suffix, target, make_estimator_job, name=name, **settings)


add_batch(3, n=64, p=256, k=8, signal_count=20_000)
add_batch(3, n=64, p=256, k=8, signal_count=2000)
add_batch(3, n=256, p=1024, k=32, signal_count=4000)
add_batch(3, n=512, p=2048, k=64, signal_count=2000)
add_batch(3, n=400, p=1800, k=56, signal_count=600)
add_batch(2.5, n=48, p=200, k=6, signal_count=10_000)
add_batch(2.5, n=32, p=128, k=4, signal_count=10_000)
add_batch(3, ", DCT", n=100, p=441, k=12, signal_count=10_000, kind="DCT")
add_batch(3, ", DCT", n=300, p=1100, k=30, signal_count=4000, kind="DCT")
add_batch(3, ", row-major", n=64, p=256, k=8, signal_count=20_000, order="C")
add_batch(2, ", float32", n=64, p=256, k=8, signal_count=20_000, dtype="f")
add_batch(2, ", float32", n=256, p=1024, k=32, signal_count=4000, dtype="f")
add_batch(2, ", masked", n=64, p=256, k=8, signal_count=20_000, masked=True)
add_batch(2, ", masked", n=256, p=1024, k=32, signal_count=1000, masked=True)

add_signal(4, ", row-major", n=1000, p=5000, k=100, order="C")
add_signal(4, n=1000, p=5000, k=100)
add_signal(4, n=2000, p=20_000, k=100, with_spams=False)  # SPAMS forms the whole Gram matrix
add_signal(4, n=1200, p=3000, k=100)
add_signal(4, ", DCT", n=1500, p=7000, k=80, kind="DCT")
add_signal(5, ", beside scikit-learn", n=64, p=256, k=8, with_spams=False)
add_signal(1, n=64, p=256, k=8)
add_row("One signal {shape}, k={k}, sparse", 2, make_sparse_job, n=2000, p=10_000, k=50)
add_row("One signal {shape}, k={k}, FFT operator", 2, make_operator_job, n=8192, p=65_536, k=100)

add_path(3, n=2000, p=200)
add_path(3, n=5000, p=1000)
add_path(3, n=2000, p=200, method="lar")
add_path(3, n=5000, p=1000, method="lar")
add_path(2, n=200, p=2000)
add_path(2, ", DCT", n=250, p=1500, kind="DCT")
add_path(2, ", DCT", n=100, p=5000, kind="DCT")
add_path(5, ", diabetes, beside scikit-learn", n=442, p=10, kind="diabetes", with_spams=False)
add_path(1, ", diabetes", n=442, p=10, kind="diabetes")

add_codes(2.5, n=64, p=256, k=8, signal_count=10_000)
add_codes(2.5, ", row-major", n=64, p=256, k=8, signal_count=10_000, order="C")
add_codes(2.5, n=256, p=1024, k=32, signal_count=2000)
add_codes(2.5, ", DCT", n=100, p=441, k=12, signal_count=5000, kind="DCT")
add_codes(2.5, ", λ={lam}", n=81, p=324, k=10, signal_count=6000, lam=0.1)
add_codes(2.5, ", λ={lam}", n=200, p=900, k=25, signal_count=2000, lam=0.1)

add_lasso(2, n=500, p=20_000, lambda_ratio=0.05)
add_lasso(2.5, n=500, p=20_000, lambda_ratio=0.01)
add_lasso(2, ", row-major", n=500, p=20_000, lambda_ratio=0.05, order="C")
add_lasso(2, ", DCT", n=1000, p=8000, lambda_ratio=0.02, kind="DCT")
add_lasso(2.5, ", k={k}, cosine {cosine}", n=1300, p=9000, lambda_ratio=0.04, k=220, cosine=0.3)
add_lasso(1.5, ", k={k}", n=5000, p=1500, lambda_ratio=0.02, k=300)
add_lasso(1.5, ", k={k}, cosine {cosine}", n=3600, p=2200, lambda_ratio=0.02, k=650, cosine=0.5)
add_lasso(1.5, ", k={k}", n=3400, p=900, lambda_ratio=4e-6, k=200)
add_lasso(1.5, ", sparse", n=10_000, p=100_000, lambda_ratio=0.05, kind="sparse", k=100)
add_lasso(1.5, ", sparse", n=10_000, p=100_000, lambda_ratio=0.01, kind="sparse", k=100)
add_lasso(1, ", sparse, k={k}", n=10_000, p=100_000, lambda_ratio=0.05, kind="sparse", k=500)
add_lasso(2.5, ", sparse, k={k}", n=14_000, p=70_000, lambda_ratio=0.02, kind="sparse", k=1500)
add_lasso(1, ", sparse, k={k}", n=45_000, p=7000, lambda_ratio=0.02, kind="sparse", k=2200)
add_lasso(1, ", sparse, k={k}", n=36_000, p=4500, lambda_ratio=4e-6, kind="sparse", k=900)
add_lasso(2, n=500, p=20_000, lambda_ratio=0.02, as_path=True)
add_lasso(2, ", sparse", n=10_000, p=100_000, lambda_ratio=0.02, kind="sparse", as_path=True, k=100)

add_estimator("HomotopyLassoCV", 3, ", diabetes", n=442, p=10, kind="diabetes")
add_estimator("HomotopyLassoCV", 3, ", beside LassoLarsCV", n=1000, p=200, with_lasso_cv=False)
add_estimator("HomotopyLassoCV", 3, ", beside LassoLarsCV", n=200, p=2000, with_lasso_cv=False)
add_estimator("HomotopyLassoCV", 1, n=1000, p=200)
add_estimator("HomotopyLassoCV", 1, n=200, p=2000)
add_estimator("HomotopyLassoCV", 5, n=20_000, p=100)
add_estimator("HomotopyLassoCV", 5, ", cosine {cosine}", n=200_000, p=30, cosine=0.5)
add_estimator("HomotopyLassoCV", 1.5, ", k={k}", n=3000, p=1500, k=100)
add_estimator(
    "HomotopyLassoCV", 1, ", sparse, k={k}", n=3000, p=8000, k=200, kind="sparse", density=0.005
)
add_estimator("OMPRegressorCV", 3, ", diabetes", n=442, p=10, kind="diabetes")
add_estimator("OMPRegressorCV", 3, n=1000, p=500)
add_estimator("OMPRegressorCV", 3, n=200, p=2000)
add_estimator("OMPRegressorCV", 3, n=20_000, p=100)
add_estimator("OMPRegressorCV", 3, ", cosine {cosine}", n=200_000, p=30, cosine=0.5)
add_estimator("HomotopyLasso", 1.5, n=20_000, p=100)
add_estimator("HomotopyLasso", 1.5, ", cosine {cosine}", n=200_000, p=30, cosine=0.5)
add_estimator("HomotopyLasso", 3, ", 200 responses", n=200, p=500, response_count=200)
add_estimator("OMPRegressor", 3, ", 200 responses", n=200, p=500, response_count=200)
