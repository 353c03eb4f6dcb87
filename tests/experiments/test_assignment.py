"""Experiments, and who joins which arm."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from playwise import PlaywiseError
from playwise.experiments.assignment import Experiment, arm_for, in_traffic
from playwise.experiments.periods import declared_periods, expected_sizes

NOW = datetime(2025, 3, 1, tzinfo=UTC)
PLAYERS = [f"p{number}" for number in range(10_000)]


def experiment(weights=(1, 1), **more):
    arms = [{"name": name, "model": "random", "weight": w} for name, w in zip("abc", weights, strict=False)]
    return Experiment.of({"id": "test", "arms": arms} | more)


def test_round_robin_takes_turns():
    assert [arm_for(experiment((1, 1, 1)), "anyone", turn).name for turn in range(5)] == list("abcab")


def test_weights_hold_within_a_traffic_share():
    test = experiment((3, 1, 0), assignment="weighted", traffic=0.4)
    arms = Counter(arm_for(test, player, 0).name for player in PLAYERS if in_traffic(test, player))
    assert arms == pytest.approx({"a": 3000, "b": 1000}, abs=140)  # Three deviations of the larger count.


def test_experiments_split_players_independently():
    one, other = (experiment(assignment="weighted", id=name) for name in ("one", "other"))
    same = sum(arm_for(one, player, 0) == arm_for(other, player, 0) for player in PLAYERS)
    assert same == pytest.approx(5000, abs=150)


def test_the_hash_is_pinned():
    # printf 'traffic:4:test:p1' | sha256sum
    point = 0x68F9B60F7B99 / 2**48
    assert [in_traffic(experiment(traffic=point + gap), "p1") for gap in (0, 1e-9)] == [False, True]


def test_the_planned_split_follows_changed_weights():
    test = experiment().reweighed({"b": 3}, NOW)
    joined = pl.Series([NOW - timedelta(hours=1)] * 10 + [NOW] * 20)
    period = declared_periods(joined, test.earlier_weights)
    assert expected_sizes("ab", period, test.earlier_weights, test.weights) == [5 + 5, 5 + 15]


def test_an_experiment_survives_json():
    test = experiment(started_at=NOW).reweighed({"b": 3}, NOW)
    stored = json.loads(json.dumps(test.model_dump(mode="json")))
    assert stored["version"] == 1
    assert Experiment.of(stored) == test


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"weights": (1,)}, "at least 2"),
        ({"weights": (1, 2)}, "weighted"),
        ({"weights": (0, 0)}, "above 0"),
        ({"control": "z"}, "one of the arms"),
        ({"traffic": 20}, "traffic"),
        ({"arms": [{"name": "a", "model": "random"}] * 2}, "name of its own"),
    ],
)
def test_a_bad_experiment_is_refused(values, message):
    with pytest.raises(PlaywiseError, match=message):
        experiment(**values)
