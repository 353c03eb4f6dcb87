"""The references say what the code does."""

import re
import tomllib
from functools import reduce

import pytest

import playwise
from playwise.config.settings import Settings, load_settings
from playwise.core.settings import setting_keys
from tests.docs import references
from tests.docs.pages import blocks, text_of

SETTINGS = "docs/settings.md"
KEYS = set(setting_keys(Settings)) - {"version"}


@pytest.mark.parametrize("page", references.PAGES)
def test_a_written_reference_is_current(page):
    assert text_of(f"docs/{page}") == references.current(page), "Run: python -m tests.docs.references"


def test_every_public_name_is_explained():
    assert set(re.findall(r"^## `(\w+)`", text_of("docs/python.md"), re.MULTILINE)) == set(playwise.__all__)
    assert [name for name in playwise.__all__ if not getattr(playwise, name).__doc__] == []


def rows():
    """The keys and the next cell of each row of the settings' tables."""
    for first, second in re.findall(r"^\| (`[a-z].*?) \|(.*?)\|", text_of(SETTINGS), re.MULTILINE):
        yield [re.sub(r"\.[A-Z]+$", "", key) for key in re.findall(r"`(.+?)`", first)], second.strip()


def test_the_settings_page_has_the_real_keys_or_names_the_page_that_does():
    listed = set()
    for keys, second in rows():
        for key in keys:
            if key.endswith(".*"):
                pages = "".join(text_of(f"docs/{page}") for page in re.findall(r"\]\(([\w-]+\.md)", second))
                group = {each for each in KEYS if f"{each}.".startswith(key[:-1])}
                assert group, key
                listed |= {each for each in group if each in pages}
            else:
                listed.add(key)
    assert sorted(listed ^ KEYS) == []


def test_the_stated_defaults_are_the_real_ones():
    real, stated = Settings().model_dump(mode="json", by_alias=True), {}
    for keys, second in rows():
        cells = second.split(", ")
        if len(cells) == len(keys):
            for key, cell in zip(keys, cells, strict=True):
                if re.fullmatch(r"`[^`]+`", cell):
                    stated[key] = cell.strip("`")
                elif re.fullmatch(r"true|false|-?[\d,.]+", cell):
                    stated[key] = tomllib.loads(f"value = {cell.replace(',', '')}")["value"]
    assert len(stated) > 50
    assert stated == pytest.approx({key: reduce(dict.get, key.split("."), real) for key in stated})


def test_the_sample_settings_file_loads(tmp_path):
    (tmp_path / "game.toml").write_text(dict(blocks(SETTINGS))["toml"])
    assert load_settings(tmp_path / "game.toml", None).flow.target == 0.8
