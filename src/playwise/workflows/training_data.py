"""Reading a play log and its catalog for the functions that train on them."""

import logging
from dataclasses import dataclass

import polars as pl

from playwise.config.settings import Settings
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.quests.data.attempts import PlayLog, in_order
from playwise.quests.data.catalog import Catalog
from playwise.quests.models.protocol import Training, prepare
from playwise.sources.options import ReadOptions
from playwise.sources.tables.abandons import ABANDONED, ENDED
from playwise.sources.tables.catalog import read_catalog
from playwise.sources.tables.plays import read_plays
from playwise.sources.tables.reader import Source, Sources

logger = logging.getLogger(__name__)

_NO_ATTEMPT = {ENDED: "start, not an attempt", "activity": "activity, not an attempt"}


@dataclass(frozen=True, slots=True)
class Inputs:
    attempts: pl.DataFrame
    """As `in_order` gives them."""
    catalog: pl.DataFrame | None
    mapping: dict[str, str]
    skipped: dict[str, int]


def read_inputs(log: Sources, catalog: Source | None, options: ReadOptions) -> Inputs:
    plays = read_plays(log, options)
    attempts = in_order(plays.frame)
    if "attempt" not in plays.events:
        raise PlaywiseError(
            "The play log has no attempts, only starts or plain activity.",
            'Export the rows that end a quest too, with the type "attempt".',
        )
    unused = {fate: count for fate, count in plays.events.items() if fate not in ("attempt", ABANDONED)}
    skipped = plays.skipped | {_NO_ATTEMPT.get(fate, fate): count for fate, count in unused.items()}
    quests = None if catalog is None else read_catalog(catalog, options)
    if quests is not None and (lacking := set(attempts["quest_id"].unique()) - set(quests["quest_id"])):
        logger.warning(
            'The catalog lacks %d of the log\'s quests, such as "%s". They can be offered, without rules.',
            len(lacking),
            min(lacking),
        )
    return Inputs(attempts, quests, dict(plays.mapping), skipped)


def training_on(
    attempts: pl.DataFrame,
    catalog: pl.DataFrame | None,
    settings: Settings,
    seed: int,
    progress: Progress | None,
) -> Training:
    """Prepare a fit, and tell the user what it will learn from."""
    log, quests = prepare(attempts, catalog, settings.input)
    extras = attempts.select(pl.selectors.starts_with("extra:"))
    if constant := [
        column.name.removeprefix("extra:") for column in extras if column.drop_nulls().n_unique() < 2
    ]:
        logger.info("Left out, since they never vary: %s.", ", ".join(constant))
    _note_what_is_used(log, quests)
    return Training(log, quests, settings, seed, progress or silent)


def _note_what_is_used(log: PlayLog, catalog: Catalog) -> None:
    features = dict.fromkeys(feature for feature, _ in catalog.vocabulary.traits)
    logger.info("Aspects: %s. Features: %s.", ", ".join(log.aspects) or "none", ", ".join(features) or "none")
    if not log.has_outcomes:
        logger.info("The log has no outcomes, so every row counts as a completion.")
    if len(log.players) == 1:
        logger.info("The log has one player, so there is nobody to compare them with.")
    pairs = catalog.frame.select("quest_id", "requires").explode("requires").drop_nulls()
    if len(stuck := pairs["quest_id"].filter(catalog.positions(pairs["requires"]) < 0)):
        logger.warning(
            'Quest "%s" requires a quest that neither the catalog nor the log has, so it is never offered.',
            stuck[0],
        )
