"""Logged propensities against how often each pick is drawn. `benchmarks.propensities` draws many more."""

from itertools import permutations, product

import numpy as np
import pytest

from benchmarks.propensities import SITUATIONS, fitted, largest_error
from playwise.quests.models.registry import MODELS
from playwise.quests.policy.exploration import Ranked
from playwise.quests.policy.sampling import Sampled
from playwise.quests.policy.slate import Selected
from playwise.quests.reasons import Reason


@pytest.mark.parametrize("name", MODELS)
def test_each_picks_frequency_is_its_propensity(name):
    recommender = fitted(name)
    for situation in SITUATIONS:
        assert largest_error(recommender, situation, 1500, whole_requests=False) < 5, situation


def test_the_formula_equals_an_enumeration_of_all_lists():
    share, listed, alternatives = 0.3, [0, 1, 2, 3], [4, 5]
    expected = np.zeros((4, 6))
    for is_open in product([False, True], repeat=3):  # The last place is kept for a new quest.
        opened = [place for place in range(3) if is_open[place]]
        fillings = list(permutations(opened + alternatives, len(opened)))
        for filling in fillings:
            shown = [dict(zip(opened, filling, strict=True)).get(place, place) for place in listed]
            expected[range(4), shown] += (
                share ** len(opened) * (1 - share) ** (3 - len(opened)) / len(fillings)
            )
    picks = [Selected(quest, 1, "model", Reason("new")) for quest in listed]
    section = Ranked(picks, np.array([True, True, True, False]), share, np.array(alternatives, np.int32))
    np.testing.assert_allclose([section.chances(place) for place in range(4)], expected)


def test_a_quest_that_outweighs_a_place_is_always_in_the_list():
    section = Sampled(np.arange(3), 2, 0, 1, "rules", np.array([0.8, 0.15, 0.05]), 0.1)
    assert section.chances(0) == pytest.approx([1 / 2, 3 / 8, 1 / 8])
    lists = [[pick.quest for pick in section.draw(np.random.default_rng(seed))] for seed in range(50)]
    assert all(quests.count(0) == 1 for quests in lists)
