"""Periods of constant weights. A change confounds arm with time, so arms are compared within each."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy.special import chdtri, xlogy

from playwise.core.arrays import Floats, Ints
from playwise.core.clock import to_micros
from playwise.experiments.settings import Period

_FALSE_ALARM = 0.001
_CANDIDATES = 2000
_MOST_PERIODS = 20


def declared_periods(joined: pl.Series, earlier: Sequence[Period]) -> Ints:
    """Each player's period, by the time at which they joined. Without a time it is the last."""
    ends = sorted(to_micros(period.until) for period in earlier)
    micros = joined.dt.epoch("us").fill_null(ends[-1]).to_numpy()
    return np.searchsorted(ends, micros, side="right")


def expected_sizes(
    arm_names: Sequence[str], period: Ints, earlier: Sequence[Period], weights: Mapping[str, float] | None
) -> list[float]:
    """How many of these players each arm should have, by the weights under which they joined."""
    plans = [each.weights for each in sorted(earlier, key=lambda each: each.until)]
    plans.append(dict(weights or dict.fromkeys(arm_names, 1.0)))
    shares = np.array(
        [[plan.get(name, 0) / (sum(plan.values()) or 1) for name in arm_names] for plan in plans]
    )
    joined = np.bincount(period, minlength=len(plans)) if earlier else np.array([len(period)])
    return (joined @ shares).tolist()


def detected_periods(joined: pl.Series, arm: Ints, arms: int) -> tuple[Ints, list[int]]:
    """Each player's period, and the moments in microseconds at which the split changed.

    It is binary segmentation with the G-test, on who joined which arm when. No outcome is read, so a cut
    in the wrong place costs a little precision and brings no bias.
    """
    known = joined.is_not_null().to_numpy()
    micros = joined.dt.epoch("us").fill_null(0).to_numpy()
    ordered = np.sort(micros[known])
    edges = np.unique(ordered[:: max(1, len(ordered) // _CANDIDATES)])
    if len(edges) < 2 or arms < 2:
        return np.zeros(len(arm), np.int64), []
    bucket = np.searchsorted(edges, micros[known], side="right") - 1
    counts = np.bincount(bucket * arms + arm[known], minlength=len(edges) * arms).reshape(-1, arms)
    threshold = chdtri(arms - 1, _FALSE_ALARM / len(edges))
    cuts: list[int] = []
    spans = [(0, len(edges))]
    while spans and len(cuts) < _MOST_PERIODS - 1:
        start, stop = spans.pop(0)
        before, whole = counts[start : stop - 1].cumsum(axis=0), counts[start:stop].sum(axis=0)
        g = 2 * (_log_likelihood(before) + _log_likelihood(whole - before) - _log_likelihood(whole))
        if len(g) and g.max() > threshold:
            cuts.append(cut := start + int(g.argmax()) + 1)
            spans += [(start, cut), (cut, stop)]
    moments = edges[sorted(cuts)]
    return np.searchsorted(moments, micros, side="right"), moments.tolist()


def _log_likelihood(counts: Ints) -> Floats:
    """Of a multinomial, at its own shares."""
    total = counts.sum(axis=-1)
    return xlogy(counts, counts).sum(axis=-1) - xlogy(total, total)
