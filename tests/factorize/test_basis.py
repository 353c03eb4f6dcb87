import numpy as np
import pytest
from numpy.testing import assert_allclose

from playwise.factorize.basis import orthonormalize
from playwise.factorize.workers import start_workers

pytestmark = pytest.mark.usefixtures("one_blas_thread")


@pytest.mark.parametrize(
    "singular_values",
    [np.ones(150), np.logspace(0, -2.5, 150), np.logspace(0, -7, 20), np.r_[1, 1, 0, 0], np.zeros(3)],
    ids=["one pass", "two passes", "ill-conditioned", "rank-deficient", "zero"],
)
def test_orthonormalize_is_a_qr_factorization(singular_values):
    rng = np.random.default_rng(0)
    width = len(singular_values)
    left, right = (np.linalg.qr(rng.normal(size=(rows, width)))[0] for rows in (2500, width))
    matrix = (left * singular_values @ right).astype(np.float32)
    basis = matrix.copy()
    with start_workers() as workers:
        triangle = orthonormalize(basis, workers)
    assert_allclose(basis.T @ basis, np.eye(width), atol=1e-5)
    assert_allclose(basis @ triangle, matrix, atol=1e-6)
    assert not np.tril(triangle, -1).any()
