"""The simulated control beside the paper's, `retain` against it, or a preset's table and cost.

python -m benchmarks.simulation control|retain|quick|paper [--seed N] [--out DIR]
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace

from benchmarks.measure import peak_gb, timed
from playwise.api.simulate import simulate
from playwise.experiments.reporting import report_on_log
from playwise.experiments.result import Report
from playwise.experiments.settings import ReportSettings
from playwise.experiments.verdict import shown_lift
from playwise.quests.settings import QuestSettings
from playwise.simulation.game import Game
from playwise.simulation.presets import PRESETS, arms_of
from playwise.simulation.settings import SimulateSettings

PAPER_CONTROL = (0.0821, 0.0562, 0.0396, 0.0288, 0.0202, 0.0119, 0.0025, 0.0345)
"""Days 1 to 7 and their mean: Sifa et al. (2018), Table 1."""


def control(seed: int) -> None:
    """50,000 players, all served random quests by the live loop."""
    preset = replace(PRESETS["paper"], arms=arms_of(["random", "random"]), players_per_arm=25_000)
    game = Game("control", preset, QuestSettings(), seed)
    game.run(SimulateSettings(), follow_days=7)
    pooled = game.engine.storage.plays().with_columns(arm=None)
    report = report_on_log(pooled, settings=ReportSettings(), now=game.now(), fixed_horizon=True)
    figures = report.arms[0].metrics
    for metric, paper in zip(report.metrics, PAPER_CONTROL, strict=False):
        cell = figures[metric.name]
        print(
            f"{metric.name}: {cell.value:.2%} of {cell.n:,}, paper {paper:.2%}, {cell.value / paper - 1:+.1%}"
        )
    for metric in report.metrics[len(PAPER_CONTROL) :]:
        print(f"{metric.name}: {metric.shown(figures[metric.name].value)}")
    print(game.engine.report(game.experiment.id, ReportSettings()).verdict.text)


def retain(seed: int) -> None:
    """20,000 players an arm in the calibrated game, with `retain` learning live from no data."""
    preset = replace(PRESETS["quick"], arms=arms_of(["random", "retain"]), players_per_arm=20_000)
    game = Game("retain", preset, QuestSettings(), seed)
    game.run(SimulateSettings(), 7, lambda stage, done, total: print(f"{done} of {total}", file=sys.stderr))
    print_tables(game.engine.report(game.experiment.id, ReportSettings(), fixed_horizon=True))


def print_tables(report: Report) -> None:
    """In Markdown, for the manual."""
    for metrics in (report.metrics[:7], report.metrics[7:]):
        with_lift = report.primary in metrics
        print(
            f"\n| Arm | {' | '.join(metric.label for metric in metrics)} |{' Lift in the mean |' * with_lift}"
        )
        print("|---" * (1 + len(metrics) + with_lift) + "|")
        for arm in report.arms:
            cells = []
            for metric in metrics:
                cell, scale = arm.metrics[metric.name], 100 if metric.share else 1
                parts = (cell.value, cell.low, cell.high)
                cells.append(
                    "-" if None in parts else "{:.1f} ({:.1f} to {:.1f})".format(*(scale * x for x in parts))
                )
            cells += [shown_lift(arm.metrics[report.primary.name])] * with_lift
            print(f"| `{arm.name}` | {' | '.join(cells)} |")
    print(f"\n{report.verdict.text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["control", "retain", *PRESETS])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="Keep a preset's files here.")
    asked = parser.parse_args()
    print("Simulated data.")
    if run := {"control": control, "retain": retain}.get(asked.what):
        _, seconds = timed(lambda: run(asked.seed))
    else:
        with tempfile.TemporaryDirectory() as folder:
            result, seconds = timed(
                lambda: simulate(out=asked.out or folder, preset=asked.what, seed=asked.seed)
            )
        print_tables(result.report)
    print(f"{seconds:.0f} s, {time.process_time():.0f} s of CPU, {peak_gb():.2f} GB")


if __name__ == "__main__":
    main()
