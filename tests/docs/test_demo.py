import re

import pytest

import playwise


def test_the_demo_names_pages_that_say_they_are_simulated(demo):
    pages = re.findall(r"^Open (\S+)", demo.printed, re.MULTILINE)
    assert len(set(pages)) == 6
    for page in pages:
        assert "Simulated data" in (demo.folder.parent / page).read_text(encoding="utf-8")


def test_it_ends_on_a_test_that_retain_wins(demo):
    assert "retain is better than random" in demo.printed.partition("3. Test")[2]


def test_its_model_gives_the_picks_that_it_printed(demo):
    players, quests = zip(*re.findall(r"^(p\d+) +\d +(q\d+)", demo.printed, re.MULTILINE), strict=True)
    assert tuple(playwise.recommend(demo.folder / "model", players[0], k=5)["quest_id"]) == quests


@pytest.mark.parametrize("name", ["plays.csv", "matches.csv", "team.html", "model/manifest.json"])
def test_it_replaces_nothing_of_a_studios_own(cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("ours")
    run = cli("demo", "--out", tmp_path)
    assert (run.code, (tmp_path / name).read_text()) == (2, "ours")
    assert "so it stays" in run.err
