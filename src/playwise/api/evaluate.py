from collections.abc import Mapping, Sequence
from os import PathLike

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.files import write_text
from playwise.core.progress import Progress
from playwise.quests.evaluation.compare import compare
from playwise.quests.evaluation.result import Evaluation
from playwise.quests.evaluation.splits import split_attempts
from playwise.quests.health import quest_health
from playwise.quests.models import MODELS, model_named
from playwise.quests.models.protocol import prepare
from playwise.sources.io.csv_writer import write_csv
from playwise.sources.tables.reader import Source, Sources
from playwise.workflows.training_data import read_inputs, training_on


def evaluate(
    log: Sources,
    *,
    models: str | Sequence[str] | None = None,
    catalog: Source | None = None,
    split: str = "time",
    out: str | PathLike[str] | None = None,
    health: str | PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Evaluation:
    """Compare `models` (by default all; `popular` always) on held-out attempts.

    `split` is "time" or "last". `out` is an HTML page to write, and `health` a CSV file with a row
    per quest. The other options are those of `fit`.
    """
    chosen = load_settings(config, settings)
    names = [models] if isinstance(models, str) else list(models or MODELS)
    for name in names:
        model_named(name)
    inputs = read_inputs(log, catalog, chosen.reading(columns, skip_bad_rows, progress))
    parts = split_attempts(inputs.attempts, split, chosen.evaluate, seed)
    training = training_on(parts.training, inputs.catalog, chosen, seed, progress)
    # Quest health describes the whole log, and no model sees it.
    table = quest_health(*prepare(inputs.attempts, inputs.catalog, chosen.input))
    evaluation = compare(parts, training, names, table)
    if health is not None:
        write_csv(table, health)
    if out is not None:
        from playwise.reports.evaluation import evaluation_page

        write_text(out, evaluation_page(evaluation))
    return evaluation
