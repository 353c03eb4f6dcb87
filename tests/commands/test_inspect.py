import json
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import playwise
from playwise.quests.models.registry import MODELS

START = datetime(2025, 3, 14, tzinfo=UTC)
LOG = "user,mission,timestamp,result,damage,platform\n" + "".join(
    f"p{n % 6},q{n // 6},{START + timedelta(hours=4 * n):%F %T},"
    f"{'lost' if n % 4 == 0 else 'won'},{n * 7 % 11},PC\n"
    for n in range(30)
)
MATCHES = "match,side,player,won,kills,hero\n" + "".join(
    f"{n},{player in 'ab'},{player},{(player in 'ab') == (n % 3 > 0)},{n},{player}\n"
    for n in range(10)
    for player in "abcd"
)
PLAYERS = "userid,version,level,day 7\n" + "".join(f"{n},v{n % 2},{n % 9},{n % 3 == 0}\n" for n in range(40))
FILES = {
    "play log": (LOG, "fit"),
    "match table": (MATCHES, "coach"),
    "player table": (PLAYERS, "report"),
    "activity log": ("player,time\na,2025-03-14\nb,2025-03-14\na,2025-03-15\na,2025-03-20\n", "report"),
    "catalog": ("id,title,difficulty\nq1,Cave,easy\nq2,Well,hard\n", "import"),
    "assignments": ("player,group,assigned_at\na,old,2025-03-14\nb,new,2025-03-14\n", "import"),
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PLAYWISE_DB", raising=False)


def saved(content, name="plays.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def inspected(*arguments, **options):
    return playwise.inspect(*arguments, **options).to_dict()


def possible(found):
    return {use["name"]: use["possible"] for use in found["uses"]}


def test_a_log_is_described():
    found = inspected(saved(("Spring\n" + LOG).replace(",", ";").replace("\n", "\r\n").encode("utf-16")))
    assert (found["kind"], found["problems"]) == ("play log", [])
    assert found["format"] == {
        "type": "delimited text",
        "encoding": "utf-16",
        "line_ends": "CRLF",
        "separator": "semicolon",
        "header_row": "2",
    }
    fields = {"player_id": "user", "quest_id": "mission", "time": "timestamp", "outcome": "result"}
    assert found["fields"] == fields
    assert found["columns"][-2:] == [
        {"name": "damage", "role": "aspect", "example": "0"},
        {"name": "platform", "role": "context", "example": "PC"},
    ]
    assert found["counts"] == {
        "rows": 30,
        "players": 6,
        "quests": 5,
        "outcome: complete": 22,
        "outcome: fail": 8,
    }
    assert (found["first_time"], found["last_time"]) == (
        "2025-03-14T00:00:00+00:00",
        "2025-03-18T20:00:00+00:00",
    )


@pytest.mark.parametrize("kind", FILES)
def test_the_suggested_command_runs(cli, kind):
    content, command = FILES[kind]
    path = saved(content, "-it's $(my) `file`; a.csv")
    found = cli("inspect", "--format", "json", "--", path).json()
    program, *arguments = shlex.split(found["next"])
    assert (found["kind"], program, *arguments[:2]) == (kind, "playwise", command, f"./{path}")
    run = cli(*arguments)
    assert run.code == 0, run.err


def test_the_suggestion_reads_as_inspect_did_and_overwrites_nothing(cli):
    Path("model").mkdir()
    path = saved(LOG.partition("\n")[2].replace("lost", "it's a tie") + "p1,,,,,\n")
    options = ["--map", "player_id=my account", "--set", "outcomes.it's a tie=abandon"]
    options += ["--set", "input.header=[my account,quest,time,outcome,damage,platform]"]
    line = cli("inspect", path, *options).out.splitlines()[-1].removeprefix("Next: ")
    summary = cli(*shlex.split(line)[1:], "--model", "popular", "--format", "json").json()
    assert (summary["outcomes"]["abandon"], summary["skipped"]) == (8, {"missing quest_id": 1})
    model = inspected("model-2")
    assert (model["kind"], model["counts"]) == ("model", {"rows": 30, "players": 6, "quests": 5})
    assert cli(*shlex.split(model["next"])[1:]).code == 0


def test_every_problem_is_listed_at_once():
    rows = [
        'a,a,q,03/04/2025,won,"1,234"',
        "a,a,q,soon,won,5",
        "a,a,q,,tied,5",
        "a,a,q,,draw,5",
        "a,a,,,won,5",
    ]
    found = inspected(
        saved("\n".join(["player_id,user_id,quest,time,outcome,gold", *rows, "a,a,q,,won,5,6\n"]))
    )
    questions = [
        each["text"].rpartition(" ")[2] for each in found["problems"] if each["severity"] == "question"
    ]
    assert questions == ["player_id=player_id.", "input.date_order=dmy.", "input.decimal=point."]
    bad = {each["text"]: each for each in found["problems"] if each["severity"] == "bad rows"}
    counts = {"malformed row": 1, "unreadable time": 1, "unknown outcome": 2, "missing quest_id": 1}
    assert {reason: each["rows"] for reason, each in bad.items()} == counts
    examples = [line.partition(" is none")[0] for line in bad["unknown outcome"]["examples"]]
    assert examples == ['plays.csv, row 4: outcome "tied"', 'plays.csv, row 5: outcome "draw"']
    # Nothing is fitted on a guess.
    assert found["next"].startswith(
        "playwise inspect plays.csv --map player_id=player_id --set input.date_order=dmy"
    )


@pytest.mark.parametrize(
    ("log", "catalog", "refused"),
    [
        (LOG.replace("lost", "won"), None, {"rules", "flow"}),
        (LOG.replace("damage", "level"), FILES["catalog"][0], set()),
    ],
    ids=["no failures", "levels and difficulties"],
)
def test_models_are_possible_exactly_where_they_fit(log, catalog, refused):
    path, catalog = saved(log), catalog and saved(catalog, "quests.csv")
    uses = possible(inspected(path, catalog=catalog))
    assert {name for name in MODELS if not uses[f"fit --model {name}"]} == refused
    assert uses["evaluate"]
    results = playwise.evaluate(path, catalog=catalog).to_dict()["models"]
    assert {model["name"] for model in results if model["skipped"]} == refused


def test_what_a_tiny_log_cannot_feed():
    uses = possible(inspected(path := saved("player,quest\na,q\n")))
    assert not any(uses[name] for name in ("evaluate", "predict", "report: retention", "report: bucket test"))
    with pytest.raises(playwise.PlaywiseError, match="too small"):
        playwise.evaluate(path)


def test_matches_and_the_coach():
    found = inspected(path := saved(MATCHES))
    assert [found["counts"][name] for name in ("matches", "players", "eligible teams")] == [10, 4, 2]
    assert possible(found) == {"coach --method evidence": True, "coach --method paper": False}
    with pytest.raises(playwise.PlaywiseError) as refusal:
        playwise.coach(path, method="paper")
    assert refusal.value.cause in found["uses"][1]["note"]


def test_a_table_of_players_with_a_typo():
    found = inspected(saved("Test,,Results,\n" + PLAYERS + "40,v0,high,True\n"))
    assert [(each["text"], each["rows"]) for each in found["problems"]] == [("unreadable metric level", 1)]
    assert found["next"] == (
        "playwise report plays.csv --arm version --metric level --metric 'day 7' --out report.html "
        "--skip-bad-rows"
    )


@pytest.mark.parametrize(
    ("content", "kind", "table"),
    [
        ("player_id,quest_id,match_id,team\na,q,1,red\nb,q,1,blue\n", "play log", "events"),
        ("player,level,match_id,win\na,q,1,yes\nb,q,1,no\n", "play log", "events"),
        (LOG, "play log", "events"),
        (MATCHES, "match table", "matches"),
        (FILES["assignments"][0], "assignments", "assignments"),
        (FILES["catalog"][0], "catalog", "quests"),
        ("id,reward\nq1,5\nq2,7\n", "catalog", "quests"),
        ("id,name,group\nq1,Cave,north\nq2,Well,south\n", "catalog", "quests"),
        ("quest_id,created_at\nq1,2025-03-14\nq2,2025-03-14\n", "catalog", "quests"),
    ],
)
def test_inspect_and_import_agree_on_the_kind(content, kind, table):
    assert inspected(path := saved(content))["kind"] == kind
    assert playwise.import_data(path, db="game.db")[table]["accepted"] > 0


def test_a_column_named_for_the_log_does_not_make_a_log_of_the_catalog():
    files = [saved(LOG.replace("user", "who")), saved(FILES["catalog"][0], "quests.csv")]
    counts = playwise.import_data(files, db="game.db", columns={"player_id": "who"})
    assert (counts["events"]["accepted"], counts["quests"]["accepted"]) == (30, 2)


def test_a_question_and_bad_rows_in_the_catalog_are_the_catalogs():
    catalog = saved("quest,mission,min_level\nq0,x,1\nq1,y,high\n", "quests.csv")
    found = inspected(saved(LOG + "p1,q1,,tied,0,PC\n"), catalog=catalog)
    assert found["next"].endswith("--catalog quests.csv --map catalog.quest_id=quest")
    bad = {each["text"]: each["rows"] for each in found["problems"] if each["severity"] == "bad rows"}
    assert bad == {"unknown outcome": 1, "unreadable min_level": 1}


def test_warnings_do_not_depend_on_logging(caplog):
    caplog.set_level("CRITICAL", "playwise")
    (problem,) = inspected(saved(LOG + "Total,,,,150,\n"))["problems"]
    assert (problem["severity"], "is taken for totals" in problem["text"]) == ("warning", True)


def test_a_telemetry_export():
    events = [
        {"data": {"category": "progression", "user_id": "a", "client_ts": 1741987800 + at, "event_id": name}}
        for at, name in enumerate(["Start:cave", "Complete:cave"])
    ]
    found = inspected(saved("".join(json.dumps(event) + "\n" for event in events), "events.json"))
    assert (found["kind"], found["format"]["telemetry"]) == ("telemetry export", "GameAnalytics")
    assert found["counts"]["outcome: complete"] == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a;b\n1;2\n", "--map player_id=COLUMN"),
        ("who,quest,result\na,q,won\n", "player_id"),
        ("", "is empty"),
    ],
)
def test_what_makes_no_sense_still_gets_a_description(cli, content, words):
    run = cli("inspect", saved(content), "--format", "json")
    found = json.loads(run.out)
    assert (run.code, found["next"], found["problems"][0]["severity"]) == (2, None, "error")
    assert words in run.err
    assert [column["name"] for column in found["columns"]] == content.partition("\n")[0].replace(
        ";", ","
    ).split(",") * bool(content)


def test_a_missing_file_or_a_wrong_setting_is_an_error(cli):
    assert "no such file" in cli("inspect", "plays.csv").err
    run = cli("inspect", saved(LOG), "--set", "input.decimals=comma")
    assert (run.code, run.out) == (2, "")


def test_a_folder_of_several_kinds_leads_to_its_log():
    saved(LOG), saved(FILES["catalog"][0], "quests.csv"), saved(PLAYERS, "players.csv")
    found = inspected(".")
    assert (found["kind"], found["next"]) == (
        "mixed folder",
        "playwise inspect plays.csv --catalog quests.csv",
    )


def test_settings_and_game_files():
    assert inspected(saved("[rules]\nmax_level = 5", "a.toml"))["kind"] == "settings"
    assert inspected(saved("team_size = 3", "b.toml"))["kind"] == "game file"
    assert "rules.max_level" in inspected(saved("[rules]\nmax_levl = 5", "c.toml"))["problems"][0]["remedy"]


def test_a_frame_has_no_command():
    found = inspected(pl.read_csv(LOG.encode()))
    assert (found["format"], found["counts"]["rows"], found["next"]) == (
        {"type": "data frame"},
        30,
        None,
    )


def test_cells_stay_text_in_csv_and_on_a_terminal(cli):
    path = saved("player,quest,=cmd\n=1+1,\x1b[2Jq,5\n")
    assert "column,player,player_id,'=1+1\n" in (out := cli("inspect", path, "--format", "csv").out)
    assert "column,'=cmd," in out
    assert "\x1b" not in cli("inspect", path).out


@pytest.mark.parametrize(
    ("folder", "kind", "counts"),
    [
        ("robomission", "play log", {"rows": 4495, "players": 761, "quests": 57}),
        ("aqualab", "play log", {"rows": 3675, "players": 727, "quests": 52}),
        ("cookie-cats", "player table", {"players": 90_189, "arms": 2}),
        ("cwl-wwii/kills-by-weapon.csv", "side table", {"matches": 2841, "players": 166}),
        ("destiny2", "Bungie reports", {"matches": 2, "rows": 24}),
    ],
)
def test_public_data(shared_data, folder, kind, counts):
    found = inspected(shared_data / folder)
    assert (found["kind"], {name: found["counts"][name] for name in counts}) == (kind, counts)
