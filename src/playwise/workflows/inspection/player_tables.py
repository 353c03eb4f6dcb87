"""Tables with a row per player: results to compare, or only who is in which arm."""

from dataclasses import replace

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.notes import collecting_notes
from playwise.experiments.reporting import report_on_table
from playwise.sources.diagnostics import collecting_diagnostics
from playwise.sources.parse.columns import MOSTLY
from playwise.sources.tables.experiments import ASSIGNMENTS_PREFIX, read_assignments, read_player_table
from playwise.sources.tables.fields import Field, is_label, words
from playwise.sources.tables.reader import EXTRA, read_table
from playwise.workflows.file_kinds import RESULT_NAME, likely_arm
from playwise.workflows.inspection.inputs import Inputs, unused_name
from playwise.workflows.inspection.result import Inspection, Use, count_rows, refused

_SUGGESTED_METRICS = 5


def examine_players(inputs: Inputs, inspection: Inspection) -> None:
    # A first reading finds the fields and the other columns' types. The second reports what is wrong.
    with collecting_diagnostics() as first_look, collecting_notes():
        read_player_table(inputs.sources, [], inputs.options)
        fields = dict(first_look.mapping)
        known, as_found = [Field(name, "id") for name in fields], replace(inputs.options, columns=fields)
        others = read_table(inputs.sources, known, as_found, what="table of players").frame
    others = others.drop(fields).rename(lambda name: name.removeprefix(EXTRA))
    guessed = None if "arm" in fields or "arm" in inputs.columns else likely_arm(others)
    named = {"arm": guessed} if guessed else {}
    metrics = [column.name for column in others if column.name != guessed and _is_result(column)]
    if not metrics and ("arm" in fields or guessed):
        _examine_assignments(inputs, inspection, named)
        return
    options = replace(inputs.options, columns={**inputs.columns, **named})
    table, parts = read_player_table(inputs.sources, metrics, options)
    inspection.fields, inspection.roles = fields | named, dict.fromkeys(metrics, "metric")
    count_rows(inspection, table, players="player_id", arms="arm")
    if not metrics:
        inspection.uses.append(Use("report", False, "No column holds numbers, or true and false."))
        return
    try:
        report = report_on_table(table, parts, settings=inputs.settings.report)
    except PlaywiseError as error:
        inspection.uses.append(refused("report", error))
        return
    inspection.uses.append(Use("report", True, "Name each result with --metric; the first decides."))
    if report.verdict is None:
        test = Use("report: bucket test", False, "No row has an arm. Name their column with --arm COLUMN.")
    else:
        inspection.counts |= {f"arm: {arm.name}": arm.players for arm in report.arms}
        withheld = report.verdict.status == "withheld"
        note = f'If "{guessed}" names the arm, as it seems to: say so with --arm.' if guessed else None
        test = Use("report: bucket test", not withheld, report.verdict.text if withheld else note)
    inspection.uses.append(test)
    arguments = ["--arm", guessed] if guessed else []
    # The first decides, so it must not be something that the player had before the test, such as their age.
    metrics = [metric for metric in metrics if RESULT_NAME.search(metric)] or metrics
    arguments += [word for metric in metrics[:_SUGGESTED_METRICS] for word in ("--metric", metric)]
    page = unused_name("report", ".html")
    inspection.next = inputs.command("report", *arguments, "--out", page)


def _is_result(column: pl.Series) -> bool:
    """Numbers, or true and false. A column with a few typos counts, so that its bad rows are shown."""
    if is_label(column.name) or column.name.startswith("unnamed ") or column.name == "simulated":
        return False
    if column.dtype != pl.String:
        return column.count() > 0
    if {"date", "time", "at"}.intersection(words(column.name)):
        return False
    return column.str.contains(r"^-?(0|[1-9]\d{0,14})([.,]\d+)?$").sum() >= max(MOSTLY * column.count(), 1)


def _examine_assignments(inputs: Inputs, inspection: Inspection, arm: dict[str, str]) -> None:
    inspection.kind = "assignments"
    named = {name.removeprefix(ASSIGNMENTS_PREFIX): column for name, column in inputs.columns.items()}
    inputs = replace(
        inputs, columns={ASSIGNMENTS_PREFIX + name: column for name, column in (arm | named).items()}
    )
    rows = read_assignments(inputs.sources, inputs.options)
    rows = rows.with_columns(time=pl.coalesce("exposed_at", "assigned_at"))
    count_rows(inspection, rows, players="player_id", arms="arm", experiments="experiment_id")
    inspection.uses.append(Use("report: bucket test", True, "Beside a play log, as --assignments FILE."))
    arms = rows.group_by("experiment_id", "player_id").agg(pl.n_unique("arm"))["arm"]
    if rows["time"].has_nulls():
        inspection.uses.append(Use("import", False, "The service needs the time of each assignment."))
    elif (arms > 1).any():
        inspection.uses.append(Use("import", False, "A player is in two arms of one experiment."))
    else:
        inspection.uses.append(Use("import", True))
        inspection.next = inputs.command("import", "--kind", "assignments")
