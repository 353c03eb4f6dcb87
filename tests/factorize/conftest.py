import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module")
def one_blas_thread():
    """On a busy machine the references' tiny products spend minutes waiting for a second BLAS thread."""
    with threadpool_limits(1, "blas"):
        yield
