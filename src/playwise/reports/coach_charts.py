"""The coach's figures, each with its caption."""

from functools import partial
from textwrap import fill

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from playwise.coaching.features.rating import AVERAGE
from playwise.coaching.results import Coaching, PlayerReview, ProfileResult, TeamResult
from playwise.reports.charts import ACCENT, BAD, GOOD, GRID, INK, MUTED, chart, name_rows, short

CaptionedChart = tuple[str, str, Markup]
"""A title, a caption and the picture."""

_MOST_BARS = 25
_TREND_FROM = 3
_COLOUR_LIMIT = 2.5
"""In standard deviations: where the heat map's colours saturate."""


def team_figures(result: Coaching, team: TeamResult) -> list[CaptionedChart]:
    figures = []
    if len(team.form) > 1:
        caption = f"The rating after each match. Dots are wins and crosses the rest; {AVERAGE} is average."
        if not all(team.is_own):
            caption += " Matches of the team's earlier line-ups are shaded."
        figures.append(("Form", caption, chart(partial(_form, team), label="Rating by match")))
    if np.isfinite(team.metric).sum() >= _TREND_FROM:
        caption = f"The players' mean {result.learning_metric}. The line's slope is the learning rate."
        picture = chart(partial(_learning, team), label="Learning metric by match")
        figures.append(("Learning curve", caption, picture))
    return figures


def player_figures(player: PlayerReview) -> list[CaptionedChart]:
    if len(player.surplus) < _TREND_FROM:
        return []
    caption = "It rises while the player wins more than the line-ups and picks would have you expect."
    return [
        ("Wins above expectation", caption, chart(partial(_surplus, player), label="Wins above expectation"))
    ]


def league_figures(result: Coaching) -> list[CaptionedChart]:
    title = "Teams by match count"
    caption = f"Rosters with at least this many matches. Those from {result.min_matches} up are coached."
    figures = [(title, caption, chart(partial(_rosters, result), label=title))]
    if result.kills_by_class:
        title, caption = "Kills by weapon class", "All kills by the players of the coached teams."
        figures.append((title, caption, chart(partial(_kills, result), label=title)))
    for profile in result.profiles:
        if len(profile.curve) > 1:
            title = f"{profile.criterion} curve: {profile.name}"
            caption = f"Lower fits better. The dotted line marks the number kept: {len(profile.clusters)}."
            figures.append((title, caption, chart(partial(_curve, profile), label=title)))
        if profile.centres and len(profile.centres) > 1:
            title = f"Clusters: {profile.name}"
            caption = "Standard deviations from the mean player, with each cluster's size in brackets."
            size = (4.6, 1.3 + 0.42 * len(profile.clusters))
            figures.append((title, caption, chart(partial(_heat_map, profile), label=title, size=size)))
    return figures


def _form(team: TeamResult, axes: Axes) -> None:
    number, form, won = np.arange(1, len(team.form) + 1), np.array(team.form), np.array(team.won)
    size = 16 if len(form) < 60 else 5
    edges = np.flatnonzero(np.diff(~np.array(team.is_own), prepend=False, append=False)) + 0.5
    for start, end in edges.reshape(-1, 2):
        axes.axvspan(start, end, color=GRID, alpha=0.6, linewidth=0)
    axes.axhline(AVERAGE, color=MUTED, linestyle=":")
    axes.plot(number, form, color=ACCENT, linewidth=1)
    axes.scatter(number[won], form[won], s=size, color=GOOD, zorder=3)
    axes.scatter(number[~won], form[~won], s=size, color=BAD, marker="x", linewidths=1, zorder=3)
    _label(axes, "Match", "Rating")


def _surplus(player: PlayerReview, axes: Axes) -> None:
    axes.axhline(0, color=MUTED, linestyle=":")
    axes.plot([0, *player.surplus], color=ACCENT, linewidth=1.2)
    _label(axes, "Match", "Wins less expected wins")


def _learning(team: TeamResult, axes: Axes) -> None:
    known = np.isfinite(team.metric)
    number, metric = np.flatnonzero(known) + 1, np.array(team.metric)[known]
    axes.scatter(number, metric, s=12, color=ACCENT, alpha=0.6, linewidths=0)
    axes.plot(number, metric.mean() + (team.learning_rate or 0) * (number - number.mean()), color=INK)
    _label(axes, "Match", "Learning metric")


def _rosters(result: Coaching, axes: Axes) -> None:
    matches, rosters = np.array(list(result.rosters_by_matches.items())).T
    least = np.arange(1, min(matches.max(), max(_MOST_BARS, 2 * result.min_matches)) + 1)
    counts = np.array([rosters[matches >= number].sum() for number in least])
    axes.bar(least, counts, color=np.where(least >= result.min_matches, ACCENT, MUTED))
    if counts[0] > 30 * counts[-1]:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
    _label(axes, "Matches together, at least", "Rosters")


def _kills(result: Coaching, axes: Axes) -> None:
    names, kills = zip(*list(result.kills_by_class.items())[:16], strict=True)
    axes.barh(range(len(names)), kills, color=ACCENT)
    name_rows(axes, names)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_xlabel("Kills")


def _curve(profile: ProfileResult, axes: Axes) -> None:
    axes.plot(list(profile.curve), list(profile.curve.values()), marker="o", markersize=4)
    axes.axvline(len(profile.clusters), color=MUTED, linestyle=":")
    _label(axes, "Clusters", profile.criterion or "")


def _heat_map(profile: ProfileResult, axes: Axes) -> None:
    centres = np.array(profile.centres)
    axes.pcolormesh(
        centres, cmap="RdBu_r", vmin=-_COLOUR_LIMIT, vmax=_COLOUR_LIMIT, edgecolors="white", linewidth=1
    )
    names = [
        f"{short(name, 44)} ({size})" for name, size in zip(profile.clusters, profile.sizes, strict=True)
    ]
    axes.set_yticks(np.arange(len(names)) + 0.5, [fill(name, 26) for name in names], fontsize=8)
    features = [short(feature, 18) for feature in profile.features]
    axes.set_xticks(np.arange(len(features)) + 0.5, features, rotation=40, ha="right", fontsize=8)
    if len(features) <= 10:
        for (row, column), value in np.ndenumerate(centres):
            colour = "white" if abs(value) > 0.6 * _COLOUR_LIMIT else INK
            text = f"{round(value, 1):z.1f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=8)
    axes.invert_yaxis()
    axes.grid(False)


def _label(axes: Axes, x_label: str, y_label: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=x_label, ylabel=y_label)
