import pytest

from playwise import PlaywiseError
from playwise.cli.options import parse_set
from playwise.config.settings import load_settings
from playwise.sources.matches.game_file import load_game


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_overrides_beat_the_file_however_it_was_saved(tmp_path, encoding):
    config = tmp_path / "settings.toml"
    config.write_bytes("# Réglages\r\n[rules]\r\nmax_level = 50\r\nmax_offset = 1\r\n".encode(encoding))
    rules = load_settings(config, {"rules.max_offset": 2}).rules
    assert (rules.max_level, rules.max_offset, rules.random_share) == (50, 2, 0.3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tensor.rank": 5}, 'no key "tensor.rank".\nDid you mean "tensor.ranks"'),
        ({"tensr.ranks": [5, 5]}, 'Did you mean "tensor.ranks"'),
        ({"matrix.rank": 0}, "matrix.rank = 0 is not allowed"),
        ({"similarity.fail": float("nan")}, "similarity.fail = nan is not allowed"),
        ({"outcomes.tied": "draw"}, "'complete', 'fail' or 'abandon'"),
    ],
)
def test_a_wrong_setting_is_named(overrides, message):
    with pytest.raises(PlaywiseError, match=message):
        load_settings(None, overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "version 2"),
        ("preset = paper", "line 1"),
        ('preset = "paper"\nPreset = "paper"', 'no key "Preset"'),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="nesting"),
        pytest.param("a" + ".a" * 5000 + " = 1", "nested too deeply", id="dots"),
        pytest.param("version = " + "9" * 5000, "not valid TOML", id="digits"),
        ("[rule]\nreading = 1", "settings.toml.*rule.reading"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(PlaywiseError, match=message):
        load_settings(tmp_path / "settings.toml", None)


@pytest.mark.parametrize(
    "text",
    [
        'Version = "1"\n[Input]\nDate-Order = "DMY"\n[RULES]\nMax_Offset = 1\n[outcomes]\nTied = "Fail"',
        '```toml\ninput.date_order\u00a0= \u201cdmy\u201d\routcomes.Tied = "fail"\n```\n',
    ],
)
def test_letter_case_and_pasting_do_not_count(tmp_path, text):
    (tmp_path / "settings.toml").write_bytes(text.encode())
    settings = load_settings(tmp_path / "settings.toml", {"Rules.max_offset": 2}, base={"rules": {}})
    assert (settings.input.date_order, settings.outcomes) == ("dmy", {"Tied": "fail"})
    assert settings.rules.max_offset == 2


def test_set_takes_toml_or_plain_text():
    pairs = ["a=3", "b=[7, 5]", "c=paper", "d=true", "e=[x,y]", "f=x=y"]
    assert parse_set(pairs) == {"a": 3, "b": [7, 5], "c": "paper", "d": True, "e": ["x", "y"], "f": "x=y"}


def test_a_game_file_in_any_letter_case(tmp_path):
    text = 'Name = "Duel"\n[Columns]\nWin = "Won"\n'
    text += '[[Profiles]]\nName = "Hero"\nRole = "Character"\nCategory = "Hero"'
    (tmp_path / "game.toml").write_bytes(text.encode("utf-16"))
    game = load_game(tmp_path / "game.toml")
    assert (game.name, game.columns) == ("Duel", {"win": "Won"})
    assert (game.profiles[0].role, game.profiles[0].category) == ("character", "Hero")
