"""Telling the simulators' tables from a studio's, so that results on them can say what they rest on."""

import polars as pl

_TRUE = ["true", "1", "1.0"]


def is_simulated(frame: pl.DataFrame) -> bool:
    """Whether a table that was read has the column `simulated`, and it is true throughout."""
    marks = (frame[name] for name in frame.columns if name.rpartition(":")[2] == "simulated")
    return any(mark.count() and mark.cast(pl.String).str.to_lowercase().is_in(_TRUE).all() for mark in marks)
