"""A report from files: read them, analyse them, and write the page."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from os import PathLike

from playwise.core.errors import PlaywiseError
from playwise.core.files import write_text
from playwise.core.notes import warn
from playwise.experiments.clock_caveats import with_clock_caveats
from playwise.experiments.reporting import report_on_log, report_on_table
from playwise.experiments.result import Report
from playwise.experiments.settings import ReportSettings
from playwise.sources.clocks import ClockNote, collecting_clock_notes
from playwise.sources.options import ReadOptions
from playwise.sources.tables.experiments import read_assignments, read_log, read_player_table
from playwise.sources.tables.reader import Sources


def report_on_files(
    log: Sources,
    settings: ReportSettings,
    reading: ReadOptions,
    *,
    arm: str | None,
    assignments: Sources | None,
    experiment: str | None,
    control: str | None,
    metrics: str | Sequence[str] | None,
    fixed_horizon: bool,
    out: str | PathLike[str] | None,
    now: datetime | None,
) -> Report:
    if arm is not None:
        if assignments is not None:
            raise PlaywiseError("Both --arm and --assignments say who is in which arm.", "Give one of them.")
        reading = replace(reading, columns={**reading.columns, "arm": arm})
    assigned = None if assignments is None else read_assignments(assignments, reading)
    # Arms and experiments are read as text, and a caller may name one by its number.
    control = None if control is None else str(control)
    experiment = None if experiment is None else str(experiment)
    wrong_clocks: list[ClockNote] = []
    if metrics:
        table, columns = read_player_table(log, [metrics] if isinstance(metrics, str) else metrics, reading)
        analyse = partial(report_on_table, table, columns)
    else:
        now = datetime.now(UTC) if now is None else now.replace(tzinfo=now.tzinfo or UTC)
        with collecting_clock_notes() as wrong_clocks:
            plays = read_log(log, replace(reading, now=now))
        analyse = partial(report_on_log, plays, now=now)
    result = analyse(
        assigned, settings=settings, experiment_id=experiment, control=control, fixed_horizon=fixed_horizon
    )
    result = with_clock_caveats(result, wrong_clocks)
    if reading.columns.get("arm") and assigned is None and result.verdict is None:
        raise PlaywiseError(f'The column "{reading.columns["arm"]}" is blank.', "Name the column of arms.")
    for caveat in result.caveats:
        warn(f"{caveat.message} [{caveat.code}]")
    if out is not None:
        from playwise.reports.retention import retention_page

        write_text(out, retention_page(result))
    return result
