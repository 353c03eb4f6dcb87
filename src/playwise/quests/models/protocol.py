"""The protocol that every model follows. A model only scores; the ranker does the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from playwise.core.arrays import Floats, Ints, Mask, prefixed, under
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.quests.completion.forecast import PlayerForecast, learn_forecast
from playwise.quests.data.attempts import Attempts, PlayLog
from playwise.quests.data.catalog import Catalog
from playwise.quests.reasons import Reason
from playwise.quests.settings import QuestSettings
from playwise.sources.options import InputSettings
from playwise.sources.tables.catalog import complete_catalog
from playwise.sources.tables.column_roles import assign_roles

Learned: TypeAlias = Mapping[str, NDArray[Any]]
"""All that a model keeps of a fit, besides the log and the catalog. It is saved as it is."""


class CannotFit(PlaywiseError):
    """The data lacks something that this model needs."""


@dataclass(frozen=True, eq=False)
class Training:
    log: PlayLog
    catalog: Catalog
    settings: QuestSettings
    seed: int = 0
    progress: Progress = silent

    @cached_property
    def forecast(self) -> Learned:
        """The chances of completion, which every model fitted on this data shares."""
        self.progress("Rating quests and players", 0, None)
        return learn_forecast(self.log, self.catalog, self.seed)


def require_attempts(training: Training) -> None:
    if not len(training.log.attempts):
        raise CannotFit("There are no attempts to learn from.", "Use random or popular until there are.")


def prepare(
    ordered: pl.DataFrame, catalog: pl.DataFrame | None, settings: InputSettings
) -> tuple[PlayLog, Catalog]:
    """The log and the catalog of a fit. Nothing but these rows decides columns' roles or features."""
    roles = assign_roles(ordered, settings)
    quests = Catalog.of(complete_catalog(catalog, ordered, roles))
    has_outcomes = ordered["outcome"].null_count() < ordered.height
    return PlayLog.of(ordered, quests, roles.aspects, has_outcomes), quests


@dataclass(frozen=True, eq=False)
class Fit:
    training: Training
    learned: Learned
    prepared: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What scorers work out from the above, whatever the settings. It is saved too, so that a load is
    quick and workers can share it, but a model that lacks any of it is whole."""

    def prepare(self, name: str, work: Callable[[], Learned]) -> Learned:
        """The arrays that `work` gives, or gave before. Change `name` whenever their meaning changes."""
        if not under(name, self.prepared):
            self.prepared.update(prefixed(name, work()))
        return under(name, self.prepared)


@dataclass(slots=True, eq=False)
class Query:
    history: Attempts
    catalog: Catalog
    """Today's catalog: the fit's quests, and then any that were added since."""
    count: int
    level: float | None
    idle: float
    """Seconds since the player's last attempt, as far as is known."""
    allows: Callable[[Ints], Mask]
    """Which quests may be offered. The ranker enforces it; a model asks so as not to run short."""
    candidates: Ints | None
    """The only quests that the game will accept, where it has named them."""
    player_forecast: PlayerForecast | None
    """The player's chances, where the log gives any."""
    rng: np.random.Generator


@dataclass(slots=True)
class Explanation:
    reason: Reason
    source: str | None = None
    """Where the pick is not the model's own choice, what made it."""
    explore_chance: float = 0.0
    """The chance that a random draw would put this quest in this place."""


@dataclass(frozen=True, slots=True, eq=False)
class ScoredQuests:
    """The quests that a model has an opinion on, each once. A quest left out has no score, not 0."""

    quests: Ints
    scores: Floats
    explain: Callable[[int], Explanation]
    """Takes a position in `quests`."""


NO_OPINION = ScoredQuests(np.empty(0, np.int32), np.empty(0), list[Explanation]().__getitem__)


class Scorer(Protocol):
    def score(self, query: Query) -> ScoredQuests: ...

    def score_all(self, queries: Sequence[Query]) -> list[ScoredQuests]:
        """The same as `score` for each. A model whose cost is in reading a large matrix reads it once."""
        return [self.score(query) for query in queries]


class Model(Protocol):
    """A fit and a load both go through `scorer`, so a saved model answers as the fitted one did."""

    def learn(self, training: Training, earlier: Fit | None) -> Learned:
        """Raises CannotFit. `earlier` is a fit of the same model on older data, to start from."""

    def scorer(self, fit: Fit) -> Scorer: ...


def best(scores: Floats, count: int) -> Ints:
    """The positions of the `count` highest scores, best first; ties go to the earlier position."""
    losses = -scores
    if len(scores) <= 4 * count:
        return losses.argsort(kind="stable")[:count]
    losses.partition(count - 1)
    top = (scores >= -losses[count - 1]).nonzero()[0]
    return top[(-scores[top]).argsort(kind="stable")[:count]]


def in_given_order(quests: Ints, explain: Callable[[int], Explanation]) -> ScoredQuests:
    """For a model that draws its list: the scores only keep the order."""
    return ScoredQuests(quests, 1 / np.arange(1, len(quests) + 1), explain)
