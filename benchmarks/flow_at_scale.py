"""Time and peak memory of `playwise fit` on a generated log of the paper's size."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.measure import timed

LEVELS, KINDS = 30, 18


def generated_game(quests=85_000, players=104_297, attempts=1_500_000, seed=0):
    """A log with the paper's seven aspects, and its catalog. Quests are chosen by level and taste."""
    rng = np.random.default_rng(seed)
    appetite = rng.lognormal(0, 1, players)
    counts = 1 + rng.multinomial(attempts - players, appetite / appetite.sum())
    player = np.arange(players).repeat(counts)
    step = np.arange(attempts) - (counts.cumsum() - counts)[player]
    level, skill = np.minimum(1 + step // 3, LEVELS), rng.normal(size=players)[player]
    difficulty = np.clip(np.rint(level + skill + rng.normal(size=attempts)), 1, LEVELS).astype(int)
    kind = np.where(rng.random(attempts) < 0.6, player % KINDS, rng.integers(0, KINDS, attempts))
    copy = (quests // (LEVELS * KINDS) * rng.random(attempts) ** 2).astype(int)
    margin = 1.5 + skill - (difficulty - level) / 2
    setback = np.where(rng.random(attempts) < 0.3, "abandon", "fail")
    build = rng.dirichlet([2, 2, 2], players)[player] * level[:, None]
    log = pl.DataFrame(
        {
            "player_id": player,
            "quest_id": (copy * LEVELS + difficulty - 1) * KINDS + kind,
            "time": 1_700_000_000 + rng.integers(0, 60 * 86_400, players)[player] + 1800 * step,
            "outcome": np.where(rng.random(attempts) < expit(margin), "complete", setback),
            "player_level": level,
            **dict(zip(("strength", "agility", "damage"), build.T.round(1), strict=True)),
            "accuracy": expit(margin - 1 + rng.normal(size=attempts)).round(3),
            "health_lost": expit(1 - margin + rng.normal(size=attempts)).round(3),
            "completion_time": rng.lognormal(5, 0.5, attempts).round(),
        }
    )
    number = np.arange(quests)
    features = {"environment": number % 2, "giver": number // 2 % 3, "phase": number // 6 % 3}
    return log.sort("time"), pl.DataFrame(
        {"quest_id": number, "difficulty": number // KINDS % LEVELS + 1, **features}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="flow")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as name:
        log, catalog, out = (Path(name) / part for part in ("plays.csv", "quests.csv", "model"))
        for frame, path in zip(generated_game(), (log, catalog), strict=True):
            frame.write_csv(path)
        command = [sys.executable, "-m", "playwise", "fit", log, "--catalog", catalog, "--out", out]
        _, seconds = timed(lambda: subprocess.run([*command, "--model", model], check=True))
        saved = sum(path.stat().st_size for path in out.rglob("*.*"))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak, cost = usage.ru_maxrss / 1e6, f"{seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU"
    print(f"{model}, on simulated data: {cost}, peak {peak:.2f} GB, folder {saved / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
