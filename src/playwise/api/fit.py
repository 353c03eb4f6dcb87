from collections.abc import Mapping
from os import PathLike

import numpy as np

from playwise.api.model import Model, wrap
from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.progress import Progress
from playwise.core.saved_folder import check_destination
from playwise.quests.models import model_named
from playwise.quests.recommender import Recommender, default_model
from playwise.sources.tables.plays import OUTCOMES
from playwise.sources.tables.reader import Source, Sources
from playwise.workflows.training_data import read_inputs, training_on


def fit(
    log: Sources,
    *,
    out: str | PathLike[str] | None = None,
    model: str | None = None,
    catalog: Source | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit a model on a play log, and save it in the folder `out` if that is given.

    `log` is one or more paths or Polars or pandas frames. `columns` maps fields to its columns.
    `settings` overrides the TOML file `config` by dotted key, as in {"tensor.ranks": (50, 40)}.
    `scheduler` is the address of a Dask scheduler, whose workers then read the files and do the fit.
    """
    chosen = load_settings(config, settings)
    if model is not None:
        model_named(model)
    if out is not None:
        check_destination(out)
    options = chosen.reading(columns, skip_bad_rows, progress)
    if scheduler is None:
        inputs = read_inputs(log, catalog, options)
        training = training_on(inputs.attempts, inputs.catalog, chosen, seed, progress)
        mapping, skipped = inputs.mapping, inputs.skipped
        del inputs  # The frame of rows is several times the size of the log's arrays.
        recommender = Recommender.fitted(model or default_model(training.log), training)
    else:
        from playwise.workflows.cluster_fit import fit_on_cluster

        recommender, mapping, skipped = fit_on_cluster(scheduler, log, catalog, model, chosen, options, seed)
    plays = recommender.fit.training.log

    *known, unknown = np.bincount(plays.attempts.outcome, minlength=len(OUTCOMES) + 1).tolist()
    summary = {
        "model": recommender.name,
        "rows": len(plays.attempts),
        "players": len(plays.players),
        "quests": len(recommender.catalog),
        "outcomes": dict(zip(OUTCOMES, known, strict=True)) | ({"unknown": unknown} if unknown else {}),
        "skipped": skipped,
    }
    reading = chosen.model_dump(
        mode="json", include={"outcomes": True, "input": {"timezone", "date_order", "decimal"}}
    )
    fitted = wrap(recommender, {"summary": summary, "columns": mapping, "reading": reading})
    if out is not None:
        fitted.save(out)
    return fitted
