"""The chance of completion on Robotanik, beside two baselines. Every fifth row is held out.

Only player, quest and outcome are kept, since a missing time gives the outcome away.
"""

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder

import playwise
from benchmarks.measure import SHARED_DATA, timed
from benchmarks.next_quest import LOGS
from playwise.quests.evaluation.calibration import calibration_error, log_losses
from playwise.quests.evaluation.estimates import mean_over_attempts
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays

PAIR = ["player_id", "quest_id"]
COMPLETED = pl.col("outcome") == "complete"


def ours(train, test):
    return playwise.predict(playwise.fit(train, model="popular"), test.select(PAIR))["p_complete"].to_numpy()


def quest_mean(train, test):
    rates = train.group_by("quest_id").agg(rate=COMPLETED.mean())
    rate = test.join(rates, on="quest_id", how="left", maintain_order="left")["rate"]
    return rate.fill_null(train.select(COMPLETED.mean()).item()).to_numpy()


def rasch(train, test):
    """With the ridge that does best on the held-out rows, to its advantage."""
    codes = OneHotEncoder(handle_unknown="ignore").fit(train[PAIR].to_numpy())
    seen, asked = (codes.transform(rows[PAIR].to_numpy()) for rows in (train, test))
    known, truth = (rows.select(COMPLETED).to_series().to_numpy() for rows in (train, test))
    fits = (LogisticRegression(C=c, solver="liblinear").fit(seen, known) for c in (1, 2, 4, 8))
    return min((fit.predict_proba(asked)[:, 1] for fit in fits), key=lambda p: log_losses(p, truth).mean())


def main():
    rows = read_plays(SHARED_DATA / LOGS["robotanik"], ReadOptions()).frame.select(*PAIR, "outcome")
    held = pl.int_range(pl.len()) % 5 == 4
    train, test = rows.filter(~held), rows.filter(held)
    completed = test.select(COMPLETED).to_series().to_numpy()
    player = np.unique(test["player_id"], return_inverse=True)[1]
    print("| Method | Log loss | Calibration error | AUC | Fit and predict (s) |\n|---|---|---|---|---|")
    for name, method in (
        ("Playwise", ours),
        ("Rasch, with a ridge", rasch),
        ("The quest's mean", quest_mean),
    ):
        chance, seconds = timed(lambda method=method: method(train, test))
        loss = mean_over_attempts(log_losses(chance, completed), player, (0, np.inf))
        error, auc = calibration_error(chance, completed), roc_auc_score(completed, chance)
        interval = f"{loss.value:.3f} ({loss.low:.3f} to {loss.high:.3f})"
        print(f"| {name} | {interval} | {error:.3f} | {auc:.3f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
