"""Nearest neighbours: an exact scan, or among many players a faiss index with exact re-ranking."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from playwise.core.arrays import Floats, Ints, top_k
from playwise.core.notes import warn
from playwise.quests.data.tensor_slices import Slicing
from playwise.quests.data.training import Learned
from playwise.quests.models.protocol import Fit
from playwise.quests.neighbours.kernels import NOISE
from playwise.quests.neighbours.scorer import Column, Neighbours, Search, column_of, nearest_first, widening

FEWEST_PLAYERS = 20_000
"""Below this, a request compares with every player."""
_TRAINING_KEYS = 64  # For each list.
_BLOCK = 20_000
_FINELY_CODED = 128  # Up to this width each number of a key gets a code, and above it each pair.
# The index is tuned on so many players, until it finds this share of so many neighbours of each.
_TRIALS, _RECALL, _NEIGHBOURS = 100, 0.93, 100
# The lists to probe, and the candidates to score for each neighbour that is wanted.
_EFFORTS = ((4, 2), (8, 2), (16, 2), (16, 3), (32, 4), (64, 8), (128, 16), (256, 32))
_WIDENINGS = 3


class Point(NamedTuple):
    coefficients: Any
    """What the space needs for exact cosines."""
    key: Floats
    """Its dot product with a player's key rises, roughly, with their cosine."""


class PlayerSpace(Protocol):
    def locate(self, columns: Sequence[Column]) -> Sequence[Point]: ...

    def similarities(self, point: Point, players: Ints | None = None) -> Floats:
        """The composite cosine with each of `players`, or with every fitted player."""

    def keys(self, players: Ints) -> Floats: ...


def search_in(space: PlayerSpace, fit: Fit) -> Search:
    return ExactSearch(space) if len(fit.training.log.players) < FEWEST_PLAYERS else IndexedSearch(space, fit)


class ExactSearch:
    def __init__(self, space: PlayerSpace) -> None:
        self.space = space

    def locate(self, columns: Sequence[Column]) -> Sequence[Point]:
        return self.space.locate(columns)

    def nearest(self, point: Point, depth: int) -> Iterator[Neighbours]:
        return widening(None, self.space.similarities(point), depth)


class IndexedSearch(ExactSearch):
    """IVF with 4-bit product quantization. The fit tunes `nprobe` and the oversampling for recall."""

    def __init__(self, space: PlayerSpace, fit: Fit) -> None:
        import faiss

        super().__init__(space)
        self._faiss: Any = faiss
        # Another version of faiss builds its own from the factors, and never reads this one's.
        built = fit.prepare("faiss_" + "_".join(faiss.__version__.split(".")[:2]), lambda: self._build(fit))
        self._index = self._faiss.deserialize_index(built["index"])
        self._effort: tuple[int, int] = tuple(built["effort"].tolist())

    def nearest(self, point: Point, depth: int) -> Iterator[Neighbours]:
        probes, oversampling = self._effort
        count = depth * oversampling // 2
        probes *= math.ceil(depth / (2 * _NEIGHBOURS))
        for _ in range(_WIDENINGS):
            players = self._candidates(point.key, probes, count)
            yield (near := nearest_first(players, self.space.similarities(point, players), count))
            if len(near[0]) < len(players):  # Players beyond these would be no more alike.
                return
            probes, count = 2 * probes, 4 * count

    def _candidates(self, key: Floats, probes: int, count: int) -> Ints:
        faiss, index = self._faiss, self._index
        query = np.zeros((1, index.d), np.float32)
        query[0, : len(key)] = key
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # For this thread alone. More threads would compete with other requests.
        try:
            options = faiss.SearchParametersIVF()
            options.nprobe = probes
            found = index.search(query, min(count, index.ntotal), params=options)[1][0]
        finally:
            faiss.omp_set_num_threads(threads)
        found.sort()
        return found[found >= 0] if found[0] < 0 else found

    def _build(self, fit: Fit) -> Learned:
        faiss, training = self._faiss, fit.training
        size, rng = len(training.log.players), np.random.default_rng(training.seed)
        training.progress("Indexing players", 0, size)
        lists = round(1.6 * size**0.5)
        sample = self._keys(np.sort(rng.choice(size, min(size, _TRAINING_KEYS * lists), replace=False)))
        # Residuals from unit-length centroids are quantized, so the keys are scaled to about that length.
        lengths = np.linalg.norm(sample, axis=1)
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1
        width = sample.shape[1]
        codes = width if width <= _FINELY_CODED else width // 2
        index = faiss.IndexIVFPQFastScan(
            faiss.IndexFlatIP(width), width, lists, codes, 4, faiss.METRIC_INNER_PRODUCT
        )
        index.by_residual, index.cp.spherical, index.cp.min_points_per_centroid = True, True, 1
        index.cp.niter = index.pq.cp.niter = 8
        index.train(sample / typical)
        for start in range(0, size, _BLOCK):
            training.progress("Indexing players", start, size)
            index.add(self._keys(np.arange(start, min(start + _BLOCK, size))) / typical)
        self._index = index
        return {"index": faiss.serialize_index(index), "effort": np.array(self._least_effort(fit, rng))}

    def _keys(self, players: Ints) -> Floats:
        """Of even width, since a code may stand for two numbers."""
        keys = self.space.keys(players)
        return np.pad(keys, ((0, 0), (0, keys.shape[1] % 2))).astype(np.float32, copy=False)

    def _least_effort(self, fit: Fit, rng: np.random.Generator) -> tuple[int, int]:
        log, slicing, quests = fit.training.log, Slicing.restore(fit.learned), len(fit.training.catalog)
        trials = rng.choice(len(log.players), _TRIALS)
        points = self.locate([column_of(log.attempts[log.rows(each)], slicing, quests) for each in trials])
        nearest = [truth[top_k(truth, _NEIGHBOURS)] for truth in map(self.space.similarities, points)]
        for effort in _EFFORTS:
            self._effort = effort
            found = [next(self.nearest(point, 2 * _NEIGHBOURS))[1] for point in points]
            if (share := recall(found, nearest)) >= _RECALL:
                break
        else:
            warn(f"The index finds only {100 * share:.0f}% of a player's nearest neighbours.")
        return effort


def recall(found: Sequence[Floats], nearest: Sequence[Floats]) -> float:
    """The share of the true neighbours that was found, by their cosines. Ties count as found."""
    wanted = [each[each > NOISE] for each in nearest]
    hits = [
        min(int(np.count_nonzero(ours >= true[-1] - 1e-6)), len(true))
        for ours, true in zip(found, wanted, strict=True)
        if len(true)
    ]
    return sum(hits) / sum(map(len, wanted)) if hits else 1.0
