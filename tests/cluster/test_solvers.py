"""Tucker-2's path for large tensors, over two worker processes, against one machine."""

import os
import signal

import numpy as np
import pytest
import scipy.sparse as sp
from distributed import Client
from numpy.testing import assert_allclose

from playwise.cluster.remote_blocks import Remote
from playwise.factorize import tucker2

rng = np.random.default_rng(0)
PLAYED = rng.random((120, 300)) < 0.6 / np.sqrt(np.arange(1, 121))[:, None]
DENSE = PLAYED * (1 + np.array([0, 3, 2])[:, None, None] * rng.normal(size=(3, 120, 300)))
SLICES = [sp.csc_array(matrix) for matrix in DENSE]


def in_blocks(client, slices):
    return Remote.of(client, [[y[:, span] for y in slices] for span in (slice(0, 130), slice(130, 300))])


def error(factors):
    return np.linalg.norm(DENSE - factors.A @ factors.W @ factors.B.T) / np.linalg.norm(DENSE)


def test_tucker_survives_a_killed_worker(client, killer):
    alone = tucker2(SLICES, (12, 9), tolerance=2e-4)
    progress = killer("Factorizing", 1)
    together = tucker2(in_blocks(client, SLICES), (12, 9), tolerance=2e-4, progress=progress)
    assert together.sweeps > 1
    assert error(together) == pytest.approx(error(alone), rel=1e-3)
    assert_allclose(together.B.T @ together.B, np.eye(9), atol=1e-4)


def test_new_workers_take_over_after_all_were_lost_at_once(local_cluster):
    with local_cluster(n_workers=1) as cluster, Client(cluster, set_as_default=False) as alone:
        blocks = Remote.of(alone, [[1, 2], [3]])
        assert blocks.sum(sum) == 6
        os.kill(*alone.run(os.getpid).values(), signal.SIGKILL)
        assert blocks.sum(len) == 3
