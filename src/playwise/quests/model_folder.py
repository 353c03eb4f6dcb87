"""A recommender as a saved folder. docs/formats.md describes the layout."""

from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from typing import Any

import polars as pl

from playwise.core.arrays import prefixed, under
from playwise.core.blocks import Local
from playwise.core.saved_folder import Saved, load_folder, save_folder
from playwise.quests.data.attempts import Attempts, PlayLog
from playwise.quests.data.catalog import Catalog
from playwise.quests.data.item_features import TraitVocabulary
from playwise.quests.data.training import Training
from playwise.quests.models.protocol import Fit
from playwise.quests.recommender import Recommender
from playwise.quests.settings import QuestSettings

VERSION = 1
"""Raise it when the layout, or the meaning of any array or feature, changes; keep reading the old."""


def save(
    recommender: Recommender, folder: str | PathLike[str], origin: Mapping[str, Any], *, durable: bool = True
) -> None:
    """`origin` is what the caller wants back on loading, such as how the log was read."""
    training = recommender.fit.training
    log, vocabulary = training.log, training.catalog.vocabulary
    facts = {
        "model": recommender.name,
        "seed": training.seed,
        "settings": training.settings.of_models(),
        "aspects": log.aspects,
        "has_outcomes": log.has_outcomes,
        "traits": vocabulary.traits,
        "bands": vocabulary.bands,
        "origin": origin,
    }
    arrays = {f"attempts.{field.name}": getattr(log.attempts, field.name) for field in fields(Attempts)}
    arrays["attempts.starts"] = log.starts
    arrays |= prefixed("learned", recommender.fit.learned) | prefixed("prepared", recommender.fit.prepared)
    players = pl.DataFrame({"player_id": log.players}, schema={"player_id": pl.String})
    tables = {"catalog": training.catalog.frame, "players": players}
    save_folder(folder, Saved(VERSION, facts, arrays, tables), durable=durable)


def load(folder: str | PathLike[str], *, mapped: bool = False) -> tuple[Recommender, Mapping[str, Any]]:
    """The recommender and the `origin` that it was saved with."""
    saved = load_folder(folder, newest_version=VERSION, mapped=mapped)
    return Recommender.of(saved.facts["model"], _fit(saved)), saved.facts["origin"]


def _fit(saved: Saved) -> Fit:
    facts, arrays = saved.facts, saved.arrays
    log = PlayLog(
        players=saved.tables["players"]["player_id"].to_list(),
        starts=arrays["attempts.starts"],
        attempts=Attempts(*(arrays[f"attempts.{field.name}"] for field in fields(Attempts))),
        aspects=tuple(facts["aspects"]),
        has_outcomes=facts["has_outcomes"],
    )
    vocabulary = TraitVocabulary(
        tuple((feature, value) for feature, value in facts["traits"]), facts["bands"]
    )
    catalog = Catalog(saved.tables["catalog"], vocabulary)
    training = Training(Local(log), catalog, QuestSettings.model_validate(facts["settings"]), facts["seed"])
    return Fit(training, under("learned", arrays), under("prepared", arrays))
