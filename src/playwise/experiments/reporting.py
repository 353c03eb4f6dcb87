"""Reports from frames. The command, the live loop and the simulator all come through here."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.experiments.analysis import compare
from playwise.experiments.assignment import Experiment, planned_split
from playwise.experiments.enrolment import Enrolment, enrolled, from_assignments, in_experiment
from playwise.experiments.log_metrics import measure_log
from playwise.experiments.result import Report
from playwise.experiments.settings import ReportSettings
from playwise.experiments.table_metrics import measure_table
from playwise.sources.parse.times import TIME


def report_on_log(
    plays: pl.DataFrame,
    assignments: pl.DataFrame | None = None,
    *,
    settings: ReportSettings,
    now: datetime,
    experiment_id: str | None = None,
    control: str | None = None,
    fixed_horizon: bool = False,
) -> Report:
    """`plays` is as `read_log` gives it. Its arms come from `assignments`, or else from its own rows."""
    exposures = plays.select("player_id", "arm", "experiment_id", exposed_at="time")
    enrolment = _enrolment(exposures, assignments, experiment_id, control)
    players = measure_log(plays, enrolment, settings, now)
    return compare(players, control, settings, fixed_horizon=fixed_horizon)


def report_on_table(
    table: pl.DataFrame,
    metrics: Mapping[str, Sequence[str]],
    assignments: pl.DataFrame | None = None,
    *,
    settings: ReportSettings,
    experiment_id: str | None = None,
    control: str | None = None,
    fixed_horizon: bool = False,
) -> Report:
    """`table` and `metrics` are as `read_player_table` gives them."""
    if not table["player_id"].count():
        if assignments is not None:
            raise PlaywiseError(
                "The table has no player_id to find in the assignments.",
                "Name it with --map player_id=COLUMN.",
            )
        table = table.with_columns(player_id=pl.int_range(pl.len()).cast(pl.String))
    if experiment_id is not None and assignments is None:
        table = in_experiment(table, experiment_id)[0]
    exposures = table.with_columns(exposed_at=pl.lit(None, TIME))
    enrolment = _enrolment(exposures, assignments, experiment_id, control)
    return compare(measure_table(table, metrics, enrolment), control, settings, fixed_horizon=fixed_horizon)


def report_on_experiment(
    experiment: Experiment,
    plays: pl.DataFrame,
    assignments: pl.DataFrame,
    *,
    settings: ReportSettings,
    now: datetime,
    fixed_horizon: bool = False,
) -> Report:
    """For an experiment that Playwise ran: it knows its control, its planned weights and its end."""
    exposed = assignments.drop_nulls("exposed_at")
    known: dict[str, object] = {"weights": planned_split(experiment, exposed["assigned_at"])}
    if settings.cutoff is None and experiment.stopped_at is not None:
        known["cutoff"] = min(experiment.stopped_at, now)
    settings = settings.model_copy(update=known)
    # With no exposure yet nobody counts; `from_assignments` would take being assigned for the exposure.
    enrolment = from_assignments(assignments if exposed.height else exposed, experiment.id)
    players = measure_log(plays, enrolment, settings, now)
    return compare(players, experiment.control_name, settings, fixed_horizon=fixed_horizon)


def _enrolment(
    rows: pl.DataFrame, assignments: pl.DataFrame | None, experiment_id: str | None, control: str | None
) -> Enrolment | None:
    if assignments is not None:
        return from_assignments(*in_experiment(assignments, experiment_id))
    if rows["arm"].count():
        return enrolled(*in_experiment(rows, experiment_id))
    if control is not None or experiment_id is not None:
        raise PlaywiseError(
            "--control and --experiment need arms, and no row has one.",
            "Name their column with --arm COLUMN, or give --assignments FILE.",
        )
    return None
