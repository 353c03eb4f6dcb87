"""A game's events, written as each maker's documentation describes its export.

`python -m tests.telemetry.exports` writes the samples in examples/telemetry again.
"""

import csv
import io
import json
import tempfile
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import playwise

NOON = datetime(2025, 3, 14, 12, tzinfo=UTC)
_FIELDS = {"event_id", "player_id", "type", "quest_id", "time", "outcome", "experiment_id", "arm"}


@dataclass(frozen=True)
class Event:
    player: str
    time: datetime
    kind: str
    """start, complete, fail, or the name of any other event."""
    quest: str | None = None
    more: dict = field(default_factory=dict)
    test: dict = field(default_factory=dict)
    """`experiment_id` and `arm`."""
    serial: int = 0


def at(seconds, kind, quest=None, player="ann", **more):
    return Event(player, NOON + timedelta(seconds=seconds), kind, quest, more, serial=int(seconds * 1000))


def events_of(plays_csv):
    """What a game would have sent. It says nothing when a quest is abandoned: only the start shows."""
    events = []
    with Path(plays_csv).open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            test = {name: row[name] for name in ("experiment_id", "arm") if row[name]}
            event = Event(row["player_id"], datetime.fromisoformat(row["time"]), "login", test=test)
            if row["type"] == "attempt":
                more = {name: _value(text) for name, text in row.items() if text and name not in _FIELDS}
                event = replace(event, kind=row["outcome"], quest=row["quest_id"], more=more)
                if row["outcome"] == "abandon":
                    event = replace(event, kind="start")
                else:
                    # A second late, or a retry's start would pass for a redelivery of the abandoned one.
                    began = event.time - timedelta(seconds=more["completion_time"] - 1)
                    events.append(replace(event, kind="start", time=began, more={}))
            events.append(event)
    return [replace(event, serial=serial) for serial, event in enumerate(events)]


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _guid(event):
    return uuid.uuid5(uuid.NAMESPACE_OID, f"{event.player} {event.serial} {event.kind} {event.quest}")


def gameanalytics(event):
    seconds = int(event.time.timestamp())
    data = {"v": 2, "user_id": event.player, "client_ts": seconds, "category": "user", "platform": "android"}
    data |= {
        "session_id": str(uuid.uuid5(uuid.NAMESPACE_OID, event.player)),
        "session_num": 1,
        "build": "1.10",
    }
    if event.quest:
        data |= {"category": "progression", "event_id": f"{event.kind.title()}:{event.quest}"}
    elif event.kind != "login":
        data |= {"category": "design", "event_id": event.kind}
    if event.more:
        data["custom_fields"] = event.more
    if event.test:
        data |= {"ab_id": event.test["experiment_id"], "ab_variant_id": event.test["arm"]}
    meta = {"install_ts": 1736121600, "first_build": "1.9", "origin": "organic"}
    return {"arrival_ts": seconds + 9, "country_code": "DK", "data": data, "game_id": 1234, "user_meta": meta}


def _pair(key, value):
    slot = {str: "string_value", int: "int_value", float: "double_value", bool: "string_value"}[type(value)]
    # BigQuery quotes 64-bit numbers.
    return {"key": key, "value": {slot: value if type(value) is float else str(value)}}


def ga4(event):
    name = {"start": "level_start", "complete": "level_end", "fail": "level_end"}.get(event.kind, event.kind)
    parameters = {"ga_session_id": 1736121600, "ga_session_number": 1, "firebase_event_origin": "app"}
    if event.quest:
        parameters["level_name"] = event.quest
    if event.kind in ("complete", "fail"):
        parameters["success"] = int(event.kind == "complete")
    return {
        "event_date": f"{event.time:%Y%m%d}",
        "event_timestamp": str(round(event.time.timestamp() * 1e6)),
        "event_name": name,
        "event_params": [_pair(*pair) for pair in (parameters | event.more).items()],
        "user_id": event.player,
        "user_pseudo_id": uuid.uuid5(uuid.NAMESPACE_OID, event.player).hex,
        "user_properties": [_pair(*pair) for pair in event.test.items()],
        "device": {"category": "mobile", "operating_system": "Android", "language": "en-gb"},
        "geo": {"continent": "Europe", "country": "Denmark"},
        "platform": "ANDROID",
    }


def unity(event):
    name = {"start": "levelStarted", "complete": "levelCompleted", "fail": "levelFailed"}.get(event.kind)
    parameters = {"eventUUID": str(_guid(event)), "eventID": 10**18 + event.serial, "platform": "ANDROID"}
    parameters |= ({"levelName": event.quest} if event.quest else {}) | event.more | event.test
    return {
        "GAME_NAME": "Simulated",
        "ENVIRONMENT_NAME": "production",
        "EVENT_ID": 10**18 + event.serial,
        "EVENT_TIMESTAMP": f"{event.time:%Y-%m-%d %H:%M:%S.%f}"[:-3],
        "EVENT_NAME": name or event.kind,
        "USER_COUNTRY": "DK",
        "USER_ID": event.player,
        "EVENT_JSON": json.dumps(parameters, indent=2, ensure_ascii=False),  # As Snowflake prints it.
    }


def playfab(event):
    name = {"start": "level_start", "complete": "level_end", "fail": "level_end"}.get(event.kind, event.kind)
    payload = ({"level_id": event.quest} if event.quest else {}) | event.more | event.test
    if event.kind in ("complete", "fail"):
        payload["success"] = event.kind == "complete"
    # A batch is received at the next full minute.
    received = event.time.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return {
        "Timestamp": f"{received:%Y-%m-%dT%H:%M:%S.%f}0Z",
        "EventId": _guid(event).hex,
        "FullName_Namespace": "custom.game",
        "FullName_Name": name,
        "Entity_Id": f"title-{event.player}",
        "Entity_Type": "title_player_account",
        "EntityLineage_title": "A1B2C",
        "EntityLineage_master_player_account": event.player,
        "EventData": {
            "SchemaVersion": "2.0.1",
            "OriginalTimestamp": f"{event.time:%Y-%m-%dT%H:%M:%S.%f}0Z",
            "Payload": payload,
        },
    }


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)


def as_csv(records, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    for record in records:
        writer.writerow({n: json.dumps(v) if isinstance(v, dict | list) else v for n, v in record.items()})
    return text.getvalue()


VENDORS = {"gameanalytics": gameanalytics, "ga4": ga4, "unity": unity, "playfab": playfab}
USUAL_FILES = {"gameanalytics": "jsonl", "ga4": "jsonl", "unity": "csv", "playfab": "csv"}


def text_of(vendor, events):
    records = list(map(VENDORS[vendor], events))
    return as_csv(records) if USUAL_FILES[vendor] == "csv" else as_lines(records)


def sample_events():
    """Two simulated players' first quests, with one that is abandoned, and a login the day after."""
    with tempfile.TemporaryDirectory() as folder:
        log = playwise.simulate(out=folder, players=5, models=["random", "popular"]).files["log"]
        events = events_of(log)
    kept = []
    for player in ("p00000", "p00001"):
        own = [event for event in events if event.player == player]
        kept += [*own[:6], replace(own[0], time=own[0].time + timedelta(days=1), serial=len(events))]
    shown = ("accuracy", "player_level", "simulated")
    return [replace(e, more={n: v for n, v in e.more.items() if n in shown}, test={}) for e in kept]


if __name__ == "__main__":
    samples, events = Path("examples/telemetry"), sample_events()
    samples.mkdir(exist_ok=True)
    for name, suffix in USUAL_FILES.items():
        (samples / f"{name}.{suffix}").write_text(text_of(name, events), encoding="utf-8")
