import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from os import PathLike

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.errors import PlaywiseError
from playwise.core.files import write_text
from playwise.core.progress import Progress
from playwise.experiments.reporting import report_on_log, report_on_table
from playwise.experiments.result import Report
from playwise.sources.tables.experiments import read_assignments, read_log, read_player_table
from playwise.sources.tables.reader import Sources

logger = logging.getLogger(__name__)


def report(
    log: Sources,
    *,
    arm: str | None = None,
    assignments: Sources | None = None,
    experiment: str | None = None,
    control: str | None = None,
    metrics: str | Sequence[str] | None = None,
    fixed_horizon: bool = False,
    out: str | PathLike[str] | None = None,
    now: datetime | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    progress: Progress | None = None,
) -> Report:
    """Retention, and whether the arms of a bucket test differ.

    `log` is a play log, or with `metrics` a table with a row per player and those columns. Arms come from
    its column `arm`, or from the table `assignments`. The intervals allow for a look every day unless
    `fixed_horizon` is set. `out` is an HTML page to write. Events after `now` (by default the present,
    and UTC unless it has a zone) are left out. The other options are those of `fit`.
    """
    if arm is not None and assignments is not None:
        raise PlaywiseError("Both --arm and --assignments say who is in which arm.", "Give one of them.")
    chosen = load_settings(config, settings)
    options = chosen.reading(
        dict(columns or {}) | ({} if arm is None else {"arm": arm}), skip_bad_rows, progress
    )
    assigned = None if assignments is None else read_assignments(assignments, options)
    control, experiment = (None if name is None else str(name) for name in (control, experiment))
    if metrics:
        table, parts = read_player_table(log, [metrics] if isinstance(metrics, str) else metrics, options)
        result = report_on_table(
            table,
            parts,
            assigned,
            settings=chosen.report,
            experiment_id=experiment,
            control=control,
            fixed_horizon=fixed_horizon,
        )
    else:
        result = report_on_log(
            read_log(log, options),
            assigned,
            settings=chosen.report,
            now=datetime.now(UTC) if now is None else now.replace(tzinfo=now.tzinfo or UTC),
            experiment_id=experiment,
            control=control,
            fixed_horizon=fixed_horizon,
        )
    if options.columns.get("arm") and assigned is None and result.verdict is None:
        raise PlaywiseError(f'The column "{options.columns["arm"]}" is blank.', "Name the column of arms.")
    for caveat in result.caveats:
        logger.warning("%s [%s]", caveat.message, caveat.code)
    if out is not None:
        from playwise.reports.retention import retention_page

        write_text(out, retention_page(result))
    return result
