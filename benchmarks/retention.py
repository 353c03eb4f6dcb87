"""Does a quest model keep players? The games and their players are invented.

A model is fitted with its default settings on 20,000 players who were offered three random quests near their
level. It then serves new players for eight days. Retention is the mean of days 1 to 7, and `lift` is against
those random offers. `share` is the part of a ceiling's lift that the model reaches, where the ceiling offers
the three quests that most raise a player's hidden mood.

python -m benchmarks.retention [--model retain ...] [--game casual ...] [--players 3000]

The model `retain-without-offers` is `retain` fitted on the log alone.
"""

import argparse
import json

import playwise
from benchmarks.retention_games import GAMES, World, at_random, ceiling, served_by, training

MODELS = ("retain", "retain-without-offers", "flow", "blend", "tensor")
COHORT = 20_000


def retention(game, policy, players):
    return World(game, players, cohort=1).play(policy, first_day=28)[1]


def measure(name, models, players):
    game = GAMES[name]
    log, catalog, offers = training(game)
    control, best = (retention(game, policy, COHORT).mean() for policy in (at_random, ceiling))
    for model in models:
        fitted = playwise.fit(
            log,
            catalog=catalog,
            model=model.removesuffix("-without-offers"),
            offers=offers if model == "retain" else None,
        )
        kept = retention(game, served_by(fitted), players)
        lift, error = kept.mean() / control - 1, kept.std() / control * (1 / players + 1 / COHORT) ** 0.5
        room = best / control - 1
        figures = {"lift": lift, "low": lift - 1.96 * error, "high": lift + 1.96 * error, "ceiling": room}
        if room > 0.1:
            figures["share"] = lift / room
        learned = fitted.to_dict().get("learned", {}).get("passed")
        row = {"game": name, "model": model, "learned": learned}
        print(json.dumps(row | {key: round(float(value), 3) for key, value in figures.items()}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS)
    parser.add_argument("--game", action="append", choices=GAMES)
    parser.add_argument("--players", type=int, default=3000)
    options = parser.parse_args()
    for name in options.game or GAMES:
        measure(name, options.model or MODELS, options.players)


if __name__ == "__main__":
    main()
