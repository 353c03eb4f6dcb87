"""Reports in every form that they are saved in, and with every trap that they have."""

import codecs
import copy
import gzip
import json
import tracemalloc
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from playwise import PlaywiseError
from playwise.sources.bungie import json_documents
from playwise.sources.bungie.reports import read_reports
from playwise.sources.io import limits
from playwise.sources.io.formats import listed
from tests.bungie.handmade import entry, report


@pytest.fixture
def read(tmp_path):
    def run(*documents):
        lines = (document if isinstance(document, str) else json.dumps(document) for document in documents)
        (tmp_path / "reports.jsonl").write_text("\n".join(lines))
        return read_reports([tmp_path / "reports.jsonl"])

    return run


@pytest.mark.parametrize(("file", "kills", "winner"), [(1, 151, "18"), (2, 143, "19")])
def test_real_reports(shared_data, file, kills, winner):
    rows = read_reports([shared_data / "destiny2" / f"pgcr-control-{file}.json"]).matches
    assert (rows.height, rows["player_id"].n_unique(), rows["kills"].sum()) == (12, 12, kills)
    assert rows.filter("win")["team"].to_list() == [winner] * 6


def test_real_replies_that_are_not_reports_are_counted(shared_data):
    assert read_reports(listed(shared_data / "destiny2")).counts == {
        "skipped error replies (ApiInvalidOrExpiredKey)": 1,
        "skipped error replies (SystemDisabled)": 1,
        "skipped history pages": 1,
    }


def _lines(reports):
    return "".join(json.dumps(own) + "\n" for own in reports)


FORMS = {
    "bare": lambda reports: _lines(own["Response"] for own in reports).encode(),
    "reversed": lambda reports: _lines(reports[::-1]).encode(),
    "a mark on each line": lambda reports: b"".join(
        codecs.BOM_UTF8 + _lines([own]).encode() for own in reports
    ),
    "windows lines": lambda reports: _lines(reports).replace("\n", "\r\n\r\n").encode(),
    "a list": lambda reports: codecs.BOM_UTF8 + json.dumps(reports, indent=1).encode(),
    "indented, one after another": lambda reports: "\n".join(
        json.dumps(r, indent=2) for r in reports
    ).encode(),
    "without line ends": lambda reports: _lines(reports).replace("\n", "").encode(),
    "utf-16": lambda reports: _lines(reports).encode("utf-16"),
    "gzip": lambda reports: gzip.compress(_lines(reports).encode(), 1),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [1, 16])
def test_every_form_gives_the_same_tables(reports, read, tmp_path, monkeypatch, form, count):
    expected = read(*reports[:count])
    monkeypatch.setattr(json_documents, "LARGEST_VALUE", 70_000)
    (tmp_path / "form.json").write_bytes(FORMS[form](reports[:count]))
    found = read_reports([tmp_path / "form.json"])
    assert (found.matches.height, found.counts) == (8 * count, expected.counts)
    assert_frame_equal(found.matches, expected.matches)
    assert_frame_equal(found.weapon_kills, expected.weapon_kills, check_row_order=False)


def test_an_archive_of_mixed_forms(reports, read, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/one.json", json.dumps(reports[0], indent=1))
        archive.writestr("b/more.jsonl", _lines(reports[:4]))
        archive.writestr("b/packed.jsonl.gz", gzip.compress(_lines(reports[4:6]).encode()))
        archive.writestr("__MACOSX/a/._one.json", "\0\5")
        archive.writestr("notes.txt", "hello")
    found = read_reports([tmp_path / "all.zip"])
    assert_frame_equal(found.matches, read(*reports[:6]).matches)
    assert found.counts["skipped reports met twice"] == 1
    assert [reason for reason in found.counts if "skipped" in reason] == ["skipped reports met twice"]


@pytest.mark.parametrize("name", ["big.zip", "big.jsonl.gz"])
def test_an_archive_past_the_limit_is_refused(reports, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50_000)
    (tmp_path / "big.jsonl.gz").write_bytes(gzip.compress(_lines(reports[:5]).encode()))
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("all.jsonl", _lines(reports[:5]))
    with pytest.raises(PlaywiseError, match=f"{name} unpacks to more than"):
        read_reports([tmp_path / name])


def test_cut_off_files_keep_what_is_whole(reports, tmp_path):
    packed = gzip.compress(_lines(reports[:4]).encode())
    (tmp_path / "a.jsonl.gz").write_bytes(packed[:-40])
    (tmp_path / "b.json").write_text(json.dumps(reports[4:7], indent=1)[:-500])
    (tmp_path / "c.json").write_text(json.dumps(reports[7])[:-500])
    (tmp_path / "d.zip").write_bytes(b"PK\3\4 and no more")
    (tmp_path / "e.json").write_text("")
    (tmp_path / "f.json").write_text("<html>\n<p>Bad gateway</p>")
    (tmp_path / "g.json").write_text('{"a":' * 100_000)
    found = read_reports(listed(tmp_path))
    assert found.matches["match_id"].n_unique() == 3 + 2
    assert {reason: count for reason, count in found.counts.items() if "skipped" in reason} == {
        "skipped cut-off or malformed JSON": 3,
        "skipped damaged compressed files": 2,
        "skipped empty files": 1,
        "skipped files that are not JSON": 1,
    }


def test_with_nothing_left_the_message_says_what_was_found(read):
    with pytest.raises(PlaywiseError) as raised:
        read(
            json.dumps(report())[:100],
            {"ErrorCode": 1665, "ErrorStatus": "DestinyPrivacyRestriction", "Response": 0},
            {"Response": {"activities": []}, "ErrorCode": 1},
            report(modes=[7, 4]),
            report(modes=[64, 63]),
            report(modes=[5, 48]),
            report([entry(player, team=player) for player in (1, 2, 3)], modes=[5, 99]),
            report([entry(1, team=-1), entry(2, team=18)]),
            report([entry(1, kills=-3), entry(2, team=19)]),
            {"hello": "world"},
        )
    assert set(raised.value.cause.partition("Found: ")[2].rstrip(".").split("; ")) == {
        "cut-off or malformed JSON: 1",
        "error replies (DestinyPrivacyRestriction): 1",
        "history pages: 1",
        "PvE reports: 2",
        "free-for-all reports: 2",
        "reports without two teams: 1",
        "reports with impossible values: 1",
        "other JSON: 1",
    }


def test_team_minus_one_is_no_win(read):
    found = read(report([entry(1, team=-1), entry(2, team=16, standing=1), entry(3, team=17)]))
    assert found.matches.select("player_id", "win").rows() == [("2", False), ("3", True)]
    assert found.counts["entries without a team or an id"] == 1


def test_the_teams_standing_outranks_a_quitters(read):
    entries = [entry(1, standing=1), entry(2, team=19, standing=1)]
    assert read(report(entries, teams={18: 0, 19: 1})).matches["win"].to_list() == [True, False]
    assert read(report(entries, teams={18: 0, 19: 0})).matches["win"].to_list() == [None, None]


def test_a_players_entries_are_merged(read):
    entries = [
        entry(1, team=-1, kills=0, seconds=900),
        entry(1, kills=3, seconds=100, class_hash=671679327, weapons={7: 2}, grenade=1),
        entry(1, kills=6, seconds=400, class_hash=3655393761, weapons={7: 1, 8: 2}, grenade=2),
        entry(2, team=19, standing=1, kills=4, class_hash=None),
    ]
    del entries[-1]["extended"]
    found = read(report(entries))
    assert found.matches.select("team", "class", "kills", "grenade kills").rows() == [
        ("18", "Titan", 9, 3),
        ("19", None, 4, None),
    ]
    assert found.weapon_kills.select("weapon", "kills").rows() == [("7", 3), ("8", 2), ("none", 4)]
    assert found.counts == {"entries merged with the player's first": 2, "rows without their weapons": 1}


def test_odd_names(read):
    entries = [entry(1, name="Cut \ud83d"), entry(2, team=19, name="")]
    entries[1]["player"]["destinyUserInfo"]["displayName"] = "Platform Name"
    assert read(report(entries)).matches["player_name"].to_list() == ["Cut ?#0001", "Platform Name"]


def test_reports_that_are_not_unicode_get_a_note(tmp_path, caplog):
    text = json.dumps(report([entry(1, name="Zoë"), entry(2, team=19)]), ensure_ascii=False)
    (tmp_path / "report.json").write_bytes(text.encode("cp1252"))
    assert read_reports([tmp_path / "report.json"]).matches["player_name"][0] == "Zo\ufffd#0001"
    assert "not Unicode" in caplog.text


@pytest.mark.parametrize("form", ["bare", "a list", "gzip"])
def test_memory_does_not_follow_the_json(reports, tmp_path, monkeypatch, form):
    monkeypatch.setattr(json_documents, "LARGEST_VALUE", 2**18)
    padded = copy.deepcopy(reports[:40])
    for own in padded:
        own["Response"]["unused"] = "x" * 200_000
    (tmp_path / "big.json").write_bytes(FORMS[form](padded))
    tracemalloc.start()
    rows = read_reports([tmp_path / "big.json"]).matches
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.select(pl.len()).item() == 320
    assert peak < 40 * 200_000 / 2
