"""Each kernel, and each product built on one, against its plain NumPy twin."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from playwise.factorize import kernels
from playwise.factorize.tensor import SparseTensor, principal_components
from playwise.factorize.thread_pool import BLOCK_ROWS, start_pool


def sample(slices, rows, width):
    """A tensor, its dense twin and a factor; rows hold from no cells to all 11, to reach every loop."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(slices, rows, 11)) * (rng.random((slices, rows, 11)) < 0.7)
    dense *= np.arange(11) < np.arange(rows)[:, None] % 12
    tensor, scale = SparseTensor.from_slices([sp.csr_array(matrix) for matrix in dense])
    return tensor, dense / scale, rng.standard_normal((11, width), np.float32)


@pytest.mark.parametrize(("slices", "width"), [(1, 1), (3, 5), (7, 70)])
def test_multiply_kernel(slices, width):
    tensor, dense, factor = sample(slices, 24, width)
    out = np.full((24, slices, width), np.nan, np.float32)
    kernels.multiply(tensor.offsets, tensor.columns, tensor.values, factor, out)
    assert_allclose(out, (dense @ factor).transpose(1, 0, 2), atol=1e-5)


@pytest.mark.parametrize(("slices", "width"), [(1, 1), (3, 5), (7, 70)])
def test_gram_kernel(slices, width):
    tensor, dense, factor = sample(slices, 24, width)
    out = np.ones_like(factor)
    kernels.add_gram_product(tensor.offsets, tensor.columns, tensor.values, factor, out)
    assert_allclose(out, 1 + sum(y.T @ y @ factor for y in dense), atol=1e-4)


@pytest.mark.parametrize(("slices", "width"), [(1, 1), (3, 5), (7, 300)])
def test_row_kernel(slices, width):
    tensor, dense, factor = sample(slices, 24, width)
    for row in range(24):
        out = np.full((slices, width), np.nan, np.float32)
        kernels._multiply_row(*tensor.offsets[row : row + 2], tensor.columns, tensor.values, factor, out)
        assert_allclose(out, dense[:, row] @ factor, atol=1e-5)


def test_prefetching_changes_nothing():
    _, _, factor = sample(1, 24, 300)
    before = factor.copy()
    for row in range(len(factor)):
        kernels._prefetch_row(np.int64(factor.ctypes.data), factor.strides[0], row)
    assert_array_equal(factor, before)


def compressed(dense):
    """The offsets, columns and values of the cells of (rows, columns, slices) that are not all zero."""
    filled = dense.any(axis=2)
    return np.append(0, filled.sum(axis=1).cumsum()), filled.nonzero()[1].astype(np.int32), dense[filled]


@pytest.mark.parametrize("tolerance", [0.0, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_difference_kernel(seed, tolerance):
    rng = np.random.default_rng(seed)
    own, other = (rng.integers(3, size=(2, 30, 6, 2)) * (rng.random((2, 30, 6, 1)) < 0.4)).astype(np.float32)
    differs = (np.abs(own - other) > tolerance).any(axis=2, keepdims=True)
    found = kernels.difference(compressed(own), compressed(other), tolerance)
    for part, expected in zip(found, compressed((own - other) * differs), strict=True):
        assert_array_equal(part, expected)


def test_products_over_several_blocks():
    rows = 2 * BLOCK_ROWS + 5
    tensor, dense, factor = sample(3, rows, 70)
    rng = np.random.default_rng(1)
    coefficients, left = (
        rng.standard_normal((3, 70, 4), np.float32),
        rng.standard_normal((rows, 4), np.float32),
    )
    combined, filtered = np.empty((rows, 4), np.float32), factor.copy()
    with threadpool_limits(2, "blas"), start_pool() as pool:
        assert_allclose(tensor.multiply(factor, pool), np.hstack(dense @ factor), atol=1e-5)
        assert_allclose(tensor.project(left, factor, pool), left.T @ dense @ factor, atol=1e-3)
        assert_allclose(
            tensor.transposed().project(factor, left, pool).mT, left.T @ dense @ factor, atol=1e-3
        )
        products = np.hstack(dense @ factor)
        assert_allclose(tensor.product_gram(factor, pool), products.T @ products, atol=0.01)
        tensor.combine(factor, np.vstack(coefficients), combined, pool)
        tensor.apply_gram(filtered, 100.0, pool)
    assert_allclose(combined, (dense @ factor @ coefficients).sum(axis=0), atol=1e-4)
    assert_allclose(filtered, sum(y.T @ y @ factor for y in dense) - 100 * factor, atol=0.02)


def test_gram_product_over_several_panels():
    tensor, dense, factor = sample(4, 24, 205)
    filtered = factor.copy()
    with start_pool() as pool:
        tensor.apply_gram(filtered, 2.0, pool)
    assert_allclose(filtered, sum(y.T @ y @ factor for y in dense) - 2 * factor, atol=1e-4)


def test_row_energies():
    tensor, dense, _ = sample(3, 24, 1)
    assert_allclose(tensor.row_energies(), (dense**2).sum(axis=(0, 2)), rtol=1e-5)


@pytest.mark.parametrize(("full_rows", "full_columns"), [(0, 0), (3, 0), (0, 3), (2, 3), (30, 40)])
def test_a_large_core_is_the_sum_of_the_busy_columns_and_the_rest(full_rows, full_columns):
    rng = np.random.default_rng(0)
    played = (np.arange(30)[:, None] < full_rows) | (np.arange(40) >= 40 - full_columns)
    dense = rng.uniform(-1, 1, (2, 30, 40)) * played
    tensor, scale = SparseTensor.from_slices([sp.csr_array(matrix) for matrix in dense])
    left, right = rng.standard_normal((30, 300), np.float32), rng.standard_normal((40, 250), np.float32)
    with start_pool() as pool:
        assert_allclose(tensor.project(left, right, pool) * scale, left.T @ dense @ right, atol=1e-3)


def test_slices_share_the_union_of_their_patterns():
    first = sp.coo_array(([1, 1, 4], ([0, 0, 1], [2, 2, 0])), shape=(2, 3))
    second = sp.csc_matrix([[-1, 0, -2], [0, 0, 0]])
    tensor, scale = SparseTensor.from_slices([first, second])
    assert scale == 4
    assert tensor.offsets.tolist() == [0, 2, 3]
    assert tensor.columns.tolist() == [0, 2, 0]
    assert tensor.values.tolist() == [[0, -0.25], [0.5, -0.5], [1, 0]]


@pytest.mark.parametrize(("omit", "kept"), [(0, [1, 2, 0]), (1.5, [1, 2]), (5.5, [1]), (99, [1])])
def test_principal_components_omit_the_weakest(omit, kept):
    assert_allclose(np.abs(principal_components(np.diag([1.0, 9.0, 4.0]), omit)), np.eye(3)[:, kept])
