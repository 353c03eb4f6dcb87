"""The pages of `odds`, `draft` and `balance`. A section fits in any page that includes coach.css."""

from collections.abc import Sequence

import polars as pl
from markupsafe import Markup

from playwise.coaching import wording
from playwise.coaching.balance import COLUMNS
from playwise.coaching.draft import Draft
from playwise.core.notes import Note
from playwise.reports.page import render

_MOST_MATCHES = 500


def whole_page(title: str, section: str, notes: Sequence[Note], *, simulated: bool) -> str:
    return render("coach_answer.html", heading=title, section=section, notes=notes, simulated=simulated)


def odds_section(odds: pl.DataFrame, upcoming: pl.DataFrame) -> Markup:
    """`odds` has the sides in the order of their first rows in `upcoming`."""
    player = pl.coalesce(name for name in ("player_name", "player_id") if name in upcoming.columns)
    if "class" in upcoming.columns:
        player = pl.concat_str(player, pl.format("({})", "class"), separator=" ", ignore_nulls=True)
    shown = [name for name in ("team_name", "mode", "map") if name in upcoming.columns]
    sides = upcoming.group_by(pl.col("match_id").str.replace_all("\x1f", "/"), "team").agg(
        *(pl.col(name).first() for name in shown), players=player
    )
    joined = odds.join(sides, on=["match_id", "team"], how="left", maintain_order="left")
    matches = joined.partition_by("match_id", maintain_order=True)
    listed = [match.to_dicts() for match in matches[:_MOST_MATCHES]]
    return Markup(render("coach_odds.html", matches=listed, more=len(matches) - len(listed), words=wording))


def draft_section(picks: pl.DataFrame, draft: Draft) -> Markup:
    return Markup(
        render("coach_draft.html", picks=picks.to_dicts(), draft=draft, reach=_reach(picks), words=wording)
    )


def balance_section(rows: pl.DataFrame) -> Markup:
    by = [name for name in rows.columns if name not in COLUMNS]
    groups = []
    for (*values, feature), own in rows.group_by(*by, "feature", maintain_order=True):
        place = ", ".join(f"{name} {value or 'unknown'}" for name, value in zip(by, values, strict=True))
        clear = int(((own["low"] > 0) | (own["high"] < 0)).sum())
        groups.append((f"{feature}: {place}" if place else feature, clear, own.to_dicts()))
    return Markup(render("coach_balance.html", groups=groups, reach=_reach(rows), words=wording))


def _reach(rows: pl.DataFrame) -> float:
    """The end of the scale that intervals are drawn on."""
    return rows.select(pl.max_horizontal(pl.col("low").abs(), pl.col("high").abs()).max()).item() or 1.0
