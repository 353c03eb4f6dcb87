import logging
from collections.abc import Mapping
from os import PathLike

import numpy as np
import polars as pl

from playwise.api.model import Model, read_like_the_fit, unwrap, with_settings
from playwise.config.settings import Config, Overrides
from playwise.core.progress import Progress, silent
from playwise.quests.completion.forecast import NO_SETBACKS
from playwise.quests.queries import Request
from playwise.sources.tables.player_quest_pairs import read_pairs
from playwise.sources.tables.reader import Sources
from playwise.workflows.histories import Histories

logger = logging.getLogger(__name__)


def predict(
    model: Model | str | PathLike[str],
    pairs: Sources,
    *,
    history: Sources | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """For each row of `pairs`, the chance that its player completes its quest on their next attempt.

    `p_abandon` is the chance that they give it up; either is null where the log cannot tell.
    `history` is a play log with attempts since the fit.
    """
    fitted = unwrap(model)
    recommender, chosen = with_settings(fitted, config, settings)
    options = chosen.reading(columns, skip_bad_rows, progress)
    asked = read_pairs(pairs, read_like_the_fit(fitted, pairs, options, only=("player_id", "quest_id")))
    histories = Histories.read(fitted, recommender, history, options)
    histories.note_strangers(asked["player_id"].unique(maintain_order=True))
    if not (unseen := recommender.catalog.lacking(asked)).is_empty():
        logger.info(
            '%d quests, such as "%s", are new to the model: taken as average.', len(unseen), unseen[0, 0]
        )
        recommender = recommender.with_quests(unseen)
    if recommender.forecast is None:
        logger.warning("The chances are null, because %s.", NO_SETBACKS)

    quests = recommender.catalog.positions(asked["quest_id"])
    complete, abandon = np.full((2, len(asked)), np.nan)
    groups = asked.with_row_index().group_by("player_id").agg("index")
    for done, (player_id, rows) in enumerate(groups.iter_rows()):
        (progress or silent)("Predicting", done, len(groups))
        if player_forecast := recommender.player_forecast(
            Request(player_id=player_id, history=histories[player_id])
        ):
            complete[rows], abandon[rows] = (
                player_forecast.complete(quests[rows]),
                player_forecast.abandon(quests[rows]),
            )
    return asked.with_columns(p_complete=complete, p_abandon=abandon).fill_nan(None)
