"""Kernels: their algebra against NumPy and mpmath, and their cache in fresh processes."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import geomstats_warped as gw
from geomstats_warped.numerics.compiled.jit import MAX_LANES_SIZE, NOTICE
from geomstats_warped.numerics.matrices import covariance, hermitian, linalg, realification, stacks

SIZES = [1, 2, 3, 7, MAX_LANES_SIZE, MAX_LANES_SIZE + 1]


@pytest.mark.parametrize("n", SIZES)
def test_eigenvalues(n, rng):
    matrices = linalg.sym(rng.normal(size=(11, n, n)))
    matrices[0], matrices[1], matrices[2] = 0, np.eye(n), 1
    matrices[3] *= rng.random((n, 1)) < 0.5
    matrices[3] = np.tril(matrices[3]) + np.tril(matrices[3]).T
    for unit in (1.0, 1e-200, 1e200):
        values, vectors = stacks.eigh(unit * matrices)
        assert_allclose(linalg.from_spectrum(values / unit, vectors), matrices, atol=1e-12)
        alone = np.sort(stacks.eigh(unit * matrices, with_vectors=False)[0])
        assert_allclose(alone / unit, np.linalg.eigvalsh(matrices), atol=1e-12)


@pytest.mark.parametrize("n", SIZES)
def test_factors_and_congruences_of_any_layout(n, rng):
    roots = rng.normal(size=(n + 3, n, 22)).T[::-2]
    cov = np.asfortranarray(roots @ roots.mT)
    factored = covariance.factor(cov)
    assert_allclose(factored.factor, np.linalg.cholesky(cov), atol=1e-11)
    assert_allclose(stacks.congruence(factored.inverse, cov) - np.eye(n), 0, atol=1e-11)
    cov[4, 0, 0] = -1
    assert np.flatnonzero(~covariance.try_factor(cov)[1]).tolist() == [4]


@pytest.mark.parametrize("n", SIZES)
def test_hermitian_eigenvectors(n, rng):
    matrices = linalg.sym(rng.normal(size=(11, n, n, 2)) @ [1, 1j])
    matrices[0], matrices[1], matrices[2] = 0, np.eye(n), 1
    matrices[3] = 1j * matrices[3].imag
    matrices[4] *= np.where(np.eye(n), 1, 1e-160)
    for unit in (1.0, 1e-200, 1e200):
        values, axes = hermitian.eigh(unit * matrices)
        assert_allclose(axes.conj().mT @ axes - np.eye(n), 0, atol=1e-13)
        assert_allclose(matrices @ axes, axes * values[:, None] / unit, atol=1e-12)


@pytest.mark.parametrize("n", [1, 3, MAX_LANES_SIZE // 2, MAX_LANES_SIZE // 2 + 1])
def test_complex_congruences_by_any_form_of_the_frame(n, rng):
    frame, matrix = rng.normal(size=(2, 11, n, n, 2)) @ [1, 1j]
    lift = np.kron(frame.real, np.eye(2)) + np.kron(frame.imag, [[0, -1], [1, 0]])
    assert (realification.lift(frame) == lift).all()
    assert (realification.lower(lift) == frame).all()
    for given, meant in (frame, frame), (lift, frame), (frame.real, frame.real):
        u, V = stacks.split(stacks.transform(given, matrix[:, :, 0], matrix.mT), n)
        assert_allclose(u, (meant @ matrix)[:, :, 0], atol=1e-12)
        assert_allclose(V, linalg.sym(meant @ matrix.mT @ meant.conj().mT), atol=1e-12)
        assert (V.conj().mT == V).all()
        assert (stacks.congruence(given, matrix.mT) == V).all()


@pytest.mark.parametrize("decades", [2, 40])
def test_small_singular_values_keep_their_digits(decades, rng):
    scales = np.logspace(0, -decades, 5)
    matrix = rng.normal(size=(5, 5)) + 3 * np.eye(5)
    for graded in (matrix * scales, scales[:, None] * matrix):
        with mp.workdps(120):
            expected = sorted(map(float, mp.svd_r(mp.matrix(graded.tolist()), compute_uv=False)))
        assert_allclose(np.sort(stacks.svd(graded[None])[1][0]), expected, rtol=1e-12)


BELONGS = """
import geomstats_warped as gw
print(gw.MultivariateNormalDistributions(2).belongs([[0, 0, 2, 1, 1, 2], [0, 0, 1, 2, 2, 1]]))
"""


@pytest.fixture
def install(tmp_path):
    """Return a directory with a copy of the package that has compiled nothing."""
    source, ignore = Path(gw.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / source.name, ignore=ignore)
    return tmp_path


def start(directory, code=BELONGS, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-c", code],
        cwd=directory,
        env={**environment, "XDG_CACHE_HOME": str(directory / "cache"), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Return what a process printed, and how often it said that it compiles."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.strip(), errors.count(NOTICE)


def test_kernels_compile_when_called_and_again_after_an_edit(install):
    assert finish(start(install, "import geomstats_warped")) == ("", 0)
    assert not list(install.rglob("*.nbi"))
    together = [start(install), start(install)]
    assert {finish(process)[0] for process in together} == {"[ True False]"}
    assert finish(start(install)) == ("[ True False]", 0)
    # The kernel is in another file than the function that this breaks.
    helper = install / "geomstats_warped/numerics/compiled/dense.py"
    helper.write_text(helper.read_text("utf-8").replace("sqrt(rest)", "sqrt(abs(rest))"), "utf-8")
    assert finish(start(install)) == ("[ True  True]", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache by XDG_CACHE_HOME")
def test_an_install_that_cannot_be_written_to(install):
    # A file in the place of a directory stops even a user with every permission.
    (install / "geomstats_warped/numerics/matrices/__pycache__").touch()
    assert [finish(start(install))[1] for _ in range(2)] == [1, 0]
    shutil.rmtree(install / "cache")
    (install / "cache").touch()
    assert finish(start(install)) == ("[ True False]", 1)


def test_a_processor_without_vector_extensions(install):
    code = """
import geomstats_warped as gw
metric = gw.MultivariateNormalDistributions(2).metric
print(metric.dist([0, 0, 1, 0, 0, 1], [160000, 1200, 60000**2, 0, 0, 25**2]))
"""
    output, notices = finish(start(install, code, NUMBA_CPU_NAME="generic"))
    assert_allclose(float(output), 22.871436209136, rtol=1e-12)
    assert notices == 1


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_does_not_wait_for_a_kernel(tmp_path):
    code = """
import os, signal, threading
from geomstats_warped.numerics import chunks
signal.signal(signal.SIGINT, signal.default_int_handler)
def endless():
    print("running", flush=True)
    threading.Event().wait()
try:
    chunks.interruptibly(endless)
except KeyboardInterrupt:
    os._exit(7)
"""
    process = start(tmp_path, code)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 7
