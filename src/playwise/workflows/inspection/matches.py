"""Match tables and Bungie's reports: their counts, and what the coach can make of them."""

from playwise.coaching.data.league import build_league
from playwise.coaching.methods import DEFAULT_METHOD, METHODS, method_named
from playwise.core.errors import PlaywiseError
from playwise.sources.matches.fields import WEAPON_FIELDS, weapon_kill_fields
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.game_file import load_game
from playwise.sources.matches.reader import read_matches
from playwise.sources.tables.fields import match_columns
from playwise.sources.tables.reader import read_table
from playwise.workflows.inspection.inputs import Inputs, unused_name
from playwise.workflows.inspection.result import Inspection, Use, count_rows, refused


def examine_matches(inputs: Inputs, inspection: Inspection) -> None:
    name = inputs.game or ("destiny2" if inspection.kind == "Bungie reports" else None)
    if name is not None and load_game(name).reader == "bungie":
        inspection.kind = "Bungie reports"
    settings = inputs.settings.coach
    tables, game = read_matches(inputs.sources, name, inputs.options, modes=settings.modes)
    for profile in game.profiles:
        for column in filter(None, (profile.category, *profile.shares, *profile.rates)):
            inspection.roles[column] = "profile"
    inspection.roles = {
        column: role for column, role in inspection.roles.items() if column in inspection.columns
    }
    count_rows(inspection, tables.matches, matches="match_id", players="player_id")
    try:
        league = build_league(tables, game, settings)
    except PlaywiseError as error:
        inspection.uses.append(refused("coach", error))
        return
    eligible = int((league.roster_matches >= settings.min_matches).sum())
    inspection.counts |= {"rosters": int((league.roster_matches > 0).sum()), "eligible teams": eligible}
    inspection.counts |= {what: count for what, count in league.counts.items() if what not in tables.bad_rows}
    if not eligible:
        note = (
            f"No roster has {settings.min_matches} matches together; the most is "
            f"{league.roster_matches.max()}. Ask about a line-up with --team or --roster, "
            "or a player with --player, "
            "or lower coach.min_matches."
        )
    elif not game.profiles:
        note = "Ratings only: no column tells how or with what a player plays, so there is nothing to advise."
    else:
        note = f"Profiles: {', '.join(profile.name for profile in game.profiles)}."
    for method in METHODS:
        use = f"coach --method {method}"
        try:
            method_named(method).check_league(league, settings)
            inspection.uses.append(Use(use, bool(eligible), note if method == DEFAULT_METHOD else None))
        except PlaywiseError as error:
            inspection.uses.append(refused(use, error))
    inspection.next = inputs.command("coach", "--out", unused_name("coach", ".html"))


def examine_side_table(inputs: Inputs, inspection: Inspection) -> None:
    flag, fields = "--weapon-kills", weapon_kill_fields(GameSpec())
    if "match_id" not in match_columns("The table", [*inspection.columns], fields, inputs.columns):
        flag, fields = "--weapons", [*WEAPON_FIELDS]
    rows = read_table(inputs.sources, fields, inputs.options, what="side table", others=False).frame
    count_rows(inspection, rows, matches="match_id", players="player_id", weapons="weapon")
    inspection.uses.append(Use("coach", True, f"Beside a match table, as {flag} FILE."))
