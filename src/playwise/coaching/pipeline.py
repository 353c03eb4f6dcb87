"""One run of the coach: match tables, league, study, a method's advice, and the result."""

from dataclasses import replace
from functools import partial

import numpy as np

from playwise.coaching.backtest import run_backtest
from playwise.coaching.data.filters import note_patches, unfiltered
from playwise.coaching.data.league import League, build_league
from playwise.coaching.data.team_selection import find_line_up, find_teams
from playwise.coaching.data.teams import gather_teams
from playwise.coaching.methods import method_named
from playwise.coaching.methods.self_review import SelfReview
from playwise.coaching.options import CoachOptions
from playwise.coaching.result_builder import TeamDescriber, kills_by_class, player_cards, profile_results
from playwise.coaching.results import Advice, Coaching, Comparison, Finding, TeamAdvice
from playwise.coaching.settings import CoachSettings
from playwise.coaching.study import Study
from playwise.core.errors import PlaywiseError
from playwise.core.notes import inform, warn
from playwise.core.progress import silent
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.schema_inference import infer_game
from playwise.sources.matches.tables import MatchTables
from playwise.sources.tables.simulated import is_simulated


def coach_tables(
    tables: MatchTables, game: GameSpec, settings: CoachSettings, options: CoachOptions
) -> Coaching:
    method = method_named(options.method)
    options.progress("Finding teams", 0, None)
    league = build_league(tables, game, settings)
    note_patches(tables.matches, settings)
    method.check_league(league, settings)
    study, wanted = _build_study(league, game, settings, options)
    _note_missing_data(study)
    advice, findings = _advise(study, wanted)

    is_named = options.team is not None or options.roster is not None
    reviewed = [team for team in wanted if team not in advice or (is_named and method.reviews_named_teams)]
    comparisons: dict[int, tuple[Comparison, ...]] = {}
    if reviewed:
        review = SelfReview(study, reviewed)
        for team in reviewed:
            comparisons[team], from_own_matches = review.compare(team)
            advice.setdefault(team, from_own_matches)

    describer = TeamDescriber(study)
    teams = [describer.describe(team, advice[team], comparisons.get(team, ())) for team in wanted]
    if options.team is None:
        teams.sort(key=lambda result: -result.rating)
    rosters = np.bincount(league.roster_matches).tolist()
    return Coaching(
        matches=league.matches_read,
        players=len(league.player_ids),
        teams=tuple(teams),
        method=options.method,
        game=game.name,
        simulated=is_simulated(tables.matches),
        eligible_teams=study.eligible,
        min_matches=settings.min_matches,
        learning_metric=game.learning.name,
        summary=league.counts | ({"unknown weapons": study.unknown_weapons} if study.unknown_weapons else {}),
        profiles=profile_results(study),
        findings=findings,
        backtest=run_backtest(study, partial(_changes_advised, study)) if options.backtest else None,
        caveat=method.caveat,
        advice_in_tables=method.advises_in_tables,
        cards=player_cards(study),
        rosters_by_matches={matches: count for matches, count in enumerate(rosters) if matches and count},
        kills_by_class=kills_by_class(study),
    )


def coach_stored(tables: MatchTables, game: GameSpec | None, settings: CoachSettings, seed: int) -> Coaching:
    """Every eligible team of the service's matches, by the default method."""
    return coach_tables(tables, game or infer_game(tables, {}), settings, CoachOptions(seed=seed))


def _build_study(
    league: League, game: GameSpec, settings: CoachSettings, options: CoachOptions
) -> tuple[Study, list[int]]:
    """The study, and the indices of its teams that are to be advised."""
    gather = partial(gather_teams, league, learning=game.learning, settings=settings)
    wanted = eligible = gather(np.flatnonzero(league.roster_matches >= settings.min_matches))
    if options.team is not None:
        wanted = find_teams(league, eligible, str(options.team), gather)
    elif options.roster is not None:
        wanted = [find_line_up(league, options.roster, gather)]
    eligible_ids = {team.id for team in eligible}
    others = [team for team in wanted if team.id not in eligible_ids]
    adjusted = method_named(options.method).needs_adjusted_features
    study = Study(league, eligible, others, game, settings, options, adjusted=adjusted)
    position = {team.id: index for index, team in enumerate(study.teams)}
    return study, [position[team.id] for team in wanted]


def _advise(study: Study, wanted: list[int]) -> tuple[dict[int, TeamAdvice], tuple[Finding, ...]]:
    """The method's advice for each team that it can advise, and its findings."""
    if not wanted:
        return {}, ()
    method = method_named(study.options.method)(study)
    advice = {}
    for done, team in enumerate(wanted):
        study.options.progress("Advising teams", done, len(wanted))
        if given := method.advise(team):
            advice[team] = given
    return advice, method.findings()


def _changes_advised(full: Study, earlier: MatchTables) -> dict[str, list[Advice]]:
    """For the backtest: what the same method advises from the earlier matches alone, by team id."""
    league = build_league(earlier, *unfiltered(full.game, full.settings))
    options = replace(full.options, team=None, roster=None, progress=silent)
    study, wanted = _build_study(league, full.game, full.settings, options)
    advice, _ = _advise(study, wanted)
    changes = {
        study.teams[team].id: [item for item in given.advice if item.is_change]
        for team, given in advice.items()
    }
    return {id: items for id, items in changes.items() if items}


def _note_missing_data(study: Study) -> None:
    if not study.teams:
        warn(
            f"No roster has {study.settings.min_matches} matches together; "
            f"the most is {study.league.roster_matches.max()}. Ask about a line-up with --team or --roster, "
            "or lower the threshold with --set coach.min_matches=N."
        )
        return
    kept = {profile.name for profile, _, _ in study.clusters}
    for profile in study.game.profiles:
        if profile.name not in kept:
            inform(f'The profile "{profile.name}" is left out: the matches hold nothing for it.')
    is_unmeasured = all(np.isnan(team.learning_rate) for team in study.teams)
    if study.options.goal == "learning-rate" and study.eligible and is_unmeasured:
        raise PlaywiseError(
            f"The learning rate needs {study.game.learning.name}, which these matches do not give.",
            "Name the columns with --map, set [learning] in a game file, or use --goal win-rate.",
        )
