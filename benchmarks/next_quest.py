"""NDCG@10 of every model and peer on the public logs, by both splits.

python -m benchmarks.next_quest [--log robotanik] [--split last] [--model tensor ...]
"""

import argparse
from dataclasses import replace

import polars as pl

from benchmarks.measure import SHARED_DATA, timed
from benchmarks.peers import peers
from playwise.config.settings import load_settings
from playwise.quests.data.attempts import in_order
from playwise.quests.data.training import Training
from playwise.quests.evaluation.compare import paired_difference
from playwise.quests.evaluation.estimates import mean_over_players
from playwise.quests.evaluation.replay import held_out_attempts, ndcg_of, replay
from playwise.quests.evaluation.splits import split_attempts
from playwise.quests.recommender import fit_model
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays

LOGS = {"robotanik": "robotanik/attempts.csv", "codeforces": "codeforces/solved.csv"}
MODELS = ("blend", "flow", "tensor", "matrix", "neighbours", "popular", "random")


def reduced(name):
    """Each player and quest's first timed row, with only player, quest and time."""
    rows = read_plays(SHARED_DATA / LOGS[name], ReadOptions()).frame.drop_nulls("time")
    first = pl.col("time") == pl.col("time").min().over("player_id", "quest_id")
    rows = rows.filter(first).unique(["player_id", "quest_id"], keep="first", maintain_order=True)
    return rows.select("player_id", "quest_id", "time")


def setting(name, kind):
    """What `playwise evaluate` would fit on and ask, with no cap on the attempts replayed."""
    settings = load_settings(None, {"evaluate.max_attempts": 10**9})
    split = split_attempts(
        in_order(read_plays(reduced(name), ReadOptions()).frame), kind, settings.evaluate, 0
    )
    training = Training.of(split.training, None, settings.input, settings)
    return training, held_out_attempts(split, training)


def results(training, asked, models, with_peers):
    """Yield each model's name, its NDCG on every question, and its fit time."""
    for name in models:
        recommender, seconds = timed(lambda name=name: fit_model(name, training))
        yield name, ndcg_of(replay(recommender, asked)[0], asked), seconds
    host = fit_model("popular", training)
    for name, trials in peers() if with_peers else ():
        tried = []
        for make, arguments in trials:
            scorer, seconds = timed(lambda make=make, arguments=arguments: make(training, *arguments))
            ndcg = ndcg_of(replay(replace(host, scorer=scorer), asked)[0], asked)
            tried.append((f"{name} {arguments or ''}".strip(), ndcg, seconds))
        yield max(tried, key=lambda trial: mean_over_players(trial[1], asked.player).value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", action="append", choices=LOGS)
    parser.add_argument("--split", action="append", choices=("last", "time"))
    parser.add_argument("--model", action="append", choices=MODELS, help="only these, and no peers")
    options = parser.parse_args()
    for name in options.log or LOGS:
        for kind in options.split or ("last", "time"):
            training, asked = setting(name, kind)
            models = options.model or [model for model in MODELS if model not in ("flow", "random")]
            print(f"\n{name}, split {kind}: {len(asked):,} attempts of {asked.player.max() + 1:,} players\n")
            print(f"| Model | NDCG@10 | {models[0]}'s lead | Fit (s) |\n|---|---|---|---|")
            first = None
            for model, ndcg, seconds in results(training, asked, models, not options.model):
                first = ndcg if first is None else first
                own, gap = mean_over_players(ndcg, asked.player), paired_difference(first, ndcg, asked.player)
                level = f"{own.value:.3f} ({own.low:.3f} to {own.high:.3f})"
                ahead = "" if ndcg is first else f"{gap.value:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})"
                print(
                    f"| {model} | {level} | {ahead} | {seconds:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
