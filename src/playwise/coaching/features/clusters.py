"""Grouping players within a profile (the paper's step 3), and naming the groups."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from typing import TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from playwise.coaching.settings import ClusterSettings
from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.errors import PlaywiseError
from playwise.stats.descriptive import mean_and_std

_PLAYERS_PER_CLUSTER = 4
_NOTABLE = 0.5
"""A feature names a cluster from this many standard deviations off the mean."""
_REGULARISATION = 0.01
"""Added to a mixture's variances, since weapon shares are mostly zero."""
_FLAT = 0.05
"""The curve is flat where a step is less than this share of its whole fall."""
_SHARP = 3
"""A corner is sharp if the step into it is this many times any step after it, up or down."""

_Fit: TypeAlias = tuple[float, Callable[[Floats], Ints]]
"""A fit's BIC or squared error, and its function from points to labels."""


@dataclass(frozen=True, slots=True)
class Clusters:
    labels: Ints
    """Each player's cluster, or -1 where nothing is known of them."""
    names: tuple[str, ...]
    centres: Floats
    """(clusters, features), in standard deviations from the mean."""
    sizes: tuple[int, ...]
    curve: dict[int, float]
    """BIC, or squared error for the other methods, by the number of clusters."""


def cluster(
    values: Floats,
    fitted: Mask,
    features: Sequence[str],
    count: int | None,
    settings: ClusterSettings,
    seed: int,
    *,
    one_scale: bool = False,
) -> Clusters:
    """Cluster the `fitted` rows of `values` (players, features), and place the others among them.

    Each feature is standardised, unless `one_scale` says that all are in one unit. Standardising
    weapon shares would make a stray kill with a rare weapon weigh as much as a favourite.
    """
    known = np.isfinite(values).any(axis=1)
    fitted = fitted & known
    labels = np.full(len(values), -1)
    if not fitted.any():
        return Clusters(labels, (), np.empty((0, len(features))), (), {})
    mean, deviation = mean_and_std(values[fitted])
    z_scores = np.nan_to_num((values - mean) / np.where(deviation > 1e-12, deviation, np.inf))
    coordinates = z_scores
    if one_scale:
        coordinates = z_scores * deviation / max(np.sqrt(np.mean(deviation**2)), 1e-12)
    points = coordinates[fitted]
    distinct = len(np.unique(points.round(9), axis=0))
    most = min(settings.most, distinct, max(len(points) // _PLAYERS_PER_CLUSTER, 2))
    counts = [min(count, distinct)] if count else range(1, most + 1)
    fits = _fits(points, counts, settings, seed) if distinct > 1 else {}
    curve = {k: score for k, (score, _) in fits.items()}
    found: Ints = np.zeros(len(values), dtype=np.int64)
    if fits:
        _, predict = fits[elbow(curve)]
        found = predict(coordinates)

    # A fit numbers its clusters arbitrarily; names and their order come from the features alone.
    used = np.unique(found[fitted])
    centres = np.array([z_scores[fitted & (found == k)].mean(axis=0) for k in used])
    order = np.lexsort(-centres.round(6).T[::-1])
    for position, k in enumerate(used[order]):
        labels[known & (found == k)] = position
    sizes = tuple(np.bincount(labels[fitted]).tolist())
    return Clusters(labels, _names(centres[order], features), centres[order], sizes, curve)


def elbow(curve: dict[int, float]) -> int:
    """The count after which no further cluster brings the share `_FLAT` of the curve's whole fall.

    One more is taken where the curve has a sharp corner there. Groups that differ in many features
    make the whole fall so large that a plain difference in a single feature would pass for flat.
    """
    # More clusters never have to fit worse, so a rise is noise or the penalty, and counts as flat.
    best = np.minimum.accumulate(list(curve.values()))
    steep = np.flatnonzero(-np.diff(best) > _FLAT * (best[0] - best[-1]))
    last = steep[-1] + 1 if len(steep) else 0
    later = np.abs(np.diff(list(curve.values())))[last + 1 :]
    if len(later) >= 2 and best[last] - best[last + 1] > _SHARP * later.max():
        last += 1
    return list(curve)[last]


def _fits(points: Floats, counts: Sequence[int], settings: ClusterSettings, seed: int) -> dict[int, _Fit]:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    def fit(count: int) -> _Fit:
        if settings.method == "archetypes":
            return _archetypes(points, count, settings.restarts, seed)
        if settings.method == "kmeans":
            means = KMeans(count, n_init=settings.restarts, random_state=seed).fit(points)
            return float(means.inertia_), means.predict
        mixture = GaussianMixture(
            count,
            covariance_type=settings.covariance,
            reg_covar=_REGULARISATION,
            n_init=settings.restarts,
            random_state=seed,
        ).fit(points)
        return float(mixture.bic(points)), mixture.predict

    # The matrices are too small for threads to pay, and one thread gives the same sums everywhere.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return {count: fit(count) for count in counts}


def _archetypes(points: Floats, count: int, restarts: int, seed: int) -> _Fit:
    try:
        with redirect_stdout(StringIO()):  # The package announces its backend on import.
            from archetypes import AA
    except ImportError:
        raise PlaywiseError(
            "Clustering by archetypes needs a package that is not installed.",
            'Run pip install "playwise[archetypes]", or choose mixture or kmeans.',
        ) from None
    model = AA(count, init="furthest_sum", n_init=restarts, random_state=seed).fit(points)
    error = float(((model.transform(points) @ model.archetypes_ - points) ** 2).sum())
    return error, lambda z_scores: model.transform(z_scores).argmax(axis=1)


def _names(centres: Floats, features: Sequence[str]) -> tuple[str, ...]:
    names, seen = [], Counter[str]()
    for centre in centres:
        # What a group does a lot of says more than what it therefore does little of.
        notable = np.flatnonzero(abs(centre) >= _NOTABLE).tolist()
        ranked = sorted(notable, key=lambda i: (centre[i] < 0, -abs(centre[i])))
        traits = [f"{'high' if centre[i] > 0 else 'low'} {features[i]}" for i in ranked[:2]]
        name = ", ".join(traits) or "typical"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(names)
