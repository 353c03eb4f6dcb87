import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from playwise.api.evaluate import evaluate
from playwise.api.fit import fit
from playwise.api.recommend import recommend
from playwise.core.files import write_text
from playwise.core.progress import Progress
from playwise.reports.evaluation import evaluation_page
from playwise.simulation.sample_game import sample_game
from playwise.sources.writing import write_csv

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Demo:
    """The result of `playwise.demo`. Programs should read it through `to_dict`."""

    picks: pl.DataFrame
    verdict: str
    pages: dict[str, Path]

    def to_dict(self) -> dict[str, Any]:
        return {
            "simulated": True,
            "recommendations": self.picks.drop("reason_args").to_dicts(),
            "verdict": self.verdict,
            "pages": {name: str(path) for name, path in self.pages.items()},
        }


def demo(
    *, out: str | PathLike[str] = "playwise-demo", seed: int = 0, progress: Progress | None = None
) -> Demo:
    """Simulate a small game, then fit, recommend and evaluate on it. Everything is written to `out`."""
    folder = Path(out)
    log, catalog = folder / "plays.csv", folder / "quests.csv"
    plays, quests = sample_game(seed=seed)
    write_csv(plays, log)
    write_csv(quests, catalog)

    model = fit(log, catalog=catalog, out=folder / "model", seed=seed, progress=progress)
    keen = plays["player_id"].value_counts().sort("count", "player_id")["player_id"][-100]
    evaluation = evaluate(log, catalog=catalog, seed=seed, progress=progress)
    pages = {"quests": folder / "quests.html"}
    write_text(pages["quests"], evaluation_page(evaluation, simulated=True))
    return Demo(recommend(model, keen, k=5, seed=seed), evaluation.verdict.text, pages)
