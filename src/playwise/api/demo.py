import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from playwise.api.evaluate import evaluate
from playwise.api.fit import fit
from playwise.api.recommend import recommend
from playwise.api.simulate import simulate
from playwise.core.errors import PlaywiseError
from playwise.core.files import write_text, written_together
from playwise.core.progress import Progress
from playwise.reports.evaluation import evaluation_page
from playwise.workflows.demo.league import coach_demo
from playwise.workflows.simulation import FILES, spare_real_files

logger = logging.getLogger(__name__)

_QUICKLY = {"evaluate.max_attempts": 600}
_PAGES = {"quests": "quests.html", "report": FILES["page"], "team": "team.html"}
_MATCHES = "matches.csv"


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
    spare_real_files(folder / name for name in (*FILES.values(), *_PAGES.values(), _MATCHES))
    if (folder / "model").exists() and not (folder / _PAGES["quests"]).exists():
        raise PlaywiseError(f"{folder / 'model'} is not a demo's, so it stays.", "Choose another --out.")

    with written_together(folder) as scratch:
        logger.info("1 of 4: Simulating a bucket test in a small game.")
        files = simulate(out=scratch, seed=seed, progress=progress).files

        logger.info("2 of 4: Fitting a model on its log.")
        log, catalog = files["log"], files["catalog"]
        model = fit(log, catalog=catalog, seed=seed, progress=progress)
        players = pl.read_csv(log, columns=["player_id"], infer_schema=False)["player_id"]
        keen = players.value_counts().sort("count", "player_id")["player_id"][-20]
        picks = recommend(model, keen, k=5, seed=seed)

        logger.info("3 of 4: Comparing the models.")
        evaluation = evaluate(log, catalog=catalog, settings=_QUICKLY, seed=seed, progress=progress)
        write_text(scratch / _PAGES["quests"], evaluation_page(evaluation))

        logger.info("4 of 4: Coaching the teams of a simulated league.")
        coach_demo(scratch / _PAGES["team"], matches=scratch / _MATCHES, seed=seed, progress=progress)
    model.save(folder / "model")
    return Demo(picks, evaluation.verdict.text, {name: folder / file for name, file in _PAGES.items()})
