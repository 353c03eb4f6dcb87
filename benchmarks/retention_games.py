"""Six simulated games whose players want different things. The product knows nothing of their formulas."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

import playwise

LEVELS, PER_LEVEL, KINDS, OFFERED, DAY = 20, 24, 6, 3, 86_400
START = int(datetime(2025, 3, 3, tzinfo=UTC).timestamp())
OUTCOMES = np.array(["complete", "fail", "abandon"])


@dataclass(frozen=True)
class Game:
    """What moves a player's mood, which alone decides whether they play on and come back."""

    setback: float = 0.0  # Lost by a failure.
    triumph: float = 0.0  # Gained by a win, times its unlikeliness.
    walkover: float = 0.0  # Lost by a win, times how far its chance was above 0.6.
    taste: float = 0.0  # Gained by a kind of quest that they like.
    repeat: float = 0.0  # Lost by the kind that they have just played.
    trap: float = 0.0  # Lost by one of the quests, a tenth of all, that look good and disappoint.
    opposite: float = 0.0  # The share of players who want easy wins instead, and choose easier quests.
    ambition: float = 0.0  # How far those who would stay anyway choose harder quests and play longer.
    base: float = 0.0  # Gained by any attempt; it brings the control's day 1 to about a third.
    seed: int = 0


GAMES = {
    "casual": Game(setback=0.9, taste=0.15, base=0.25, seed=1),
    "core": Game(setback=0.15, triumph=1.6, walkover=2.5, taste=0.15, base=0.1, seed=2),
    "mixed": Game(setback=0.15, triumph=1.6, walkover=2.5, taste=0.15, opposite=0.5, base=0.2, seed=3),
    "traps": Game(setback=0.3, taste=0.15, repeat=0.7, trap=1.5, base=0.55, seed=4),
    "misleading": Game(setback=0.6, taste=0.15, ambition=1.5, base=0.15, seed=6),
    "indifferent": Game(seed=5),
}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class World:
    def __init__(self, game, count, cohort):
        rng, quests = np.random.default_rng(game.seed), LEVELS * PER_LEVEL
        self.game, self.cohort = game, cohort
        self.difficulty = np.repeat(np.arange(1, LEVELS + 1), PER_LEVEL)
        self.kind, self.menace = rng.integers(0, KINDS, quests), rng.normal(0, 0.6, quests)
        self.is_trap = rng.random(quests) < 0.1
        self.charm = rng.normal(0, 0.4, quests) + 1.2 * self.is_trap
        self.quest_ids = np.array([f"q{n:03}" for n in rng.permutation(quests)])
        self.rng = rng = np.random.default_rng([game.seed, cohort])
        self.player_ids = np.array([f"c{cohort}-{n}" for n in range(count)])
        self.skill, self.tastes = rng.normal(1, 0.7, count), rng.normal(0, 0.7, (count, KINDS))
        self.loyalty, self.easygoing = rng.normal(0, 0.6, count), rng.random(count) < game.opposite
        self.mood, self.last_kind = np.zeros(count), np.full(count, -1)
        self.wins, self.done = np.zeros(count, int), np.zeros((count, quests), bool)

    def catalog(self):
        kinds = np.array(["escort", "hunt", "puzzle", "race", "rescue", "siege"])[self.kind]
        return pl.DataFrame({"quest_id": self.quest_ids, "difficulty": self.difficulty, "kind": kinds})

    def level(self, players):
        return np.minimum(1 + self.wins[players] // 2, LEVELS)

    def chance(self, players, quests):
        return sigmoid(
            self.skill[players] - 0.5 * (self.difficulty[quests] - self.level(players)) - self.menace[quests]
        )

    def feeling(self, players, quests, won):
        game, chance = self.game, self.chance(players, quests)
        win = game.triumph * (1 - chance) - game.walkover * np.maximum(chance - 0.6, 0)
        result = np.where(self.easygoing[players], -0.9 * (1 - won), won * win - (1 - won) * game.setback)
        liked = game.taste * self.tastes[players, self.kind[quests]]
        repeated = self.kind[quests] == self.last_kind[players]
        return game.base + result + liked - game.repeat * repeated - game.trap * self.is_trap[quests]

    def attempt(self, players, offers):
        rng, each = self.rng, players[:, None]
        leaning = np.where(self.easygoing[each], -0.8, 0.3 * (self.game.opposite > 0))
        leaning = leaning + self.game.ambition * self.loyalty[each]
        appeal = self.charm[offers] + self.tastes[each, self.kind[offers]] + leaning * self.difficulty[offers]
        quests = offers[np.arange(len(players)), (appeal + rng.gumbel(size=offers.shape)).argmax(1)]
        won = rng.random(len(players)) < self.chance(players, quests)
        gave_up = rng.random(len(players)) < sigmoid(-1 - self.tastes[players, self.kind[quests]])
        self.mood[players] = 0.7 * self.mood[players] + self.feeling(players, quests, won)
        self.last_kind[players] = self.kind[quests]
        self.done[players, quests] |= won
        self.wins[players] += won
        return quests, np.where(won, 0, 1 + gave_up)

    def play(self, policy, first_day=0, arrival_days=1):
        """The log, and each player's share of days 1 to 7 on which they played."""
        rng, count = self.rng, len(self.mood)
        joined = first_day + rng.integers(0, arrival_days, count)
        due, days, log = joined.copy(), np.zeros(count), []
        for day in range(first_day, first_day + arrival_days + 7):
            today = players = np.flatnonzero(due == day)
            days[today] += (day > joined[today]) & (day <= joined[today] + 7)
            for turn in range(20):
                if not len(players):
                    break
                time, level = START + day * DAY + 36_000 + 300 * turn, self.level(players)
                quests, outcomes = self.attempt(players, policy(self, players, log, time))
                rows = {"player_id": self.player_ids[players], "quest_id": self.quest_ids[quests]}
                rows |= {
                    "time": np.full(len(players), time),
                    "outcome": OUTCOMES[outcomes],
                    "player_level": level,
                }
                log.append(pl.DataFrame(rows))
                keen = 1.3 + 0.5 * self.mood[players] + self.game.ambition * self.loyalty[players]
                players = players[rng.random(len(players)) < sigmoid(keen)]
            odds = 0.2 + 0.8 * (day > joined[today]) + self.loyalty[today] + 0.8 * self.mood[today]
            returns = rng.random(len(today)) < sigmoid(odds)
            due[today] = np.where(returns, day + rng.geometric(0.65, len(today)), -1)
        return pl.concat(log), days / 7


def top(scores, world, players):
    return np.argpartition(np.where(world.done[players], np.inf, -scores), OFFERED, axis=1)[:, :OFFERED]


def at_random(world, players, log, time):
    far = np.maximum(abs(world.difficulty - world.level(players)[:, None]) - 2, 0)
    return top(world.rng.random(far.shape) - far, world, players)


def ceiling(world, players, log, time):
    each, quests = players[:, None], np.arange(len(world.kind))
    return top(world.feeling(each, quests, world.chance(each, quests)), world, players)


def served_by(model):
    def policy(world, players, log, time):
        ids = world.player_ids[players].tolist()
        history = pl.concat(log).filter(pl.col("player_id").is_in(ids)) if log else None
        picks = playwise.recommend(
            model, ids, k=OFFERED, history=history, at=datetime.fromtimestamp(time, UTC)
        )
        numbers = {quest: number for number, quest in enumerate(world.quest_ids)}
        return np.array([numbers[quest] for quest in picks["quest_id"]]).reshape(-1, OFFERED)

    return policy


def training(game, world=World, players=20_000):
    """The log, the catalog, and a row per offered quest with its chance of having been in that place."""
    past, shown = world(game, players, cohort=0), []

    def recorded(world, players, log, time):
        offers = at_random(world, players, log, time)
        near = abs(world.difficulty - world.level(players)[:, None]) <= 2
        pool = (near & ~world.done[players]).sum(1).repeat(OFFERED)
        rows = {"player_id": world.player_ids[players].repeat(OFFERED), "time": np.full(offers.size, time)}
        rows |= {
            "rank": np.tile(np.arange(OFFERED) + 1, len(players)),
            "quest_id": world.quest_ids[offers.ravel()],
        }
        # The few who have used up the quests near their level go unrecorded.
        shown.append(
            pl.DataFrame(rows | {"propensity": 1 / np.maximum(pool, 1)}).filter(pl.Series(pool >= OFFERED))
        )
        return offers

    offer_id = pl.format("{}-{}", "player_id", "time").alias("offer_id")
    log = past.play(recorded, arrival_days=21)[0]
    return log.with_columns(offer_id), past.catalog(), pl.concat(shown).with_columns(offer_id)
