"""The demo's last part: learn what keeps a simulated game's players, judge that, and test it."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from playwise.config.settings import load_settings
from playwise.core.files import write_text
from playwise.core.progress import Progress
from playwise.reports.retention import retention_page
from playwise.simulation.game import Game
from playwise.simulation.players import Temperament
from playwise.simulation.presets import Preset, arms_of
from playwise.simulation.settings import SimulateSettings
from playwise.sources.io.csv_writer import write_csv
from playwise.workflows.fit import fit_files
from playwise.workflows.judge import judge_files
from playwise.workflows.model import recommender_of

PAGES = {"learned": "learned.html", "judgement": "judgement.html", "test": "test.html"}
TABLES = (
    "random-plays.csv",
    "random-offers.csv",
    "held-out-plays.csv",
    "held-out-offers.csv",
    "test-plays.csv",
)

_LOG_COLUMNS = ("player_id", "quest_id", "time", "type", "outcome", "player_level", "offer_id")
# In the calibrated game a verdict takes tens of thousands of players. These return more and forgive less.
_RANDOM_OFFERS = Preset(arms_of(("random", "random")), 1500, 1, Temperament(0.95, 0.95, patience=0.5))
_TEST = replace(_RANDOM_OFFERS, arms=arms_of(("random", "retain")), players_per_arm=600, first_player=10_000)


def run_loop(folder: Path, catalog: Path, seed: int, progress: Progress) -> dict[str, list[str]]:
    """Write `TABLES` and `PAGES`. Gives each page's conclusion, as sentences."""
    settings = load_settings(None, None)
    options = settings.reading(None, False, progress)
    plays, offers, held_out_plays, held_out_offers, test_plays = (folder / name for name in TABLES)

    game = Game("random-offers", _RANDOM_OFFERS, settings, seed)
    game.run(SimulateSettings(refit_hours=24 * 7), 0, progress)
    log, shown = game.engine.storage.plays(), game.engine.storage.offered().drop("request")
    for arm, files in zip(
        _RANDOM_OFFERS.arms, ((plays, offers), (held_out_plays, held_out_offers)), strict=True
    ):
        own = log.filter(arm=arm.name)
        _write(own.select(_LOG_COLUMNS), files[0])
        _write(shown.join(own, on="player_id", how="semi", maintain_order="left"), files[1])

    learned, judged, tested = (folder / name for name in PAGES.values())
    model = fit_files(
        plays, catalog, settings, options, model="retain", offers=offers, page=learned, seed=seed
    )
    judgement = judge_files(
        held_out_offers,
        None,
        {"evaluate.max_offers": 5000},
        options,
        log=held_out_plays,
        models=model,
        policies=(),
        reward=None,
        out=judged,
        seed=seed,
    )

    game = Game("retain", _TEST, settings, seed)
    game.serve_only(recommender_of(model))
    game.run(settings.simulate, settings.report.days[-1], progress)
    report = game.engine.report(game.experiment.id, settings.report, fixed_horizon=True)
    assert report.verdict is not None
    _write(game.engine.storage.plays().select(*_LOG_COLUMNS, "experiment_id", "arm"), test_plays)
    write_text(tested, retention_page(report))
    return {
        "learned": model.to_dict()["learned"]["sentences"],
        "judgement": [judgement.candidates[0].verdict],
        "test": [report.verdict.text],
    }


def _write(table: pl.DataFrame, path: Path) -> None:
    write_csv(table.with_columns(simulated=pl.lit(True)), path)
