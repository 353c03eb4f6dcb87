"""`playwise.predict`"""

from collections.abc import Mapping
from os import PathLike

import polars as pl

from playwise.config.settings import Config, Overrides
from playwise.core.progress import Progress
from playwise.sources.tables.reader import Sources
from playwise.workflows.model import Model, open_model
from playwise.workflows.predict import predict_pairs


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
    """The chances that a player completes a quest on their next attempt, and that they abandon it.

    `p_complete` and `p_abandon` are null where the log cannot tell.

    Args:
        model: A fitted model, or its folder.
        pairs: A table with a player and a quest in each row.
        history: A play log with attempts since the fit.
        columns: Maps fields to the columns that hold them, as in {"player_id": "user"}.
        skip_bad_rows: Count and leave out rows that cannot be read, instead of stopping at the first.
        config: A TOML file of settings.
        settings: Settings by dotted key, as in {"flow.target": 0.8}, which override the file's.
        progress: Called with a stage's name, the steps done and the steps in all.
    """
    fitted, chosen = open_model(model, config, settings)
    return predict_pairs(fitted, pairs, history, chosen.reading(columns, skip_bad_rows, progress))
