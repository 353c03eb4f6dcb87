"""A log in Parquet files, and what two fits of it must have in common."""

from dataclasses import fields

import numpy as np
import polars as pl
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

from benchmarks.flow_at_scale import generated_game
from playwise.quests.data.attempts import Attempts


def game(players=300, attempts=3000):
    """Shuffled, so that each player is in every file; with tied times, and attempts that have none."""
    log, catalog = generated_game(quests=540, players=players, attempts=attempts)
    row = pl.int_range(pl.len())
    time = pl.when(row % 90 > 0).then(pl.col("time") // 7200 * 7200)
    return log.with_columns(time=time).sample(fraction=1, shuffle=True, seed=0), catalog


def written(folder, *frames):
    for number, frame in enumerate(frames):
        frame.write_parquet(folder / f"part-{number}.parquet")
    return folder


def in_parts(frame, count):
    return [frame[rows] for rows in np.array_split(np.arange(frame.height), count)]


def assert_same_data(one, other):
    assert one.to_dict() == other.to_dict()
    assert one._origin["columns"] == other._origin["columns"]
    first, second = (model._recommender.fit.training for model in (one, other))
    assert (first.log.players, first.log.aspects) == (second.log.players, second.log.aspects)
    assert first.log.has_outcomes == second.log.has_outcomes
    assert_array_equal(first.log.starts, second.log.starts)
    for field in fields(Attempts):
        assert_array_equal(getattr(first.log.attempts, field.name), getattr(second.log.attempts, field.name))
    assert_frame_equal(first.catalog.frame, second.catalog.frame)
