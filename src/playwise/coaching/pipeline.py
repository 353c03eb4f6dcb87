"""One run of the coach, from typed tables to the result."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from playwise.coaching.backtest import run_backtest
from playwise.coaching.data.filters import note_patches, unfiltered
from playwise.coaching.data.league import League, build_league
from playwise.coaching.data.team_selection import find_line_up, find_teams
from playwise.coaching.data.teams import gather_teams
from playwise.coaching.features.learning_slopes import Slopes, learning_slopes
from playwise.coaching.features.rating import rate
from playwise.coaching.methods.evidence import EvidenceCoach
from playwise.coaching.methods.paper import PaperCoach, require_enough_teams
from playwise.coaching.methods.self_review import SelfReview
from playwise.coaching.result_builder import TeamDescriber, kills_by_class, player_cards, profile_results
from playwise.coaching.results import Advice, Coaching, Finding, TeamAdvice
from playwise.coaching.settings import CoachSettings
from playwise.coaching.study import CoachOptions, Study
from playwise.core.errors import PlaywiseError
from playwise.core.progress import silent
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.schema_inference import infer_game
from playwise.sources.matches.tables import MatchTables
from playwise.sources.tables.simulated import is_simulated

logger = logging.getLogger(__name__)


def coach_tables(
    tables: MatchTables,
    request: CoachOptions,
    *,
    team: str | None = None,
    roster: Sequence[str] | None = None,
    backtest: bool = False,
) -> Coaching:
    request.progress("Finding teams", 0, None)
    league = build_league(tables, request.game, request.settings)
    note_patches(tables.matches, request.settings)
    if request.method == "paper":
        require_enough_teams(league, request.settings)
    study, wanted = _study(league, request, team, roster)
    _note_gaps(study)
    slopes = learning_slopes(study)
    verdicts, findings = _verdicts(study, slopes, wanted)

    # Teams that were asked for by name get their own matches reviewed too, beside the league's advice.
    reviewed = [index for index in wanted if index not in verdicts or team is not None or roster is not None]
    reviews = {}
    if reviewed and request.method == "evidence":
        review = SelfReview(study, reviewed)
        reviews = {index: review.compare(index) for index in reviewed}
    describer = TeamDescriber(study, slopes)
    teams = [
        describer.describe(
            index, verdicts.get(index) or reviews[index][1], reviews[index][0] if index in reviews else ()
        )
        for index in wanted
    ]
    if team is None:
        teams.sort(key=lambda result: -result.rating)
    counts = np.bincount(league.roster_matches)
    return Coaching(
        matches=league.matches_read,
        players=len(league.player_ids),
        teams=tuple(teams),
        method=request.method,
        game=request.game.name,
        simulated=is_simulated(tables.matches),
        eligible_teams=study.eligible,
        min_matches=request.settings.min_matches,
        learning_metric=request.game.learning.name,
        summary=league.counts | ({"unknown weapons": study.unknown_weapons} if study.unknown_weapons else {}),
        profiles=profile_results(study),
        findings=findings,
        backtest=run_backtest(study, partial(_changes_advised, request)) if backtest else None,
        cards=player_cards(study),
        rosters_by_matches={
            int(matches): int(counts[matches]) for matches in np.flatnonzero(counts) if matches
        },
        kills_by_class=kills_by_class(study),
    )


def coach_stored(tables: MatchTables, game: GameSpec | None, settings: CoachSettings, seed: int) -> Coaching:
    """Every eligible team of the service's matches."""
    if game is not None and game.reader == "bungie":
        # Its modes go by other names than a row's, and were chosen when the reports were imported.
        settings = settings.model_copy(update={"modes": ()})
    return coach_tables(
        tables, CoachOptions(game=game or infer_game(tables, {}), settings=settings, seed=seed)
    )


def _study(
    league: League, request: CoachOptions, team: str | None = None, roster: Sequence[str] | None = None
) -> tuple[Study, list[int]]:
    """The study, and which of its teams are to be advised."""
    settings = request.settings
    gather = partial(gather_teams, league, learning=request.game.learning, settings=settings)
    wanted = eligible = gather(np.flatnonzero(league.roster_matches >= settings.min_matches))
    if team is not None:
        wanted = find_teams(league, eligible, team, gather)
    elif roster is not None:
        wanted = [find_line_up(league, roster, gather)]
    proven = {own.id for own in eligible}
    others = [own for own in wanted if own.id not in proven]
    study = Study(league, rate(league, settings.rating), eligible, others, request)
    position = {own.id: index for index, own in enumerate(study.teams)}
    return study, [position[own.id] for own in wanted]


def _verdicts(
    study: Study, slopes: Slopes, wanted: list[int]
) -> tuple[dict[int, TeamAdvice], tuple[Finding, ...]]:
    """A verdict for each team that has others to compare with."""
    if not wanted:
        return {}, ()
    coach = PaperCoach(study) if study.request.method == "paper" else EvidenceCoach(study, slopes)
    verdicts = {}
    for done, index in enumerate(wanted):
        study.request.progress("Advising teams", done, len(wanted))
        if isinstance(coach, PaperCoach) or coach.has_peers(index):
            verdicts[index] = coach.advise(index)
    return verdicts, coach.findings if isinstance(coach, EvidenceCoach) else ()


def _changes_advised(request: CoachOptions, tables: MatchTables) -> dict[str, list[Advice]]:
    league = build_league(tables, *unfiltered(request.game, request.settings))
    study, wanted = _study(league, replace(request, progress=silent))
    verdicts, _ = _verdicts(study, learning_slopes(study), wanted)
    changes = {
        study.teams[index].id: [item for item in verdict.advice if item.is_change]
        for index, verdict in verdicts.items()
    }
    return {id: items for id, items in changes.items() if items}


def _note_gaps(study: Study) -> None:
    request, matches = study.request, study.league.roster_matches
    if not study.teams:
        logger.warning(
            "No roster has %d matches together; the most is %d. Ask about a line-up with --team or --roster, "
            "or lower the threshold with --set coach.min_matches=N.",
            *(request.settings.min_matches, matches.max()),
        )
        return
    kept = {profile.name for profile, _, _ in study.clusters}
    for profile in request.game.profiles:
        if profile.name not in kept:
            logger.info('The profile "%s" is left out: the matches hold nothing for it.', profile.name)
    if (
        request.goal == "learning-rate"
        and study.eligible
        and all(np.isnan(own.learning_rate) for own in study.teams)
    ):
        raise PlaywiseError(
            f"The learning rate needs {request.game.learning.name}, which these matches do not give.",
            "Name the columns with --map, set [learning] in a game file, or use --goal win-rate.",
        )
