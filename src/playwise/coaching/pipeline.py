"""One run of the coach: match tables, league, study, a method's advice, and the result."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from playwise.coaching.backtest import run_backtest
from playwise.coaching.data.filters import note_patches, unfiltered
from playwise.coaching.data.league import League, build_league
from playwise.coaching.data.team_selection import find_line_up, find_player, find_teams
from playwise.coaching.data.teams import gather_teams
from playwise.coaching.methods import method_named
from playwise.coaching.methods.self_review import SelfReview
from playwise.coaching.options import CoachOptions
from playwise.coaching.result_builder import TeamDescriber, kills_by_class, player_cards, profile_results
from playwise.coaching.results import Advice, Coaching, Comparison, Finding, Focus, PlayerReview, TeamAdvice
from playwise.coaching.settings import CoachSettings
from playwise.coaching.study import Study
from playwise.core.errors import PlaywiseError
from playwise.core.notes import inform, warn
from playwise.core.progress import silent
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.schema_inference import infer_game
from playwise.sources.matches.tables import MatchTables
from playwise.sources.tables.simulated import is_simulated

if TYPE_CHECKING:
    from playwise.coaching.win_model.model import WinModel


def coach_tables(
    tables: MatchTables, game: GameSpec, settings: CoachSettings, options: CoachOptions
) -> Coaching:
    options.progress("Finding teams", 0, None)
    return coach_league(build_league(tables, game, settings), game, settings, options)


def coach_league(
    league: League,
    game: GameSpec,
    settings: CoachSettings,
    options: CoachOptions,
    win_model: "WinModel | None" = None,
) -> Coaching:
    """`win_model` is this league's, if the caller has it already."""
    method, tables = method_named(options.method), league.tables
    note_patches(tables.matches, settings)
    method.check_league(league, settings)
    player = None if options.player is None else find_player(league, str(options.player))
    study, wanted = _build_study(league, game, settings, options, win_model)
    if player is None:
        _note_missing_data(study)
    validation = None
    if method.uses_win_model:
        options.progress("Testing the win model", 0, None)
        validation = study.win_model.validation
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
    focus = _focus(study, wanted) if method.uses_win_model else {}
    teams = [
        describer.describe(team, advice[team], comparisons.get(team, ()), focus.get(team, ()))
        for team in wanted
    ]
    if options.team is None:
        teams.sort(key=lambda result: -result.rating)
    backtest = None
    if options.backtest:
        backtest = replace(run_backtest(study, partial(_changes_advised, study)), validation=validation)
    rosters = np.bincount(league.roster_matches).tolist()
    return Coaching(
        matches=league.matches_read,
        players=len(league.player_ids),
        teams=tuple(teams),
        method=options.method,
        game=game.name,
        simulated=is_simulated(tables.matches),
        eligible_teams=int((league.roster_matches >= settings.min_matches).sum()),
        min_matches=settings.min_matches,
        learning_metric=game.learning.name,
        summary=league.counts | ({"unknown weapons": study.unknown_weapons} if study.unknown_weapons else {}),
        profiles=profile_results(study),
        findings=findings,
        backtest=backtest,
        validation=validation,
        model=study.win_model.summary if method.uses_win_model else None,
        player=None if player is None else _review(study, player),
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
    league: League,
    game: GameSpec,
    settings: CoachSettings,
    options: CoachOptions,
    win_model: "WinModel | None",
) -> tuple[Study, list[int]]:
    """The study, and the indices of its teams that are to be advised."""
    gather = partial(gather_teams, league, learning=game.learning, settings=settings)
    wanted = eligible = gather(np.flatnonzero(league.roster_matches >= settings.min_matches))
    if options.player is not None:
        # Only the backtest needs the teams then.
        wanted, eligible = [], eligible if options.backtest else []
    elif options.team is not None:
        wanted = find_teams(league, eligible, str(options.team), gather)
    elif options.roster is not None:
        wanted = [find_line_up(league, options.roster, gather)]
    eligible_ids = {team.id for team in eligible}
    others = [team for team in wanted if team.id not in eligible_ids]
    adjusted = method_named(options.method).needs_adjusted_features
    study = Study(league, eligible, others, game, settings, options, adjusted=adjusted, win_model=win_model)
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


def _focus(study: Study, wanted: list[int]) -> dict[int, tuple[Focus, ...]]:
    from playwise.coaching.focus import FocusFinder

    finder = FocusFinder(study.win_model, study.groups, study.rows)
    return {team: finder.focus(np.concatenate(study.seat_rows(team))) for team in wanted}


def _review(study: Study, player: int) -> PlayerReview:
    from playwise.coaching.player_review import review_player

    return review_player(study.win_model, player, study.settings)


def _changes_advised(full: Study, earlier: MatchTables) -> dict[str, list[Advice]]:
    """For the backtest: what the same method advises from the earlier matches alone, by team id."""
    league = build_league(earlier, *unfiltered(full.game, full.settings))
    options = replace(full.options, team=None, roster=None, player=None, progress=silent)
    study, wanted = _build_study(league, full.game, full.settings, options, None)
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
            "or a player with --player, "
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
