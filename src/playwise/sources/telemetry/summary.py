"""What an export turns out to hold, and what to tell the user where it is not what the settings expect."""

import logging
from collections import Counter

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.notes import warn
from playwise.sources.bad_rows import shown
from playwise.sources.diagnostics import BadRow
from playwise.sources.options import ReadOptions
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.event_names import ENDS, OF_ANY_EVENT, OF_STEPS, Vocabulary, listing
from playwise.sources.telemetry.events import Events

log = logging.getLogger(__name__)

_MOST_NAMES = 10_000
"""Some games put an id in the event's name. Only the commonest are kept for messages."""


class ExportSummary:
    def __init__(self, vocabulary: Vocabulary, options: ReadOptions) -> None:
        self._vocabulary, self._options = vocabulary, options
        self.skipped, self.unused, self.activity = Counter[str](), Counter[str](), 0
        self._names, self._roles = Counter[str](), set[str]()
        self._filled, self._games = set[str](), set[str]()
        self._end_parameters: dict[str, None] = {}
        self._first_bad: BadRow | None = None

    def add(self, events: Events) -> None:
        """Count a batch, or stop at its first bad event."""
        self._first_bad = self._first_bad or events.bad_rows.first()
        if self._first_bad and not self._options.skip_bad_rows:
            raise self._first_bad.error()
        self.skipped += events.bad_rows.counts
        self.unused += events.unused
        self.activity += events.activity.height
        self._names = Counter(dict((self._names + events.names).most_common(_MOST_NAMES)))
        self._roles.update(events.steps["role"].unique())
        self._filled |= events.filled
        self._games.update(events.steps["game"].drop_nulls().unique().head(20))
        self._end_parameters |= dict.fromkeys(events.end_parameters[:20])

    def check(self, name: str) -> None:
        settings = self._options.telemetry
        self._check_ends(name)
        for field, source in self._vocabulary.named.items():
            # A file in which no level ends has no outcomes to show.
            due = "end" in self._roles if field == "outcome" else field in OF_ANY_EVENT or self._roles
            if due and source and key(source) not in self._filled:
                raise PlaywiseError(
                    f"{name}: no event has a column or parameter {shown(source)} to take for {field}.",
                    f"Check its name. The ends have: {listing(self._end_parameters)}.",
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
        elif self.activity:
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

    def check_outcomes(self, outcomes: pl.Series) -> None:
        if not outcomes.has_nulls() or self._vocabulary.taken.get("outcome") == "":
            return
        remedy = "--set telemetry.outcome_parameter=NAME"
        if not outcomes.count():
            raise PlaywiseError(
                f"No event that ends a quest says how; their parameters are {listing(self._end_parameters)}.",
                f"Name the outcome's with {remedy}, or leave NAME empty if there is none.",
            )
        warn(
            f"{outcomes.null_count():,} of the {len(outcomes):,} ends do not say how the attempt went. "
            f"If a parameter does, name it with {remedy}."
        )

    def mapping(self) -> dict[str, str]:
        """Field to where it came from."""
        vocabulary = self._vocabulary
        sources = {name: value.meta.root_names() for name, value in vocabulary.fields.items()}
        sources |= {name: [source] for name, source in vocabulary.taken.items()} | {
            "time": list(vocabulary.times)
        }
        filled = {
            name: [source for source in dict.fromkeys(sources.get(name, ())) if key(source) in self._filled]
            for name in (*OF_ANY_EVENT[:2], *OF_STEPS, *OF_ANY_EVENT[2:])
        }
        return {name: " or ".join(found) for name, found in filled.items() if found}

    def _listed(self, *, others_only: bool = False) -> str:
        names = sorted(self._names, key=lambda name: (-self._names[name], name))
        if others_only:
            roles = self._vocabulary.roles(pl.Series(names, dtype=pl.String))
            names = [name for name, role in zip(names, roles, strict=True) if role == "other"]
        return listing((f"{name[:40]} ({self._names[name]:,})" for name in names), most=40)
