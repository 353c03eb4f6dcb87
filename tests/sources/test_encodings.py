"""Text in any encoding reads as it was typed, or the user is told which encoding was taken."""

import pytest

import playwise
from playwise.config.settings import load_settings
from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.plays import read_plays

POLISH = "player,quest,time,outcome\n" + "".join(
    f"{player},q{n},2025-03-1{n} 10:00:00,won\n" for n in range(6) for player in ("Łukasz", "Ann", "Bo")
)


def players(path, **settings):
    return read_plays(path, ReadOptions(settings=InputSettings(**settings))).frame["player_id"].to_list()


@pytest.mark.parametrize("name", ["Zoë", "Åsa", "João", "Niño", "Größe", "King\u2019s", "90°", "5 €"])
def test_one_accent_is_windows_1252(file, name):
    assert players(file(f"player,quest\n{name},q\n".encode("cp1252"))) == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("first", ["note", "заметка"])
def test_unicode_needs_no_note_and_outranks_the_setting(file, caplog, encoding, first):
    path = file(f"{first},player,quest\nx,Łukasz,q\n".encode(encoding))
    assert players(path) == players(path, encoding="cp1251") == ["Łukasz"]
    assert "Unicode" not in caplog.text


def test_rows_pasted_from_windows_into_utf_8(file):
    assert players(file("player,quest\nZoë,q\n".encode() + "José,q\n".encode("cp1252"))) == ["Zoë", "José"]


def test_the_setting_names_the_encoding(file, refusal):
    assert players(file(POLISH.encode("cp1250")), encoding="cp1250")[0] == "Łukasz"
    assert "row 2: the text is not valid ascii" in refusal(
        players, file(POLISH.encode("cp1250")), encoding="ascii"
    )


@pytest.mark.parametrize("command", ["fit", "report", "import_data", "inspect"])
def test_every_command_names_the_encoding_taken_once(file, tmp_path, caplog, command):
    arguments = {"fit": {"model": "popular"}, "import_data": {"db": tmp_path / "game.db"}}.get(command, {})
    getattr(playwise, command)(path := file(POLISH.encode("cp1250")), **arguments)
    assert [message for message in caplog.messages if "input.encoding" in message] == [
        f"{path} is not Unicode, and is read as windows-1252. If names look wrong, set input.encoding."
    ]


def test_inspect_lists_the_note(file):
    found = playwise.inspect(file(POLISH.encode("cp1250"))).to_dict()
    (problem,) = found["problems"]
    assert found["format"]["encoding"] == "windows-1252"
    assert "windows-1252. If names look wrong, set input.encoding" in problem["text"]


def test_a_settings_file_gets_the_note_too(file, caplog):
    path = file('outcomes."égalité" = "fail"'.encode("cp1252"), "settings.toml")
    assert load_settings(path, None).outcomes == {"égalité": "fail"}
    assert "settings.toml is not Unicode, and is read as windows-1252" in caplog.text


@pytest.mark.parametrize("name", ["José", "Château", "Niño"])
@pytest.mark.parametrize("end", [b"", b"\x1a"])
def test_one_western_name_on_every_row_is_not_taken_for_another_script(file, name, end):
    text = "player,quest,outcome\n" + "".join(f"{name},q{n},won\n" for n in range(300))
    assert set(players(file(text.encode("cp1252") + end))) == {name}


def test_a_row_pasted_from_windows_leaves_other_scripts_whole(file):
    data = "player,quest\nŁukasz,q\nОльга,q\n".encode() + "José,q\n".encode("cp1252")  # noqa: RUF001
    assert players(file(data)) == ["Łukasz", "Ольга", "José"]
