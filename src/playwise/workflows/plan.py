"""A test's size, from a rate or from a log."""

from dataclasses import replace
from datetime import UTC, datetime
from numbers import Real

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.experiments.log_metrics import columns_needed, measure_log
from playwise.experiments.metrics import PlayerMetrics
from playwise.experiments.planning import Baseline, Plan, baseline_of, plan_test
from playwise.experiments.settings import ReportSettings
from playwise.experiments.table_metrics import measure_table
from playwise.sources.io.formats import Sources, listed
from playwise.sources.options import ReadOptions
from playwise.sources.tables.experiments import read_log, read_player_table
from playwise.sources.telemetry.detection import is_export
from playwise.workflows.file_kinds import classify, main_kind, sample_of


def plan_from(
    baseline: float | Sources,
    metric: str | None,
    lift: float,
    settings: ReportSettings,
    reading: ReadOptions,
    *,
    inflow: float | None,
    arms: int,
    metrics: int,
    power: float,
) -> Plan:
    if not 1 <= metrics <= 1000:
        raise PlaywiseError(f"A test cannot have {metrics} metrics.", "Leave it out: it changes no size.")
    if isinstance(baseline, Real | float | int):
        if metric is not None:
            raise PlaywiseError("--metric needs data to measure it in.", "Give a log as the baseline.")
        found = Baseline(float(baseline))
    else:
        chosen: dict[str, object] = {
            "primary_metric": metric or settings.primary_metric,
            "guardrails": (),
            "by": (),
            "where": {},
        }
        own = settings.model_copy(update=chosen | {"covariates": ()})
        found = baseline_of(_players(baseline, own, reading), own)
    return plan_test(found, lift, settings, inflow=inflow, arms=arms, power=power)


def _players(sources: Sources, settings: ReportSettings, reading: ReadOptions) -> PlayerMetrics:
    kinds = (classify(file, reading, alone=False) for file in sample_of(listed(sources)))
    if is_export(sources, reading) or main_kind(kinds).kind in ("play log", "activity log"):
        plays = read_log(sources, replace(reading, keep=tuple(columns_needed(settings))))
        return measure_log(plays, None, settings, datetime.now(UTC))
    if settings.primary_metric is None:
        raise PlaywiseError("The baseline is a table of players.", "Name its result with --metric COLUMN.")
    table, columns = read_player_table(sources, [settings.primary_metric], reading)
    table = table.with_columns(pl.col("player_id").fill_null(pl.int_range(pl.len()).cast(pl.String)))
    return measure_table(table, columns, None, settings)
