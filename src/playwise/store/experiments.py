"""Experiments, and who is in which arm."""

import json
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.experiments.assignment import Assignment, Experiment, assignments_frame
from playwise.store import state
from playwise.store.database import Conflict
from playwise.store.frames import read_frame, write_frame
from playwise.store.players import key_of, keys_for
from playwise.store.schema import assignments, experiments, players, to_micros, to_time

ASSIGNMENT_COLUMNS = (
    assignments.c.experiment_id,
    assignments.c.arm,
    assignments.c.assigned_at,
    assignments.c.exposed_at,
)
IS_RUNNING = assignments.c.experiment_id.in_(
    sa.select(experiments.c.experiment_id).where(experiments.c.running)
)


def read(connection: Connection) -> tuple[Experiment, ...]:
    texts = connection.scalars(sa.select(experiments.c.definition).order_by(experiments.c.seq))
    return tuple(Experiment.of(json.loads(text)) for text in texts)


def put(connection: Connection, experiment: Experiment) -> None:
    """Add or replace it. Of two replicas that start one id, or stop and change one, the first wins."""
    state.bump(connection, "experiments")
    values = {"definition": experiment.model_dump_json(), "running": experiment.running}
    known = next((each for each in read(connection) if each.id == experiment.id), None)
    if known is None:
        connection.execute(experiments.insert().values(experiment_id=experiment.id, enrolled=0, **values))
    elif known.started_at != experiment.started_at:
        raise Conflict(f'There is already an experiment "{experiment.id}".', "Choose another id.")
    elif known.stopped_at is None:
        connection.execute(experiments.update().where(experiments.c.experiment_id == known.id).values(values))


def assignment_of(player_id: str, row: sa.Row[*tuple[Any, ...]]) -> Assignment:
    return Assignment(
        row.experiment_id, player_id, row.arm, to_time(row.assigned_at), to_time(row.exposed_at)
    )


def of_player(connection: Connection, player_id: str, *where: sa.ColumnElement[bool]) -> list[Assignment]:
    query = (
        sa.select(*ASSIGNMENT_COLUMNS)
        .where(assignments.c.player == key_of(player_id), *where)
        .order_by(assignments.c.seq)
    )
    return [assignment_of(player_id, row) for row in connection.execute(query)]


def enrol(
    connection: Connection, experiment_id: str, player_id: str, now: datetime, arm: Callable[[int], str]
) -> Assignment | None:
    """The player's row is locked so that they join once, and the experiment's so that turns are exact."""
    if (key := keys_for(connection, [player_id]).get(player_id)) is None:
        return None
    connection.execute(sa.select(players.c.seq).where(players.c.seq == key).with_for_update(key_share=True))
    if known := of_player(connection, player_id, IS_RUNNING):
        return known[0]
    count = connection.scalar(
        experiments.update()
        .where(experiments.c.experiment_id == experiment_id, experiments.c.running)
        .values(enrolled=experiments.c.enrolled + 1)
        .returning(experiments.c.enrolled)
    )
    if count is None:
        return None
    place = Assignment(experiment_id, player_id, arm(count - 1), now)
    row = {"player": key, "experiment_id": experiment_id, "arm": place.arm, "assigned_at": to_micros(now)}
    connection.execute(assignments.insert().inline(), row)
    return place


def expose(connection: Connection, experiment_id: str, player_id: str, now: datetime) -> None:
    own = (assignments.c.player == key_of(player_id), assignments.c.experiment_id == experiment_id)
    first = assignments.update().where(*own, assignments.c.exposed_at.is_(None))
    connection.execute(first.values(exposed_at=to_micros(now)))


def assigned(connection: Connection, experiment_id: str) -> pl.DataFrame:
    frame = read_frame(connection, assignments, assignments.c.experiment_id == experiment_id)
    return frame.select(assignments_frame([]).columns)


def arm_sizes(connection: Connection) -> dict[tuple[str, str], int]:
    arm = (assignments.c.experiment_id, assignments.c.arm)
    rows = connection.execute(sa.select(*arm, sa.func.count()).group_by(*arm))
    return {(experiment_id, name): count for experiment_id, name, count in rows}


def enrolled_counts(connection: Connection) -> dict[str, int]:
    """How many players each experiment has ever enrolled, the erased included."""
    return dict(connection.execute(sa.select(experiments.c.experiment_id, experiments.c.enrolled)).all())


def restore(
    connection: Connection, given: list[Experiment], frame: pl.DataFrame, enrolled: dict[str, int]
) -> Counter[str]:
    """Add experiments from elsewhere with their assignments. Round robin goes on from `enrolled`."""
    for experiment in given:
        put(connection, experiment)
    counts = write_frame(connection, assignments, frame)
    for experiment_id, count in enrolled.items():
        behind = experiments.update().where(
            experiments.c.experiment_id == experiment_id, experiments.c.enrolled < count
        )
        connection.execute(behind.values(enrolled=count))
    twice = (
        sa.select(assignments.c.player)
        .where(IS_RUNNING)
        .group_by(assignments.c.player)
        .having(sa.func.count() > 1)
    )
    if connection.scalar(twice.limit(1)) is not None:
        raise Conflict(
            "The import would put a player in two running experiments.",
            "Stop this database's experiments first.",
        )
    return counts
