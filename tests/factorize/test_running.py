"""Fits in threads, under limits on threads, and in a process that can write no cache."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import playwise
from playwise.factorize import tucker2
from playwise.factorize.thread_pool import start_pool

SLICES = [sp.random_array((4500, 5000), density=1e-3, rng=seed) for seed in (0, 1)]


def fit(_=None):
    return tucker2(SLICES, (40, 6), tolerance=0.05).B


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_fits_from_several_threads_agree_and_give_blas_its_threads_back():
    before, alone = blas_threads(), fit()
    with ThreadPoolExecutor(3) as pool:
        for overlapping in pool.map(fit, range(3)):
            assert_array_equal(overlapping, alone)
        assert blas_threads() == before


@pytest.mark.parametrize("limit", [1, 2])
def test_the_pool_takes_the_place_of_blas_threads(limit):
    expected = fit()
    with threadpool_limits(limit, "blas"):
        with start_pool() as threads:
            assert threads.count == limit
            assert list(threads.map(lambda _: min(blas_threads()), 2, step=1)) == [1, 1]
        assert_allclose(fit(), expected, atol=1e-4)


def test_an_interrupted_fit_gives_blas_its_threads_back():
    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with threadpool_limits(2, "blas"):
        with pytest.raises(KeyboardInterrupt):
            tucker2(SLICES, (2, 2), progress=interrupt)
        assert blas_threads() == {2}


def test_runs_where_no_cache_can_be_written(tmp_path):
    copy = tmp_path / "playwise"
    shutil.copytree(Path(playwise.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    # A file where each cache folder would go stops root too, which permissions would not.
    blocker = copy / "factorize" / "__pycache__"
    blocker.touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocker))
    script = (
        "import scipy.sparse as sp, playwise.factorize as f;"
        "print(f.__file__, abs(f.tucker2([sp.csr_array([[3, 4]])], (1, 1)).W.item()), sep='\\n')"
    )
    environment = os.environ | folders | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    module, value = result.stdout.splitlines()
    assert Path(module).is_relative_to(copy)
    assert float(value) == pytest.approx(5)
    assert not list(tmp_path.rglob("*.nbi"))
