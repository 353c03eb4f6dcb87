"""A method needs only its own class and its line in the registry."""

import pytest

import playwise
from playwise.coaching import methods
from playwise.coaching.methods import base
from playwise.coaching.results import TeamAdvice


class Rest(base.Method):
    caveat = "Resting is untested."

    @staticmethod
    def check_league(league, settings):
        if league.matches_read < 10:
            raise playwise.PlaywiseError("Too few matches to tire.", "Play on.")

    def advise(self, team):
        return TeamAdvice(goal="win-rate", status="no_clear_change", note="Take a rest.")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(base, "Rest", Rest, raising=False)
    monkeypatch.setitem(methods.METHODS, "rest", methods.MethodEntry("base:Rest", "take a rest"))


def test_a_registered_method_advises_and_has_its_caveat_on_the_page(duels, tmp_path):
    result = playwise.coach(duels([("ab", "cd")] * 10), method="rest", out=tmp_path / "page.html")
    assert [team.note for team in result.teams] == ["Take a rest."] * 2
    assert "Method: rest. Resting is untested." in (tmp_path / "page.html").read_text()


def test_the_coach_and_inspect_both_heed_what_it_needs(duels):
    matches = duels([("ab", "cd")] * 9)
    with pytest.raises(playwise.PlaywiseError, match="Too few matches to tire"):
        playwise.coach(matches, method="rest")
    use = playwise.inspect(matches).to_dict()["uses"][-1]
    assert not use["possible"]
    assert "Too few matches to tire" in use["note"]
