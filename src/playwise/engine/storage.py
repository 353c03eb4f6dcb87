"""What the live loop needs of a store."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Protocol

import polars as pl

from playwise.engine.events import Event
from playwise.engine.offers import Offer
from playwise.experiments.assignment import Assignment, Experiment


class Storage(Protocol):
    """Each call is atomic: it happens whole or not at all, whatever other threads or replicas do."""

    def add_events(self, events: Sequence[Event], received_at: datetime) -> int:
        """Keep those whose `event_id` is new, and say how many that was."""

    def events(self, player_id: str) -> Sequence[Event]:
        """In order of arrival."""

    def plays(self) -> pl.DataFrame:
        """Every event in order of arrival, as `events.plays_frame` gives them."""

    def put_quests(self, quests: pl.DataFrame) -> None:
        """Add or replace rows, given as `sources.catalog` reads them. A replaced row keeps its place."""

    def catalog(self) -> pl.DataFrame | None:
        """None until a quest has been put."""

    def catalog_revision(self) -> int:
        """0 at first, and higher after each `put_quests`. It is asked on every request."""

    def put_experiment(self, experiment: Experiment) -> None:
        """Add it, or replace the one with its id."""

    def experiments(self) -> Sequence[Experiment]:
        """All of them, oldest first. It is asked on every request."""

    def assignment(self, player_id: str) -> Assignment | None:
        """The player's place in a running experiment."""

    def enrol(
        self, experiment_id: str, player_id: str, now: datetime, arm: Callable[[int], str]
    ) -> Assignment:
        """Return the player's `assignment` if they have one by now. Otherwise store a new one.

        `arm` takes the number of players that the experiment has ever enrolled, and names the arm.
        """

    def assignments(self, experiment_id: str) -> pl.DataFrame:
        """As `experiments.assignment.assignments_frame` gives them."""

    def add_offer(self, offer: Offer) -> None:
        """Keep it. The first offer under an assignment also sets that assignment's `exposed_at`."""
