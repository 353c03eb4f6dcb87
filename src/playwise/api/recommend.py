import json
import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from os import PathLike

import polars as pl

from playwise.api.model import Model, unwrap, with_settings
from playwise.config.settings import Config, Overrides
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.quests.queries import Request
from playwise.sources.tables.reader import Sources
from playwise.workflows.histories import Histories, note_players

logger = logging.getLogger(__name__)

_AT_ONCE = 16
_SCHEMA = pl.Schema(
    {"player_id": pl.String, "rank": pl.Int64, "quest_id": pl.String, "score": pl.Float64}
    | {"p_complete": pl.Float64}
    | dict.fromkeys(("source", "reason", "reason_code", "reason_args"), pl.String)
)


def recommend(
    model: Model | str | PathLike[str],
    players: str | Iterable[str] | None = None,
    *,
    k: int = 10,
    history: Sources | None = None,
    exclude: Iterable[str] = (),
    at: datetime | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """The `k` best quests for each of `players`, or for everyone, from a model or its folder.

    `history` is a play log with attempts since the fit; its players need not have been in the fit.
    `at` is the moment for the catalog's dates: by default now, and UTC unless it has a zone.
    The column `reason_args` holds JSON text.
    """
    if k < 1:
        raise PlaywiseError(f"k is {k}, which leaves nothing to recommend.", "Ask for 1 or more quests.")
    fitted = unwrap(model)
    recommender, chosen = with_settings(fitted, config, settings)
    histories = Histories.read(fitted, recommender, history, chosen.reading(columns, skip_bad_rows, progress))
    player_ids = histories.players if players is None else _ids(players)
    excluded = _ids(exclude)
    now = time.time() if at is None else at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    histories.note_strangers(player_ids)
    if strange := [quest for quest in excluded if not len(recommender.catalog.known([quest]))]:
        logger.warning("The model does not know these excluded quests: %s.", ", ".join(strange[:5]))
    short = []

    def request(player_id: str) -> Request:
        return Request(
            player_id=player_id,
            history=histories[player_id],
            count=k,
            now=now,
            known_until=None if at else histories.end,
            exclude=excluded,
            seed=seed,
        )

    def rows() -> Iterator[dict[str, object]]:
        for done in range(0, len(player_ids), _AT_ONCE):
            (progress or silent)("Recommending", done, len(player_ids))
            some = player_ids[done : done + _AT_ONCE]
            for player_id, picks in zip(
                some, recommender.recommend_all(list(map(request, some))), strict=True
            ):
                if len(picks) < k:
                    short.append(player_id)
                for pick in picks:
                    yield pick.row(player_id) | {"reason_args": json.dumps(pick.reason.args)}

    parts, source = [pl.DataFrame(schema=_SCHEMA)], rows()
    while batch := list(islice(source, 50_000)):  # A million rows as dicts would take a gigabyte.
        parts.append(pl.DataFrame(batch, schema=_SCHEMA))
    note_players(short, f"Fewer than {k} quests are left to offer, the rest being completed or ruled out")
    return pl.concat(parts)


def _ids(ids: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(str, [ids] if isinstance(ids, str | int) else ids)))
