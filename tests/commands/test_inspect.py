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


def possible(account):
    return {use["name"]: use["possible"] for use in account["uses"]}


def test_a_log_is_described():
    account = inspected(saved(("Spring\n" + LOG).replace(",", ";").replace("\n", "\r\n").encode("utf-16")))
    assert (account["kind"], account["problems"]) == ("play log", [])
    assert account["format"] == {
        "type": "delimited text",
        "encoding": "utf-16",
        "line_ends": "CRLF",
        "separator": "semicolon",
        "header_row": "2",
    }
    fields = {"player_id": "user", "quest_id": "mission", "time": "timestamp", "outcome": "result"}
    assert account["fields"] == fields
    assert account["columns"][-2:] == [
        {"name": "damage", "role": "aspect", "example": "0"},
        {"name": "platform", "role": "context", "example": "PC"},
    ]
    assert account["counts"] == {
        "rows": 30,
        "players": 6,
        "quests": 5,
        "outcome: complete": 22,
        "outcome: fail": 8,
    }
    assert (account["first_time"], account["last_time"]) == (
        "2025-03-14T00:00:00+00:00",
        "2025-03-18T20:00:00+00:00",
    )


@pytest.mark.parametrize("kind", FILES)
def test_the_suggested_command_runs(cli, kind):
    content, command = FILES[kind]
    path = saved(content, "-it's $(my) `file`; a.csv")
    account = cli("inspect", "--format", "json", "--", path).json()
    program, *arguments = shlex.split(account["next"])
    assert (account["kind"], program, *arguments[:2]) == (kind, "playwise", command, f"./{path}")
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
    account = inspected(
        saved("\n".join(["player_id,user_id,quest,time,outcome,gold", *rows, "a,a,q,,won,5,6\n"]))
    )
    questions = [
        each["text"].rpartition(" ")[2] for each in account["problems"] if each["severity"] == "question"
    ]
    assert questions == ["player_id=player_id.", "input.date_order=dmy.", "input.decimal=point."]
    bad = {each["text"]: each for each in account["problems"] if each["severity"] == "bad rows"}
    counts = {"malformed row": 1, "unreadable time": 1, "unknown outcome": 2, "missing quest_id": 1}
    assert {reason: each["rows"] for reason, each in bad.items()} == counts
    examples = [line.partition(" is none")[0] for line in bad["unknown outcome"]["examples"]]
    assert examples == ['plays.csv, row 4: outcome "tied"', 'plays.csv, row 5: outcome "draw"']
    # Nothing is fitted on a guess.
    assert account["next"].startswith(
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
    account = inspected(path := saved(MATCHES))
    assert [account["counts"][name] for name in ("matches", "players", "eligible teams")] == [10, 4, 2]
    assert possible(account) == {"coach --method evidence": True, "coach --method paper": False}
    with pytest.raises(playwise.PlaywiseError) as refusal:
        playwise.coach(path, method="paper")
    assert refusal.value.cause in account["uses"][1]["note"]


def test_a_table_of_players_with_a_slip():
    account = inspected(saved("Test,,Results,\n" + PLAYERS + "40,v0,high,True\n"))
    assert [(each["text"], each["rows"]) for each in account["problems"]] == [("unreadable metric level", 1)]
    assert account["next"] == (
        "playwise report plays.csv --arm version --metric level --metric 'day 7' --out report.html "
        "--skip-bad-rows"
    )


def test_a_telemetry_export():
    events = [
        {"data": {"category": "progression", "user_id": "a", "client_ts": 1741987800 + at, "event_id": name}}
        for at, name in enumerate(["Start:cave", "Complete:cave"])
    ]
    account = inspected(saved("".join(json.dumps(event) + "\n" for event in events), "events.json"))
    assert (account["kind"], account["format"]["telemetry"]) == ("telemetry export", "GameAnalytics")
    assert account["counts"]["outcome: complete"] == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a;b\n1;2\n", "--map player_id=COLUMN"),
        ("who,quest,result\na,q,won\n", "player_id"),
        ("", "is empty"),
    ],
)
def test_what_makes_no_sense_still_gets_an_account(cli, content, words):
    run = cli("inspect", saved(content), "--format", "json")
    account = json.loads(run.out)
    assert (run.code, account["next"], account["problems"][0]["severity"]) == (2, None, "error")
    assert words in run.err
    assert [column["name"] for column in account["columns"]] == content.partition("\n")[0].replace(
        ";", ","
    ).split(",") * bool(content)


def test_a_missing_file_or_a_wrong_setting_is_an_error(cli):
    assert "no such file" in cli("inspect", "plays.csv").err
    run = cli("inspect", saved(LOG), "--set", "input.decimals=comma")
    assert (run.code, run.out) == (2, "")


def test_a_folder_of_several_kinds_leads_to_its_log():
    saved(LOG), saved(FILES["catalog"][0], "quests.csv"), saved(PLAYERS, "players.csv")
    account = inspected(".")
    assert (account["kind"], account["next"]) == (
        "mixed folder",
        "playwise inspect plays.csv --catalog quests.csv",
    )


def test_settings_and_game_files():
    assert inspected(saved("[rules]\nmax_level = 5", "a.toml"))["kind"] == "settings"
    assert inspected(saved("team_size = 3", "b.toml"))["kind"] == "game file"
    assert "rules.max_level" in inspected(saved("[rules]\nmax_levl = 5", "c.toml"))["problems"][0]["remedy"]


def test_a_frame_has_no_command():
    account = inspected(pl.read_csv(LOG.encode()))
    assert (account["format"], account["counts"]["rows"], account["next"]) == (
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
    account = inspected(shared_data / folder)
    assert (account["kind"], {name: account["counts"][name] for name in counts}) == (kind, counts)
