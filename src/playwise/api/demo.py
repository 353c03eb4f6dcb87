import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from playwise.api.coach_demo import coach_demo
from playwise.api.evaluate import evaluate
from playwise.api.fit import fit
from playwise.api.recommend import recommend
from playwise.api.simulate import simulate
from playwise.core.files import write_text
from playwise.core.progress import Progress
from playwise.reports.evaluation import evaluation_page

logger = logging.getLogger(__name__)

_QUICKLY = {"evaluate.max_attempts": 600}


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
    """Simulate a small game and a league, and run each part of Playwise on them. It all goes in `out`."""
    folder = Path(out)
    logger.info("Simulating a bucket test in a small game.")
    files = simulate(out=folder, seed=seed, progress=progress).files
    pages = {"quests": folder / "quests.html", "report": files["page"], "team": folder / "team.html"}

    logger.info("Fitting a model on its log.")
    log, catalog = files["log"], files["catalog"]
    model = fit(log, catalog=catalog, out=folder / "model", seed=seed, progress=progress)
    players = pl.read_csv(log, columns=["player_id"], infer_schema=False)["player_id"]
    keen = players.value_counts().sort("count", "player_id")["player_id"][-20]

    logger.info("Comparing the models.")
    evaluation = evaluate(log, catalog=catalog, settings=_QUICKLY, seed=seed, progress=progress)
    write_text(pages["quests"], evaluation_page(evaluation, simulated=True))

    logger.info("Coaching the teams of a simulated league.")
    coach_demo(pages["team"], seed=seed)
    return Demo(recommend(model, keen, k=5, seed=seed), evaluation.verdict.text, pages)
