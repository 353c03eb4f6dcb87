"""Exports however they are saved, cut into blocks, or damaged."""

import gzip
import io
import json
import os
import threading
import zipfile
from datetime import timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import playwise
from playwise.core.errors import PlaywiseError
from playwise.core.events import EVENT_FIELDS, EventField
from playwise.sources.io import limits, sheet
from playwise.sources.tables import play_fields
from playwise.sources.telemetry import batch, text_blocks
from tests.telemetry.exports import VENDORS, as_csv, as_lines, at, text_of

EVENTS = [
    event
    for n in range(4)
    for event in (
        at(100 * n, "login", player=f"00{n}"),
        at(100 * n + 1, "start", 'Café "1", {a}', player=f"00{n}"),
        at(100 * n + 9, "fail" if n % 2 else "complete", 'Café "1", {a}', player=f"00{n}", score=n + 0.5),
    )
]
EXPECTED = [(f"00{n}", 'Café "1", {a}', "fail" if n % 2 else "complete", n + 0.5, 8) for n in range(4)]
REUSING = {"suppress_health_check": [HealthCheck.function_scoped_fixture]}


def attempts(plays):
    rows = plays.frame.filter(type="attempt")
    return rows.select("player_id", "quest_id", "outcome", "extra:score", "extra:duration").rows()


def written(write):
    write(data := io.BytesIO())
    return data.getvalue()


def zipped(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("events.json", text)
    return data.getvalue()


def typed(records):
    return pl.DataFrame(records, infer_schema_length=None)


def flat(records):
    """CSV has no nesting, so GameAnalytics' `data` becomes columns."""
    rows = [r | {f"data.{name}": cell for name, cell in r.get("data", {}).items()} for r in records]
    names = dict.fromkeys(name for row in rows for name in row if name != "data")
    return [{name: row.get(name) for name in names} for row in rows]


FORMS = {
    "lines": as_lines,
    "windows lines": lambda r: "\ufeff" + as_lines(r).replace("\n", "\r\n\r\n"),
    "utf-16": lambda r: as_lines(r).encode("utf-16"),
    "lower case": lambda r: as_lines([{name.lower(): cell for name, cell in each.items()} for each in r]),
    "array": json.dumps,
    "indented envelope": lambda r: json.dumps({"events": r}, indent=2, ensure_ascii=False),
    "gzip in parts": lambda r: b"".join(gzip.compress(as_lines(part).encode()) for part in (r[:5], r[5:])),
    "zip": lambda r: zipped(as_lines(r)),
    "csv": lambda r: as_csv(flat(r)),
    "resaved csv": lambda r: ("Events\n\n" + as_csv(flat(r), delimiter=";")).encode("cp1252"),
    "xlsx": lambda r: written(pl.read_csv(as_csv(flat(r)).encode(), infer_schema=False).write_excel),
    "parquet": lambda r: written(typed(r).write_parquet),
    "polars": typed,
    "pandas": lambda r: typed(r).to_pandas(),
    "pandas of objects": pd.DataFrame,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("vendor", VENDORS)
def test_every_form_gives_the_same(vendor, form, read):
    plays = read(FORMS[form](list(map(VENDORS[vendor], EVENTS))))
    assert (attempts(plays), plays.skipped) == (EXPECTED, {})
    assert plays.events == {"attempt": 4, "activity": 4, "start, ended": 4}


@settings(max_examples=12, **REUSING)
@given(
    st.sampled_from(list(VENDORS)),
    st.sampled_from(["lines", "array", "indented envelope", "csv"]),
    st.integers(900, 2500),
    st.permutations(EVENTS + EVENTS[1:3]),
)
def test_neither_order_nor_blocks_nor_redelivery_matter(read, monkeypatch, vendor, form, size, events):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", size)
    monkeypatch.setattr(batch, "_EVENTS", 3)
    plays = read(FORMS[form](list(map(VENDORS[vendor], events))))
    assert (attempts(plays), plays.skipped) == (EXPECTED, {"repeated event": 2})


def test_typed_events_keep_their_types_and_their_rows(read, caplog, monkeypatch):
    monkeypatch.setattr(sheet, "_BATCH_ROWS", 2)
    sent = [EVENTS[0].time + timedelta(seconds=n) for n in range(5)]
    payloads = [{"level": 7.0, "score": Decimal("1.5"), "odds": float("nan")}] * 4 + [{"level": None}]
    frame = pl.DataFrame(
        {
            "FullName_Name": "level_complete",
            "Entity_Id": [f"p{n}" for n in range(5)],
            "EventData": [
                {"OriginalTimestamp": t, "Payload": p} for t, p in zip(sent, payloads, strict=True)
            ],
        }
    )
    parquet = written(frame.write_parquet)
    rows = read(parquet).frame.filter(type="attempt").select("quest_id", "time", "^extra:.*$").rows()
    assert 'row 5: the event "level_complete" names no "level"' in caplog.text
    assert rows == [("7", time, 1.5) for time in sent[:4]]


def test_text_that_is_not_unicode_gets_one_note_however_many_blocks(read, monkeypatch, caplog):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 900)
    lines = "".join(
        json.dumps(VENDORS["gameanalytics"](event), ensure_ascii=False) + "\n" for event in EVENTS
    )
    assert attempts(read(lines.encode("cp1252"))) == EXPECTED
    assert caplog.text.count("is read as windows-1252") == 1


def test_no_command_unpacks_an_export_whole(file, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10)
    export = file(gzip.compress(text_of("unity", EVENTS).encode()))
    assert playwise.fit(export, model="popular").to_dict()["rows"] == 4
    assert playwise.report(export).to_dict()["arms"][0]["players"] == 4
    assert playwise.import_data(export, db=tmp_path / "game.db")["events"]["accepted"] == 12


def test_a_pipe_and_a_mix_of_sources(read, file, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[text_of("unity", EVENTS[:5])], daemon=True).start()
    plain = pl.DataFrame(
        {"player": ["003"], "quest": EXPECTED[3][1], "time": EVENTS[11].time, "result": "fail"}
    )
    plays = read([pipe, file(text_of("ga4", EVENTS[5:11])), plain.with_columns(score=3.5)])
    assert (attempts(plays)[0], sorted(attempts(plays))) == (EXPECTED[3], EXPECTED)
    assert plays.format == "Unity Analytics, Google Analytics 4"


def test_a_flattened_export_is_a_plain_log(read):
    rows = "a,level_start,1741953600,cave,\na,level_end,1741953609,cave,1\n"
    plays = read("user_pseudo_id,event_name,client_ts,level_name,success\n" + rows)
    assert (plays.format, plays.events) == (None, {"attempt": 1, "start, ended": 1})
    assert read("user_id,event_name,event_json,quest_id\na,won,{},cave\n").format is None


@pytest.mark.parametrize(("size", "form"), [(2**22, as_lines), (1500, as_csv)])
@pytest.mark.parametrize(
    ("change", "reason", "cause"),
    [
        ({"USER_ID": None}, "missing player_id", "the event names no player"),
        ({"EVENT_NAME": ""}, "missing event name", "the event has no name"),
        ({"EVENT_TIMESTAMP": "soon"}, "unreadable time", 'EVENT_TIMESTAMP "soon" is not a time'),
        ({"EVENT_JSON": '{"levelName": '}, "unreadable parameters", "EVENT_JSON is not the JSON"),
        ({"EVENT_JSON": "[" * 5000}, "unreadable parameters", "EVENT_JSON is not the JSON"),
    ],
)
def test_a_bad_event_stops_the_run_or_is_counted(
    size, form, change, reason, cause, read, refusal, monkeypatch
):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", size)
    records = list(map(VENDORS["unity"], EVENTS))
    text = form([*records[:11], records[11] | change])
    line = form(records[:11]).count("\n") + 1
    assert f"events, row {line}: {cause}" in refusal(read, gzip.compress(text.encode()))
    plays = read(text, skip=True)
    assert (attempts(plays), plays.skipped) == (EXPECTED[:3], {reason: 1})


def test_damage(read, refusal, file, tmp_path):
    text = text_of("ga4", EVENTS)
    assert "row 1: not a valid JSON object" in refusal(read, text[40:])
    assert "row 12: not a valid JSON object" in refusal(read, text[:-40])
    assert read(text[40:-40], skip=True).skipped == {"malformed row": 2}
    assert read(text_of("playfab", EVENTS) + "a,b,c,d,e,f,g,h,i,j\n", skip=True).skipped == {
        "malformed row": 1
    }
    assert "damaged or cut short" in refusal(read, gzip.compress(text.encode())[:-20], skip=True)
    assert "row 1: not valid JSON" in refusal(read, FORMS["array"](list(map(VENDORS["ga4"], EVENTS)))[:-1])
    assert "row 13: the line is longer than 4 MiB" in refusal(read, text + "x" * (limits.LINE_BYTES + 1))
    file(text, "folder/a.json")
    file("[" + text[:400], "folder/part-1")
    assert "part-1, row 1: not valid JSON" in refusal(read, tmp_path / "folder")


def test_what_other_writers_of_json_let_through(read):
    text = text_of("gameanalytics", EVENTS)
    odd = text.replace('"score"', '"x":NaN,"name":"\\ud83d","score"').replace("\n", ",\n")
    assert_frame_equal(read(odd).frame.drop("extra:name"), read(text).frame)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def slots(value):
    for name in list(value if isinstance(value, dict) else range(len(value))):
        yield value, name
        if isinstance(value[name], dict | list):
            yield from slots(value[name])


@settings(max_examples=25, **REUSING)
@given(st.sampled_from(list(VENDORS)), st.lists(st.tuples(st.integers(0, 999), JSON), max_size=4))
def test_whatever_an_event_holds_it_is_accounted_for(read, vendor, changes):
    records = json.loads(json.dumps(list(map(VENDORS[vendor], EVENTS[:6]))))
    for record in records:
        if "EVENT_JSON" in record:
            record["EVENT_JSON"] = json.loads(record["EVENT_JSON"])
    for position, value in changes:
        found = list(slots(records[3 + position % 3]))
        if found:
            parent, name = found[position % len(found)]
            parent[name] = value
    plays = read("".join(json.dumps(record) + "\n" for record in records), skip=True)
    assert sum(plays.events.values()) + sum(plays.skipped.values()) == 6
    assert "complete" in plays.frame.filter(player_id="000")["outcome"]


@settings(max_examples=25, **REUSING)
@given(
    st.sampled_from(list(VENDORS)),
    st.sampled_from(["lines", "indented envelope", "csv"]),
    st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 30), st.binary(max_size=3)), max_size=3),
)
def test_any_damage_gives_a_log_or_a_refusal(read, vendor, form, edits):
    data = FORMS[form](list(map(VENDORS[vendor], EVENTS[:6]))).encode()
    for position, length, new in edits:
        position %= len(data)
        data = data[:position] + new + data[position + length :]
    try:
        frame = read(data, skip=True).frame
    except PlaywiseError:
        assert edits
    else:
        assert not frame["player_id"].has_nulls()
        assert not frame.filter(pl.col("type") != "activity")["quest_id"].has_nulls()


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("kind", ["text", "number", "time", "choice"])
def test_a_new_field_of_events_is_carried_as_null(read, monkeypatch, vendor, kind):
    new = EventField("new_field", kind, ("a", "b") if kind == "choice" else (), True, None, None)
    monkeypatch.setattr(play_fields, "EVENT_FIELDS", [*EVENT_FIELDS, new])
    plays = read(as_lines(list(map(VENDORS[vendor], EVENTS))))
    assert attempts(plays) == EXPECTED
    assert plays.frame["new_field"].is_null().all()
