import logging

import polars as pl
import pytest

from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.column_roles import Roles, assign_roles
from playwise.sources.tables.plays import OUTCOMES, read_plays


@pytest.fixture
def plays(file):
    return lambda text, **options: read_plays(file(text), ReadOptions(**options))


def test_the_frame_always_has_every_field(plays, caplog):
    caplog.set_level(logging.INFO)
    log = plays("user,level\na,1\na,1\n")
    assert log.frame.schema == {
        "player_id": pl.String,
        "quest_id": pl.String,
        "time": pl.Datetime("us", "UTC"),
        "outcome": pl.Enum(OUTCOMES),
        "player_level": pl.Float64,
        "type": pl.Enum(["attempt", "start", "activity", "purchase"]),
        **dict.fromkeys(["event_id", "attempt_id", "offer_id", "experiment_id", "arm"], pl.String),
        "revenue": pl.Float64,
        "currency": pl.String,
    }
    assert log.frame.select("outcome", "type").rows() == [(None, "attempt")] * 2
    assert caplog.messages == ['Columns of the play log: player_id is "user", quest_id is "level".']


def test_which_column_is_which(plays):
    assert plays("player_id,player,level,mission\na,Ann,3,q\n").mapping == {
        "player_id": "player_id",
        "quest_id": "mission",
        "player_level": "level",
    }
    columns = {"player_id": "WHO", "time": "", "catalog.name": "title"}
    log = plays("who,user,quest,time,type\na,b,q,12.5,dungeon\n", columns=columns)
    assert log.mapping == {"player_id": "who", "quest_id": "quest"}
    assert log.frame.select("^extra:.*$").row(0) == ("b", 12.5, "dungeon")


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("outcome", ["Won", "LOST", "gave up", "", "tied"], ["complete", "fail", "abandon", None, "fail"]),
        ("win?", ["1", "0", "yes"], ["complete", "fail", "complete"]),
        ("solved,given_up", ["True,False", "False,False", "False,True"], list(OUTCOMES)),
        ("attempts,successes", ["3,1", "0,0", "1,0"], ["fail", "fail", "complete", "fail"]),
        ("outcome,attempts,successes", ["won,3,1"], ["complete"]),
    ],
)
def test_outcomes(plays, columns, cells, expected):
    text = f"player,quest,{columns}\n" + "".join(f"a,q,{cell}\n" for cell in cells)
    assert plays(text, outcomes={"Tied": "fail"}).frame["outcome"].to_list() == expected


def test_impossible_counts(plays, refusal):
    assert "row 2: 4 successes in 3 attempts" in refusal(plays, "player,quest,attempts,wins\na,q,3,4\n")


def test_activity_needs_no_quest(plays):
    log = plays("player,quest,type\na,,activity\na,q,Start\na,q,\n")
    assert log.frame["type"].to_list() == ["activity", "start", "attempt"]
    assert plays("player,type\na,activity\n").frame["quest_id"].to_list() == [None]


def test_a_repeated_event_counts_once(plays):
    log = plays("player,quest,event_id\na,q,1\nb,q,1\nc,q,NULL\nd,q,NULL\n")
    assert (log.frame["player_id"].to_list(), log.skipped) == (["a", "c", "d"], {"repeated event_id": 1})


def game():
    rows = range(40)
    return read_plays(
        pl.DataFrame(
            {
                "player": [row // 10 for row in rows],
                "quest": [row % 4 for row in rows],
                "outcome": [row % 3 > 0 for row in rows],
                "damage": [row * row % 17 for row in rows],
                "health lost": [int(row == 5) for row in rows],
                "enemies": [row % 4 * 2 for row in rows],
                "biome": ["cave", "cave", "sea", "sky"] * 10,
                "nth": [row % 10 + 1 for row in rows],
                "in_list": [int(row % 3 > 0) for row in rows],
                "always": [1] * 40,
                "price_usd": [row % 7 for row in rows],
                "note": [f"n{row}" for row in rows],
            }
        ),
        ReadOptions(),
    ).frame


def test_roles():
    assert assign_roles(game(), InputSettings()) == Roles(
        aspects=("damage", "health lost"),
        features=("enemies", "biome"),
        context=("nth", "in_list", "always", "price_usd", "note"),
    )


def test_roles_by_settings(refusal):
    roles = assign_roles(game(), InputSettings(aspects=("Price USD",), context=("biome",)))
    assert (roles.aspects, roles.features) == (("price_usd",), ("enemies",))
    assert '"damage"?' in refusal(assign_roles, game(), InputSettings(aspects=("damag",)))
    assert "holds text" in refusal(assign_roles, game(), InputSettings(aspects=("note",)))


def test_quests_with_one_row_do_not_make_features(plays):
    frame = plays("player,quest,damage,difficulty\na,1,5,1\nb,2,7,2\nc,3,6,2\n").frame
    assert assign_roles(frame, InputSettings()) == Roles(aspects=("damage",), features=("difficulty",))


@pytest.mark.parametrize(
    ("folder", "counts", "features", "context"),
    [
        ("robotanik", (160_011, 12_025, 78), 0, ("order",)),
        ("robomission", (4_495, 761, 57), 0, ("task_session_id", "end")),
        ("aqualab", (3_675, 727, 52), 3, ("in_completed_list", "model_s")),
        ("codeforces", (52_831, 704, 5_412), 2, ()),
    ],
)
def test_real_logs_need_no_flag(shared_data, folder, counts, features, context):
    frame = read_plays(shared_data / folder, ReadOptions()).frame
    assert (frame.height, frame["player_id"].n_unique(), frame["quest_id"].n_unique()) == counts
    roles = assign_roles(frame, InputSettings())
    assert (len(roles.features), roles.context) == (features, context)


def test_a_row_with_revenue_and_no_quest_is_a_purchase(plays):
    text = "player,quest,revenue,currency\na,q,,\na,,4.99,EUR\na,,-4.99,EUR\na,,0,\nb,q,2,USD\n"
    assert plays(text).frame.select("type", "revenue", "currency").rows() == [
        ("attempt", None, None),
        ("purchase", 4.99, "EUR"),
        ("purchase", -4.99, "EUR"),
        ("activity", 0, None),
        ("attempt", 2, "USD"),
    ]


def test_gold_is_no_currency_and_a_named_aspect_no_revenue(plays):
    assert plays("player,quest,currency\na,q,30\n").frame["extra:currency"].to_list() == [30]
    frame = pl.DataFrame({"player": ["a"], "quest": ["q"], "revenue": [3]})
    named = read_plays(frame, ReadOptions(settings=InputSettings(aspects=("Revenue",)))).frame
    assert named.select("revenue", "extra:revenue").rows() == [(None, 3)]
