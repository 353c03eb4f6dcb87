"""Putting a fit's data on the workers of a Dask cluster. docs/cluster.md says what runs where."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from playwise.cluster.connection import connected, wait_for_workers
from playwise.cluster.file_batches import File, files_of
from playwise.config.settings import Settings
from playwise.core.notes import inform
from playwise.quests.data.adoption import Adoption
from playwise.quests.data.attempts import PlayLog
from playwise.sources.options import ReadOptions
from playwise.sources.tables.catalog import read_catalog
from playwise.sources.tables.reader import Source, Sources
from playwise.sources.telemetry.detection import is_export
from playwise.workflows.training_data import (
    TrainingData,
    note_uncatalogued,
    read_training_data,
    rows_left_out,
    training_on,
)

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def training_data_on_cluster(
    address: str, log: Sources, catalog: Source | None, settings: Settings, options: ReadOptions, seed: int
) -> Iterator[TrainingData]:
    # An export's reader follows each player through all the files, so it cannot be split among workers.
    files = None if is_export(log, options) else files_of(log)
    with connected(address) as client:
        if files is None:
            inform("Workers read only plain logs in files, so this one is read here and sent to them.")
            yield _send(client, read_training_data(log, catalog, settings, options, seed))
        else:
            yield read_on_workers(client, files, catalog, settings, options, seed)


def read_on_workers(
    client: "Client",
    files: list[File],
    catalog: Source | None,
    settings: Settings,
    options: ReadOptions,
    seed: int,
) -> TrainingData:
    from playwise.cluster.reading import read_batches
    from playwise.cluster.sample import representative_rows
    from playwise.cluster.shuffle import shuffle_by_player

    quests = None if catalog is None else read_catalog(catalog, options)
    batches = read_batches(client, files, options)
    options.progress("Dealing the players out", 0, None)
    shuffled = shuffle_by_player(batches, len(wait_for_workers(client)), options)
    skipped = rows_left_out(shuffled.skipped, shuffled.events)
    rows = representative_rows(shuffled.attempts)
    note_uncatalogued(rows, quests)
    adoption = shuffled.attempts.sum(Adoption.of)
    sample = training_on(rows, quests, settings, seed, options.progress, adoption)
    attempts = shuffled.attempts.map(adoption.without_rare_times)
    logs = attempts.map(PlayLog.of, sample.catalog, sample.log.aspects, sample.log.has_outcomes)
    return TrainingData(replace(sample, logs=logs), batches.mapping, skipped)


def _send(client: "Client", data: TrainingData) -> TrainingData:
    from playwise.cluster.remote_blocks import Remote

    log = data.training.log
    players = np.arange(len(log.players))
    blocks = np.array_split(players, min(len(wait_for_workers(client)), len(players)))
    logs = Remote.of(client, [log.of_players(block) for block in blocks])
    return replace(data, training=replace(data.training, logs=logs))
