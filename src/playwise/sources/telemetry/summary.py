"""What an export turns out to hold, and what to tell the user where it is not what the settings expect."""

import logging
from collections import Counter

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.notes import warn
from playwise.sources.bad_rows import BadRows, shown
from playwise.sources.diagnostics import BadRow
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.event_names import ENDS, OF_ANY_EVENT, OF_STEPS, Vocabulary, listing

log = logging.getLogger(__name__)

_MOST_NAMES = 10_000
"""Some games put an id in the event's name. Only the commonest are kept for messages."""


class ExportSummary:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._options = vocabulary, vocabulary.options
        self.skipped = Counter[str]()
        self.counts = Counter[str](activity=0)
        """The good events that are no steps, by what became of them."""
        self.filled = set[str]()
        """The keys of the columns and parameters that had a value."""
        self.end_parameters: dict[str, None] = {}
        self._names, self._roles, self._games = Counter[str](), set[str](), set[str]()
        self._first_bad: BadRow | None = None

    def add(
        self, events: pl.DataFrame, steps: pl.DataFrame, activity: pl.DataFrame, bad_rows: BadRows
    ) -> None:
        """Count a batch, or stop at its first bad event."""
        self._first_bad = self._first_bad or bad_rows.first()
        if self._first_bad and not self._options.skip_bad_rows:
            raise self._first_bad.error()
        self.skipped += bad_rows.counts
        self.counts.update(_counted(events["unused"]), activity=activity.height)
        self._names = Counter(dict((self._names + _counted(events["event"])).most_common(_MOST_NAMES)))
        self._roles.update(steps["role"].unique())
        self._games.update(steps["game"].drop_nulls().unique().head(20))

    def check(self, name: str) -> None:
        settings = self._options.telemetry
        self._check_ends(name)
        for field, source in self._vocabulary.named.items():
            # A file in which no level ends has no outcomes to show.
            if field == "outcome" and "end" not in self._roles:
                continue
            if (field in OF_ANY_EVENT or self._roles) and source and key(source) not in self.filled:
                raise PlaywiseError(
                    f"{name}: no event has a column or parameter {shown(source)} to take for {field}.",
                    f"Check its name. The ends have: {listing(self.end_parameters)}.",
                )
        seen = set(map(key, self._names))
        for role, events in settings.named().items():
            if role != "ignore" and (absent := [event for event in events if key(event) not in seen]):
                warn(f"telemetry.{role}_events: no event is called {listing(absent)}.")
        if self._roles and "start" not in self._roles and settings.start_events != ():
            warn(
                "No event starts a quest, so no attempt gets a duration and none is found abandoned. "
                "If one of these does, name it with --set telemetry.start_events=NAME: "
                f"{self._listed(others_only=True)}."
            )
        elif self.counts["activity"]:
            log.info("Events that count only as activity: %s.", self._listed(others_only=True))
        if len(self._games) > 1:
            warn(f"The export mixes games or environments, and all are read: {listing(sorted(self._games))}.")

    def _check_ends(self, name: str) -> None:
        if not self._roles.isdisjoint(ENDS):
            return
        if (first := self._first_bad) and (not self._names or self.skipped["missing quest_id"]):
            raise PlaywiseError(
                "No end of a quest is left once the bad events are skipped. "
                f"The first: {first.place}: {first.cause}.",
                f"{first.remedy}.",
            )
        if self._options.telemetry.end_events != ():
            raise PlaywiseError(
                f"{name} has no event that is known to end a quest. Its events are {self._listed()}.",
                "Name the game's own with --set telemetry.start_events=NAME and "
                "--set telemetry.end_events=NAME, or where the name tells the outcome, "
                "telemetry.complete_events and telemetry.fail_events. "
                "If it has none, pass --set telemetry.end_events= to read it as it is.",
            )

    def check_nameless(self, count: int, steps: int) -> None:
        """Starts and ends whose quest cannot be told are activity, unless they are most of them."""
        if not count:
            return
        first = self._vocabulary.first_nameless
        if first and 2 * count > steps and (count == steps or not self._options.skip_bad_rows):
            cause = f"{first.place}: {first.cause}. {count:,} of the {steps:,} starts and ends name no quest."
            raise PlaywiseError(cause, f"{first.remedy}.")
        self.counts["activity"] += count
        example = f" The first: {first.place}: {first.cause}." if first else ""
        warn(f"{count:,} of the {steps:,} starts and ends name no quest, and count as activity.{example}")

    def check_outcomes(self, outcomes: pl.Series) -> None:
        if not outcomes.has_nulls() or self._vocabulary.taken.get("outcome") == "":
            return
        remedy = "--set telemetry.outcome_parameter=NAME"
        if not outcomes.count():
            raise PlaywiseError(
                f"No event that ends a quest says how; their parameters are {listing(self.end_parameters)}.",
                f"Name the outcome's with {remedy}, or leave NAME empty if there is none.",
            )
        warn(
            f"{outcomes.null_count():,} of the {len(outcomes):,} ends do not say how the attempt went. "
            f"If a parameter does, name it with {remedy}."
        )

    def mapping(self) -> dict[str, str]:
        """Field to where it came from."""
        sources = {name: value.meta.root_names() for name, value in self._vocabulary.fields.items()}
        sources |= {name: [source] for name, source in self._vocabulary.taken.items()}
        sources["time"] = list(self._vocabulary.times)
        filled = {
            name: [source for source in dict.fromkeys(sources.get(name, ())) if key(source) in self.filled]
            for name in ("player_id", "time", *OF_STEPS, "experiment_id", "arm")
        }
        return {name: " or ".join(found) for name, found in filled.items() if found}

    def _listed(self, *, others_only: bool = False) -> str:
        names = sorted(self._names, key=lambda name: (-self._names[name], name))
        if others_only:
            roles = self._vocabulary.roles(pl.Series(names, dtype=pl.String))
            names = [name for name, role in zip(names, roles, strict=True) if role == "other"]
        return listing((f"{name[:40]} ({self._names[name]:,})" for name in names), most=40)


def _counted(values: pl.Series) -> Counter[str]:
    return Counter(dict(values.drop_nulls().value_counts().iter_rows()))
