"""How often do `judge`'s 95% intervals cover the true effect of one offer? The logs are simulated.

Each player is shown three of twelve quests a few times, by a policy that favours some. They take one by a
logit choice, or none, and whether they complete it and play on depends on the quest and on them.

python -m benchmarks.judge_coverage [--logs 200]
"""

import argparse
import logging
from itertools import permutations

import numpy as np
import polars as pl
from scipy.special import expit

import playwise

QUESTS, PLACES, VISITS, DAY = 12, 3, 4, 86_400
LISTS = np.array(list(permutations(range(QUESTS), PLACES)))
START = 1_740_000_000


class Game:
    def __init__(self, rng):
        self.rng = rng
        self.odds, self.easiness, self.grip = (
            np.exp(rng.normal(0, 0.5, QUESTS)),
            *rng.normal(0, 1, (2, QUESTS)),
        )
        self.logging = self.policy(rng.normal(0, 0.4, QUESTS))

    def policy(self, scores):
        """The chance of every list."""
        weights = np.exp(scores[LISTS].sum(axis=1))
        return weights / weights.sum()

    def marginals(self, policy):
        return np.array([np.bincount(LISTS[:, place], policy, QUESTS) for place in range(PLACES)])

    def choices(self, lists):
        odds = self.odds[lists] * [1, 0.8, 0.6]
        return odds / (odds.sum(axis=1, keepdims=True) + 1.5)

    def truth(self, policy):
        """Half of the players are keen, which adds 1 to their log-odds, and the others lose 1."""
        taken = self.choices(LISTS)
        chances = {"completion": self.easiness, "plays_on": self.grip}
        by_quest = {name: (expit(each + 1) + expit(each - 1)) / 2 for name, each in chances.items()}
        by_quest["take_up"] = np.ones(QUESTS)
        return {name: policy @ (taken * each[LISTS]).sum(axis=1) for name, each in by_quest.items()}

    def play(self, players):
        """The offers and the log. Visits are two days apart."""
        rng, count = self.rng, players * VISITS
        player, time = np.arange(count) // VISITS, START + np.arange(count) % VISITS * 2 * DAY
        keenness, lists = (
            rng.choice([-1, 1], players)[player],
            LISTS[rng.choice(len(LISTS), count, p=self.logging)],
        )
        place = (rng.random((count, 1)) > self.choices(lists).cumsum(axis=1)).sum(axis=1)
        quest = lists[np.arange(count), place.clip(max=PLACES - 1)]
        won, again = (
            rng.random(count) < expit(each[quest] + keenness) for each in (self.easiness, self.grip)
        )
        columns = {"offer_id": np.arange(count), "player_id": player, "time": time}
        offers = pl.DataFrame({name: values.repeat(PLACES) for name, values in columns.items()}).with_columns(
            rank=np.tile(np.arange(PLACES) + 1, count),
            quest_id=lists.ravel(),
            propensity=self.marginals(self.logging)[np.arange(PLACES), lists].ravel(),
        )
        first = pl.DataFrame(columns | {"quest_id": quest, "time": time + 60, "outcome": won, "again": again})
        first = first.filter(pl.Series(place < PLACES))
        second = first.filter("again").with_columns(pl.col("time") + 60, offer_id=-1)
        # One late row shows that the log goes on after the last offers.
        late = second.head(1).with_columns(player_id=-1, time=START + 10 * VISITS * DAY)
        return offers, pl.concat([first, second, late], how="vertical_relaxed").drop("again")

    def table(self, policy):
        place, quest = np.indices((PLACES, QUESTS)).reshape(2, -1)
        return pl.DataFrame(
            {"quest_id": quest, "rank": place + 1, "probability": self.marginals(policy).ravel()}
        )


def covered(seed, players=1000):
    """By metric, whether the interval of the difference covers the truth."""
    game = Game(np.random.default_rng(seed))
    candidate = game.policy(game.grip + game.rng.normal(0, 0.5, QUESTS))
    offers, log = game.play(players)
    [found] = playwise.judge(offers, log=log, policies=[game.table(candidate)]).to_dict()["candidates"]
    true, logged = game.truth(candidate), game.truth(game.logging)
    return {
        name: figures["difference_low"] <= true[name] - logged[name] <= figures["difference_high"]
        for name, figures in found["metrics"].items()
    } | {"called better": found["status"] == "better"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=200)
    logging.disable(logging.WARNING)
    print(pl.DataFrame(map(covered, range(parser.parse_args().logs))).mean().row(0, named=True))


if __name__ == "__main__":
    main()
