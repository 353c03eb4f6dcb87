"""A study's teams, players and profiles as result values."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.data.rosters import RosterBook
from playwise.coaching.features.rating import POINTS, points
from playwise.coaching.results import (
    Comparison,
    Focus,
    PlayerCard,
    ProfileResult,
    Record,
    TeamAdvice,
    TeamResult,
    Trait,
    finite_or_none,
)
from playwise.coaching.study import Study, favourites
from playwise.core.arrays import Floats, Ints, sums
from playwise.sources.matches.tables import has
from playwise.stats.descriptive import Z_95

_LEAST_FOR_PERCENTILES = 8


class TeamDescriber:
    def __init__(self, study: Study) -> None:
        self._study = study
        standings = {
            "rating": study.strengths[:, 0],
            "win_rate": np.array([team.win_rate for team in study.teams]),
            "learning_rate": np.array([team.learning_rate for team in study.teams]),
        }
        self._percentiles = {
            name: percentiles(values, values[: study.eligible]) for name, values in standings.items()
        }
        self._book = RosterBook(study.league, study.league.side_of(study.rows))
        seats = [np.concatenate(study.seat_rows(team)) for team in range(len(study.teams))]
        self._kills_per_death = kills_per_death(study.league, seats)
        sides = np.concatenate([np.empty(0, dtype=np.int64), *(team.sides for team in study.teams)])
        played = study.league.take(study.league.sides.starts[sides])
        self._bounds = np.cumsum([0, *(team.matches for team in study.teams)])
        self._played: list[list[Any]] = [
            played[name].to_list() if has(played, name) else [None] * len(sides)
            for name in ("time", "mode", "map")
        ]

    def describe(
        self, index: int, advice: TeamAdvice, comparisons: tuple[Comparison, ...], focus: tuple[Focus, ...]
    ) -> TeamResult:
        study, team, league = self._study, self._study.teams[index], self._study.league
        mean, variance = study.strengths[index].tolist()
        margin, won = Z_95 * POINTS * variance**0.5, league.sides.won[team.sides].tolist()
        times, modes, maps = (column[slice(*self._bounds[index : index + 2])] for column in self._played)
        lineage = self._book.lineage(team, [study.player_rows[player] for player in study.line_ups[index]])
        so_far = lineage[lineage <= team.sides[-1]] if team.matches else lineage
        return TeamResult(
            **{part.name: getattr(advice, part.name) for part in fields(advice)},
            id=team.id,
            name=study.name(index),
            players=team.player_ids,
            player_names=tuple(study.player_names[id] for id in team.player_ids),
            matches=team.matches,
            last_played=f"{times[-1]:%Y-%m-%d}" if times and times[-1] else None,
            win_rate=finite_or_none(team.win_rate),
            learning_rate=finite_or_none(team.learning_rate),
            rating=points(mean),
            rating_low=points(mean) - margin,
            rating_high=points(mean) + margin,
            shrunk_learning_rate=finite_or_none(study.slopes.shrunk[index]),
            caution=self._caution(index),
            percentiles={name: finite_or_none(values[index]) for name, values in self._percentiles.items()},
            records=_records(modes, maps, won),
            comparisons=comparisons,
            focus=focus,
            history=self._book.rosters(lineage, keep=team.roster),
            names=tuple(dict.fromkeys(team.names + self._book.names(so_far))),
            first_played=next((f"{time:%Y-%m-%d}" for time in times if time), None),
            last_match=int(league.sides.match[team.sides[-1]]) if team.matches else -1,
            kills_per_death=finite_or_none(self._kills_per_death[index]),
            form=tuple(map(points, study.ratings.after[so_far].tolist())),
            won=tuple(league.sides.won[so_far].tolist()),
            is_own=tuple(np.isin(so_far, team.sides).tolist()),
            metric=tuple(team.metric.tolist()),
        )

    def _caution(self, index: int) -> str | None:
        study, team = self._study, self._study.teams[index]
        if index < study.eligible:
            return None
        histories = ", ".join(
            f"{study.player_names[id]} {len(rows)}"
            for id, rows in zip(team.player_ids, study.seat_rows(index), strict=True)
        )
        together = f"{team.matches} match{'' if team.matches == 1 else 'es'}"
        return (
            f"Little is known of this line-up, with {together} together. Its rating and any advice rest "
            f"on its players' matches in any team ({histories}), and say little of how they fit together."
        )


def _records(modes: list[str | None], maps: list[str | None], won: list[bool]) -> tuple[Record, ...]:
    results: dict[tuple[str | None, str | None], list[bool]] = {}
    for mode, map_name, result in zip(modes, maps, won, strict=True):
        for key in {(mode, None), (mode, map_name)} - {(None, None)}:
            results.setdefault(key, []).append(result)
    ordered = sorted(results, key=lambda key: (key[0] or "", key[1] or ""))
    return tuple(Record(*key, len(results[key]), sum(results[key])) for key in ordered)


def percentiles(values: Floats, reference: Floats) -> Floats:
    """The percentage of `reference` below each value, with ties counting half."""
    ordered = np.sort(reference[np.isfinite(reference)])
    if len(ordered) < _LEAST_FOR_PERCENTILES:
        return np.full(len(values), np.nan)
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
    return np.where(np.isfinite(values), 50 * ranks / len(ordered), np.nan)


def kills_per_death(league: League, row_sets: Sequence[Ints]) -> Floats:
    """For each set of rows, over those that have both. No deaths count as one, and NaN is unknown."""
    if not (row_sets and has(league.tables.matches, "kills") and has(league.tables.matches, "deaths")):
        return np.full(len(row_sets), np.nan)
    counts = league.take(np.concatenate(row_sets), "kills", "deaths").to_numpy().astype(float)
    known = np.isfinite(counts).all(axis=1)
    owner = np.repeat(np.arange(len(row_sets)), [len(rows) for rows in row_sets])[known]
    kills, deaths, rows = (sums(owner, part, len(row_sets)) for part in (*counts[known].T, known[known]))
    return np.where(rows > 0, kills / np.maximum(deaths, 1), np.nan)


def player_cards(study: Study) -> dict[str, PlayerCard]:
    columns: list[list[Trait]] = []  # By trait, then by player. A label of -1 picks the trailing None.
    clusters_of = {group: clusters for _, group, clusters in study.clusters}
    for group in study.groups:
        values, compared = study.values[group], study.compared[group]
        if group.choice:
            names = (*group.features, None)
            columns.append([Trait(group.name, names[pick]) for pick in favourites(values)])
            continue
        clusters = clusters_of[group]
        if len(clusters.names) > 1:
            names = (*clusters.names, None)
            columns.append([Trait(f"{group.name} group", names[label]) for label in clusters.labels])
        for index, (feature, unit) in enumerate(zip(group.features, group.units, strict=True)):
            # Players who never do a thing have no place among those who do.
            among_all = percentiles(compared[:, index], compared[study.fitted, index])
            ranks = np.where(values[:, index] == 0, np.nan, among_all).tolist()
            pairs = zip(
                map(finite_or_none, values[:, index].tolist()), map(finite_or_none, ranks), strict=True
            )
            columns.append([Trait(feature, value, unit, rank) for value, rank in pairs])
    ratios = list(map(finite_or_none, kills_per_death(study.league, study.player_rows)))
    return {
        id: PlayerCard(
            study.player_names[id], len(rows), tuple(column[player] for column in columns), ratios[player]
        )
        for player, (id, rows) in enumerate(zip(study.player_ids, study.player_rows, strict=True))
    }


def profile_results(study: Study) -> tuple[ProfileResult, ...]:
    criterion = "BIC" if study.settings.clusters.method == "mixture" else "squared error"
    return tuple(
        ProfileResult(
            name=profile.name,
            role=profile.role,
            features=group.features,
            clusters=clusters.names,
            sizes=clusters.sizes,
            centres=None if group.choice else tuple(map(tuple, clusters.centres.tolist())),
            criterion=None if group.choice else criterion,
            curve=clusters.curve,
            members={
                id: clusters.names[label]
                for id, label in zip(study.player_ids, clusters.labels, strict=True)
                if label >= 0
            },
        )
        for profile, group, clusters in study.clusters
    )


def kills_by_class(study: Study) -> dict[str, float]:
    """The kills of the coached teams' players, most first."""
    kills: dict[str, float] = {}
    for profile, group, _ in study.clusters:
        others = profile.rates + (() if profile.role == "equipment" else profile.shares)
        if not group.choice:
            sums = zip(group.features, group.amounts.sum(axis=0).tolist(), strict=True)
            kills |= {feature: total for feature, total in sums if feature not in others}
    return dict(sorted(kills.items(), key=lambda entry: -entry[1]))
