"""Starts and ends, in plain logs, in exports and in the database."""

import itertools
from datetime import timedelta
from hashlib import sha256

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import playwise
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays
from playwise.sources.tables.start_pairing import Step, paired, paired_rows
from tests.telemetry.exports import NOON, VENDORS, at, ga4, text_of

LATER = at(9000, "login", player="bob")


def attempts(plays):
    rows = plays.frame.filter(type="attempt").sort("time", maintain_order=True)
    seconds = (pl.col("time") - NOON).dt.total_seconds()
    return rows.select(seconds, "quest_id", "outcome", pl.col("^extra:duration$")).rows()


def plain(events):
    kinds = {"start": ("start", None), "login": ("activity", None)}
    rows = [(e.player, e.quest, e.time, *kinds.get(e.kind, ("attempt", e.kind))) for e in events]
    return pl.DataFrame(rows, ["player_id", "quest_id", "time", "type", "outcome"], orient="row")


def stored(db, folder):
    playwise.export_data(db=db, out=folder)
    return pl.read_parquet(folder / "plays.parquet").filter(type="attempt")


@pytest.mark.parametrize("form", ["plain", *VENDORS])
def test_starts_give_durations_and_abandons(form, read):
    events = [
        at(0, "start", "cave"),
        at(30, "start", "cave"),  # A restart.
        at(70, "start", "cave"),  # The retry is written first, within the second of the failure.
        at(70, "fail", "cave"),
        at(80, "start", "tower", player="bob"),
        at(95, "complete", "cave"),
        at(100, "complete", "tower"),  # Its start came before the export did.
        at(5400, "start", "moat"),  # An hour before the end, to the second.
        LATER,
    ]
    plays = read(plain(events) if form == "plain" else text_of(form, events))
    assert attempts(plays) == [
        (0, "cave", "abandon", None),
        (70, "cave", "fail", 40),
        (80, "tower", "abandon", None),
        (95, "cave", "complete", 25),
        (100, "tower", "complete", None),
    ]
    fates = {"start, ended": 2, "start, abandoned": 2, "start, too recent to tell": 1}
    assert plays.events == {"attempt": 3, "activity": 1} | fates


def test_fit_accounts_for_every_row_and_waits_as_the_service_does():
    log = plain([at(0, "start", "a"), at(5, "fail", "a"), at(9, "start", "b"), at(8000, "start", "c"), LATER])
    told = playwise.fit(log, model="popular").to_dict()
    unused = {"activity, not an attempt": 1, "start, not an attempt": 1}
    assert (told["rows"], told["skipped"]) == (2, unused | {"start, too recent to tell": 1})
    sooner = playwise.fit(log, model="popular", settings={"service.abandon_minutes": 10}).to_dict()
    assert (sooner["outcomes"]["abandon"], sooner["skipped"]) == (2, unused)
    with pytest.raises(playwise.PlaywiseError, match="no attempts, only starts"):
        playwise.fit(log.filter(pl.col("type") != "attempt"))


def test_a_log_without_times_pairs_in_row_order_and_keeps_its_own_duration(read):
    plays = read("player,quest,type,outcome\na,q,start,\na,q,start,\na,q,end,won\na,r,start,\n")
    assert plays.frame["outcome"].to_list() == [None, "abandon", None, "complete", None, "abandon"]
    own = read(plain([at(0, "start", "a"), at(5, "fail", "a")]).with_columns(duration_s=4))
    assert [name for name in own.frame.columns if "duration" in name] == ["extra:duration_s"]


def named(seconds, name, **more):
    return ga4(at(seconds, name, "cave", **more))


TWO_ENDS = [
    named(0, "level_start"),
    named(10, "level_end", success=0, score=5),
    named(10, "level_quit", coins=2),
    named(11, "level_start"),
    named(20, "level_complete"),
    named(22, "level_end", success="true"),
    # Without starts: a failure, and then two wins.
    *(named(200, "level_end"), named(200, "level_fail")),
    *(named(210, "level_end"), named(210, "level_complete")),
    *(named(220, "level_end"), named(220, "level_complete")),
    named(300, "level_complete", success="false"),
]


def test_two_ends_of_one_attempt_count_once(read):
    plays = read(pl.DataFrame(TWO_ENDS))
    assert attempts(plays) == [
        (10, "cave", "abandon", 10),
        (20, "cave", "complete", 9),
        (200, "cave", "fail", None),
        (210, "cave", "complete", None),
        (220, "cave", "complete", None),
        (300, "cave", "fail", None),
    ]
    assert plays.frame.filter(outcome="abandon").select("extra:score", "extra:coins").row(0) == (5, 2)
    assert plays.events["second end of an attempt"] == 5


@pytest.mark.parametrize(
    "cuts", [[(0, 2), (2, 6)], [(2, 6), (0, 2)], [(0, 6), (5, 6)], [(5, 6), (0, 6)], [(0, 5), (1, 6), (0, 6)]]
)
def test_imports_that_overlap_or_part_an_attempt_count_it_once(cuts, tmp_path):
    for first, last in cuts:
        playwise.import_data(pl.DataFrame(TWO_ENDS[first:last]), db=tmp_path / "game.db")
    assert stored(tmp_path / "game.db", tmp_path / "out").height == 2


@pytest.mark.parametrize("form", ["plain", "gameanalytics"])
def test_the_next_import_takes_an_abandon_back(form, tmp_path, file):
    events = [at(0, "start", "a"), at(5, "fail", "a"), at(9, "start", "b"), LATER, at(9100, "complete", "b")]
    for name, some, outcomes in (("one", events[:4], "abandon"), ("two", events[1:], "complete")):
        log = plain(some) if form == "plain" else file(text_of(form, some))
        playwise.import_data(log, db=tmp_path / "game.db")
        assert stored(tmp_path / "game.db", tmp_path / name)["outcome"].to_list() == ["fail", outcomes]


def test_stored_event_ids_never_change(file):
    plays = read_plays(file(text_of("gameanalytics", [at(0, "fail", "a")])), ReadOptions(), to_store=True)
    said = "\x1f".join(["ann", "fail", "", "1741953600000000", "a", "fail", "", ""])
    name, event = (sha256(text.encode()).hexdigest() for text in ("fail", said))
    assert plays.frame["event_id"].to_list() == [f"export-{name[:8]}-{event[:24]}"]


STEPS = st.lists(
    st.tuples(
        st.integers(0, 6),
        st.booleans(),
        st.sampled_from("ab"),
        st.sampled_from("qr"),
        st.sampled_from([None] * 9 + ["1", "2"]),
    ),
    min_size=1,
    max_size=14,
)


def log_of(steps):
    rows = [
        (p, q, NOON + timedelta(seconds=t), *(("start", None) if is_start else ("attempt", "fail")), id)
        for t, is_start, p, q, id in steps
    ]
    rows.append(("c", None, LATER.time, "activity", None, None))
    names = ["player_id", "quest_id", "time", "type", "outcome", "attempt_id"]
    return pl.DataFrame(
        rows, dict.fromkeys(names, pl.String) | {"time": pl.Datetime("us", "UTC")}, orient="row"
    )


@given(STEPS)
def test_a_frame_pairs_as_the_database_does_and_only_once(steps):
    ends = paired(Step(moment, row, *rest) for row, (moment, *rest) in enumerate(steps))
    assert dict(paired_rows(log_of(steps)).iter_rows()) == ends
    once = read_plays(log_of(steps), ReadOptions())
    assert once.events.get("start, abandoned", 0) == list(ends.values()).count(None)
    assert sum(once.events.values()) == len(steps) + 1
    again = read_plays(once.frame.select(log_of(steps).columns), ReadOptions())
    assert again.frame.height == once.frame.height


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=8), st.randoms())
def test_attempts_in_turn_are_never_abandons_however_coarse_the_clock(waits, random):
    moments = itertools.accumulate(wait for pair in waits for wait in pair)
    steps = [(moment, turn % 2 == 0) for turn, moment in enumerate(moments)]
    random.shuffle(steps)
    ends = paired(Step(moment, row, is_start, "a", "q", None) for row, (moment, is_start) in enumerate(steps))
    assert len(set(ends.values()) - {None}) == len(waits)
