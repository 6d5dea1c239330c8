"""Sweeps resume from checkpoints, and never reuse stale ones."""

import importlib
import subprocess
import sys

import numpy as np
import pytest

from sparsekit import lab
from sparsekit.lab._experiments import checkpoints

SCRIPT = """
import functools, os, sys, numpy as np, helper
offset = 1
class Model:
    @functools.cached_property
    def value(self): return 10
    @classmethod
    def more(cls): return 20
@functools.cache
def cached(): return 30
def inner(): return offset + helper.shift() + Model().value + Model.more() + cached() + inner.gain
inner.gain = 40
def experiment(rng, size, x, fixed):
    sys.record_call(x)
    if rng.bit_generator.seed_seq.entropy[-1] == 0:  # so that a replay alone notices no edit
        return np.zeros(size)
    from package import late
    return np.full(size, x + fixed + inner() + late.value() + int(os.environ["MY_LEVEL"]))
table = lab.sweep(experiment, 2, keep="checkpoints", x=[1, 2], fixed=0)
"""


FILES = {
    "main.py": SCRIPT,
    "helper.py": "def shift(): return 50",
    "package/late.py": "import os\ndef value(): return 60 + int(os.environ['MY_LATE_LEVEL'])",
}


@pytest.fixture(autouse=True)
def clear_source_hashes():
    """An earlier test may have hashed the test modules under other environment variables."""
    checkpoints._hash_loaded_source.cache_clear()


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    """Runs FILES in a new namespace, after one edit. Returns the cells' sums and the calls."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("MY_LEVEL", "0")
    monkeypatch.setenv("MY_LATE_LEVEL", "0")
    (tmp_path / "package").mkdir()

    def run_sweep(old="", new="", stop_at=None):
        def record_call(x):
            calls.append(x)
            if x == stop_at:
                raise KeyboardInterrupt

        for name, source in FILES.items():
            (tmp_path / name).write_text(source.replace(old, new))
        importlib.invalidate_caches()
        monkeypatch.setattr(sys, "record_call", record_call, raising=False)
        calls = []
        namespace = {"__name__": "__main__", "lab": lab}
        try:
            exec((tmp_path / "main.py").read_text(), namespace)
        finally:
            for module in ("helper", "package", "package.late"):
                sys.modules.pop(module, None)
        return (2 * namespace["table"]["mean"]).tolist(), calls

    return run_sweep


def test_sweep_resumes_and_recomputes_corrupt_checkpoints(run_script, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_script(stop_at=2)
    assert run_script() == ([212, 213], [1, 2, 2])
    assert run_script("offset = 1", "\n\noffset = 1") == ([212, 213], [1, 2])
    for corrupt in (lambda t: t[:30], lambda t: "7", lambda t: t.replace('"mean": 1', '"mean": 2')):
        for file in (tmp_path / "checkpoints").iterdir():
            file.write_text(corrupt(file.read_text()))
        assert run_script() == ([212, 213], [1, 1, 2, 2])


@pytest.mark.parametrize("old", ["offset = 1", "fixed=0", "10", "20", "30", "40", "50", "60"])
def test_source_edit_invalidates_checkpoints(run_script, old):
    assert run_script()[0] == [212, 213]
    assert run_script(old, f"{old} + 1")[0] == [213, 214]


@pytest.mark.parametrize("variable", ["MY_LEVEL", "MY_LATE_LEVEL"])
def test_environment_change_invalidates_checkpoints(run_script, monkeypatch, variable):
    run_script()
    monkeypatch.setenv(variable, "1")
    assert run_script()[0] == [213, 214]


def test_replay_mismatch_invalidates_all_checkpoints(tmp_path):
    file = tmp_path / "level"

    def read_level(rng, size, first):
        return np.full(
            size, int(file.read_text()) * (rng.bit_generator.seed_seq.entropy[-1] >= first)
        )

    for level in (2, 4):
        file.write_text(str(level))
        table = lab.sweep(read_level, 2, keep=tmp_path, first=[0, 1])
        assert table["mean"].tolist() == [level, level / 2]


def test_a_fingerprint_is_the_same_in_another_process():
    script = """
from sparsekit import designs, lab
from sparsekit.lab._experiments.fingerprint import compute_fingerprint
def experiment(x): return x in {"a", "b", "c"} and designs.MIP_FAMILIES and lab.noises.L2
print(compute_fingerprint(experiment))
"""
    first, second = (subprocess.check_output([sys.executable, "-c", script]) for _ in range(2))
    assert first == second
