"""QR and random matrices, whole and in blocks of rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from playwise.core.blocks import Local
from playwise.factorize.basis import gather_rows, orthonormalize, random_matrix, random_matrix_in_blocks
from playwise.factorize.thread_pool import start_pool

pytestmark = pytest.mark.usefixtures("one_blas_thread")


@pytest.mark.parametrize("cuts", [[], [2, 900]], ids=["whole", "in blocks"])
@pytest.mark.parametrize(
    "singular_values",
    [np.ones(150), np.logspace(0, -2.5, 150), np.logspace(0, -7, 20), np.r_[1, 1, 0, 0], np.zeros(3)],
    ids=["one pass", "two passes", "ill-conditioned", "rank-deficient", "zero"],
)
def test_orthonormalize_is_a_qr_factorization(singular_values, cuts):
    rng = np.random.default_rng(0)
    width = len(singular_values)
    left, right = (np.linalg.qr(rng.normal(size=(rows, width)))[0] for rows in (2500, width))
    matrix = (left * singular_values @ right).astype(np.float32)
    basis = matrix.copy()
    with start_pool() as pool:
        triangle = orthonormalize(Local(*np.split(basis, cuts)), pool)
    assert_allclose(basis.T @ basis, np.eye(width), atol=1e-5)
    assert_allclose(basis @ triangle, matrix, atol=1e-6)
    assert not np.tril(triangle, -1).any()


def test_a_random_matrix_does_not_depend_on_the_blocks():
    rows, one, other = Local(slice(0, 1), slice(1, 4), slice(4, 9)), *map(np.random.default_rng, (5, 5))
    plain = (np.random.default_rng(5).random((3, 9, 3), np.float32) - 0.5) * (12 / 9) ** 0.5
    for expected in plain:  # An odd count of values leaves half a draw over for the next call.
        assert_allclose(random_matrix((9, 3), one), expected, rtol=1e-6)
        assert_allclose(gather_rows(random_matrix_in_blocks(rows, (9, 3), other)), expected, rtol=1e-6)
