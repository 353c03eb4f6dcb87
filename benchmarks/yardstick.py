"""`tucker2` against the paper's alternating least squares, written plainly on SciPy.

The target is 99% of the energy that 20 textbook sweeps capture. The speed-up is the textbook's time
to reach it over the time of one default call of `tucker2`, which must reach it too.

    python -m benchmarks.yardstick                a quarter of the paper's size, in about a minute
    python -m benchmarks.yardstick --size full    the paper's size too, in about 20 minutes and 4 GB
"""

import resource
import time

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import Figure, in_fresh_process, report, size_parser, timed
from playwise.factorize import tucker2

SIZES = {"quarter": (21_600, 26_000, (175, 125)), "paper": (85_000, 104_297, (700, 500))}
MARKS = {"quarter": (4, None), "paper": (12, 2)}


def tensor(quests, players, seed=0):
    """Seven sparse quests x players slices: about 15 quests a player, chosen by level and taste."""
    rng = np.random.default_rng(seed)
    count = np.clip(rng.lognormal(np.log(15) - 0.5, 1.0, players).astype(int), 2, 400)
    player = np.repeat(np.arange(players), count)
    n = len(player)
    level = np.minimum(1 + (np.arange(n) - np.repeat(count.cumsum() - count, count)) // 3, 30)
    skill, taste = rng.normal(size=players)[player], rng.integers(0, 18, players)[player]
    difficulty = np.clip(level + np.rint(skill + rng.normal(size=n)), 1, 30).astype(int)
    kind = np.where(rng.random(n) < 0.6, taste, rng.integers(0, 18, n))
    group_size = quests // (30 * 18)
    quest = ((difficulty - 1) * 18 + kind) * group_size + (group_size * rng.random(n) ** 2).astype(int)
    build = np.minimum(rng.dirichlet([2, 2, 2], players)[player] * level[:, None], 10) / 10
    margin = skill - (difficulty - level) / 2
    accuracy = 1 / (1 + np.exp(-margin - rng.normal(size=n) / 2))
    health_lost = 1 / (1 + np.exp(margin + rng.normal(size=n) / 2))
    values = np.c_[level / 30, build, accuracy, health_lost, rng.beta(2, 5, n)]
    _, keep = np.unique(player * quests + quest, return_index=True)
    return [sp.csr_array((v, (quest[keep], player[keep])), shape=(quests, players)) for v in values[keep].T]


def polar(matrix):
    """The nearest matrix with orthonormal columns."""
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    return u @ vt


def textbook(slices, ranks):
    """Yield (seconds, energy) after 0 to 20 sweeps."""
    rng = np.random.default_rng(0)
    transposed = [y.T.tocsr() for y in slices]
    a, b = (np.linalg.qr(rng.normal(size=shape))[0] for shape in zip(slices[0].shape, ranks, strict=True))
    start = time.perf_counter()
    for _ in range(21):
        cores, a_target = [], 0
        for y in slices:
            yb = y @ b
            cores.append(a.T @ yb)
            a_target = a_target + yb @ cores[-1].T
        yield time.perf_counter() - start, sum((w**2).sum() for w in cores)
        a = polar(a_target)
        b = polar(sum((yt @ a) @ w for yt, w in zip(transposed, cores, strict=True)))


def captured(slices, factors):
    """The data's energy less the factors' squared error, so that faulty factors cannot score well."""
    a, b = np.asarray(factors.A, float), np.asarray(factors.B, float)
    gram_a, gram_b = a.T @ a, b.T @ b
    cores = np.asarray(factors.W, float)
    return sum(
        ((2 * (a.T @ (y @ b)) - gram_a @ w @ gram_b) * w).sum() for y, w in zip(slices, cores, strict=True)
    )


def figures(size: str) -> list[Figure]:
    quests, players, ranks = SIZES[size]
    tucker2(tensor(2160, 2600), ranks=(20, 15), seed=0)  # Compiles the kernels.
    slices = tensor(quests, players)
    factors, seconds = timed(lambda: tucker2(slices, ranks=ranks, seed=0))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    assert factors.W.shape == (7, *ranks)
    energy = captured(slices, factors)
    sweeps = list(textbook(slices, ranks))
    best = sweeps[-1][1]
    baseline = next(t for t, e in sweeps if e >= 0.99 * best)
    speed_up, memory = MARKS[size]
    return [
        Figure(f"{size}: speed-up", baseline / seconds, "times", at_least=speed_up),
        Figure(f"{size}: energy against 20 textbook sweeps", energy / best, at_least=0.99),
        Figure(f"{size}: time", seconds, "s"),
        Figure(f"{size}: peak memory", peak_gb, "GB", at_most=memory),
    ]


def main():
    sizes = list(SIZES) if size_parser(__doc__).parse_args().size == "full" else ["quarter"]
    report(figure for size in sizes for figure in in_fresh_process(figures, size))


if __name__ == "__main__":
    main()
