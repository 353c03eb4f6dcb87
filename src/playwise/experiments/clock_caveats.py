"""What was done about wrong clocks while a log was read, as warnings of its report."""

from collections.abc import Iterable
from dataclasses import replace

from playwise.experiments.caveats import Caveat
from playwise.experiments.result import Report
from playwise.sources.clocks import ClockNote


def with_clock_caveats(report: Report, notes: Iterable[ClockNote]) -> Report:
    return replace(report, caveats=(*(Caveat(note.code, note.text) for note in notes), *report.caveats))
