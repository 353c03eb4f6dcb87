"""`fit` on a Dask cluster. docs/cluster.md says what runs where."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from playwise.cluster.connection import connected, wait_for_workers
from playwise.cluster.file_batches import File, files_of
from playwise.config.settings import Settings
from playwise.core.blocks import Blocks
from playwise.quests.completion.forecast import has_setbacks
from playwise.quests.data.attempts import PlayLog
from playwise.quests.data.training import SplitTraining
from playwise.quests.models import blend, matrix, model_named, tensor
from playwise.quests.models.protocol import Fit, Training
from playwise.quests.recommender import Recommender, default_model
from playwise.sources.options import ReadOptions
from playwise.sources.tables.abandons import ABANDONED
from playwise.sources.tables.catalog import read_catalog
from playwise.sources.tables.reader import Source, Sources
from playwise.sources.telemetry.detection import is_export
from playwise.workflows.training_data import _NO_ATTEMPT, read_inputs, training_on

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)

_LEARNERS = {"tensor": tensor, "matrix": matrix, "blend": blend, "flow": blend}


@dataclass(frozen=True, slots=True)
class Placed:
    """A log on the workers."""

    logs: Blocks[PlayLog]
    sample: Training
    """Has the whole log's catalog, aspects and kinds of outcome."""
    mapping: dict[str, str]
    skipped: dict[str, int]


def fit_on_cluster(
    address: str,
    log: Sources,
    catalog: Source | None,
    model: str | None,
    settings: Settings,
    options: ReadOptions,
    seed: int,
) -> tuple[Recommender, dict[str, str], dict[str, int]]:
    """The fitted model, the columns taken for the fields, and the rows left out by reason."""
    # An export's reader follows each player through all the files.
    files = None if is_export(log, options) else files_of(log)
    with connected(address) as client:
        if files is None:
            placed = _sent(client, log, catalog, settings, options, seed)
        else:
            placed = read_on_workers(client, files, catalog, settings, options, seed)
        name, mapping, skipped = model or default_model(placed.sample.log), placed.mapping, placed.skipped
        if name == "flow" and not has_setbacks(placed.sample.log):
            model_named(name).learn(placed.sample, None)  # It refuses now, and not after all the counting.
        split = SplitTraining(placed.logs, placed.sample.catalog, settings, seed, options.progress)
        del placed
        learned = _LEARNERS[name].learn_split(split) if name in _LEARNERS else None
        options.progress("Assembling the model", 0, None)
        training = split.assembled()
    if learned is None:
        logger.info("The workers only read the log: %s has no heavy work to give them.", name)
        return Recommender.fitted(name, training), mapping, skipped
    return Recommender.of(name, Fit(training, {**learned, **training.forecast})), mapping, skipped


def read_on_workers(
    client: "Client",
    files: list[File],
    catalog: Source | None,
    settings: Settings,
    options: ReadOptions,
    seed: int,
) -> Placed:
    from playwise.cluster.reading import read_batches
    from playwise.cluster.sample import telling_rows
    from playwise.cluster.shuffle import shuffle_by_player

    quests = None if catalog is None else read_catalog(catalog, options)
    batches = read_batches(client, files, options)
    options.progress("Dealing the players out", 0, None)
    dealt = shuffle_by_player(batches, len(wait_for_workers(client)), options.abandon_after)
    unused = {fate: count for fate, count in dealt.events.items() if fate not in ("attempt", ABANDONED)}
    skipped = dealt.skipped | {_NO_ATTEMPT.get(fate, fate): count for fate, count in unused.items()}
    rows = telling_rows(dealt.attempts)
    if quests is not None and (lacking := set(rows["quest_id"].unique()) - set(quests["quest_id"])):
        logger.warning(
            'The catalog lacks %d of the log\'s quests, such as "%s". They can be offered, without rules.',
            len(lacking),
            min(lacking),
        )
    sample = training_on(rows, quests, settings, seed, options.progress)
    logs = dealt.attempts.map(PlayLog.of, sample.catalog, sample.log.aspects, sample.log.has_outcomes)
    return Placed(logs, sample, batches.mapping, skipped)


def _sent(
    client: "Client",
    log: Sources,
    catalog: Source | None,
    settings: Settings,
    options: ReadOptions,
    seed: int,
) -> Placed:
    from playwise.cluster.remote_blocks import Remote

    logger.info("Workers read only plain logs in files, so this one is read here and sent to them.")
    inputs = read_inputs(log, catalog, options)
    training = training_on(inputs.attempts, inputs.catalog, settings, seed, options.progress)
    players = np.arange(len(training.log.players))
    blocks = np.array_split(players, min(len(wait_for_workers(client)), len(players)))
    logs = Remote.of(client, [training.log.of_players(block) for block in blocks])
    return Placed(logs, training, inputs.mapping, inputs.skipped)
