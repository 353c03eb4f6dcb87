"""Small invented tests whose truth is known."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from playwise.api.report import report

START = datetime(2025, 3, 1, 12, tzinfo=UTC)
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def run(frame, settings=None, **options):
    """Settings are named without their `report.`."""
    settings = {f"report.{key}": value for key, value in (settings or {}).items()}
    return report(frame, settings=settings | {"input.clocks": "trust"}, now=NOW, **options).to_dict()


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def cell(result, metric, arm=1):
    return result["arms"][arm]["metrics"][metric]


def flags(count, players):
    """`count` trues, spread evenly."""
    return np.diff(np.arange(players + 1) * count // players) > 0


def players(**columns):
    """A table of two arms. Each column is the control's values and the other arm's."""
    sizes = list(map(len, next(iter(columns.values()))))
    table = {
        name: pl.Series([*np.array(a).tolist(), *np.array(b).tolist()], strict=False)
        for name, (a, b) in columns.items()
    }
    return pl.DataFrame({"arm": np.repeat(["control", "b"], sizes), **table}).with_row_index("player_id")


def logins(*cohorts):
    """A log. Each cohort is its day of joining, its arm, those of it who come back next day, and its size."""
    rows = []
    for number, (day, arm, back, size) in enumerate(cohorts):
        for player, returns in enumerate(flags(back, size)):
            for visit in range(1 + returns):
                rows.append((f"{number}-{player}", START + timedelta(days=day + visit), arm))
    rows.append(("outsider", START + timedelta(days=max(day for day, *_ in cohorts) + 2), None))
    return pl.DataFrame(rows, ["player_id", "time", "arm"], orient="row")
