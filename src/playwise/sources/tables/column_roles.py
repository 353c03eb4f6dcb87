"""What a play log's other columns are for: training, describing the quest, or neither."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from playwise.core.errors import PlaywiseError, suggest
from playwise.sources.options import InputSettings
from playwise.sources.tables.fields import find_column, is_label, key, words
from playwise.sources.tables.reader import EXTRA

# One of these anywhere in a header says that the column is about the device, money or a row's position.
_CONTEXT_WORDS = frozenset(
    "platform country region locale language device os browser build version patch server ip "  # noqa: SIM905
    "revenue price usd eur iap ltv order index idx seq sequence unnamed timestamp date".split()
)
_CONTEXT_KEYS = frozenset(
    "position row rownum rownumber line n no nr num number attempt attemptnum attemptno attemptnumber "  # noqa: SIM905
    "session sessionnum sessionnumber day week month year hour weekday spend age seed".split()
)
_QUEST_WORDS = frozenset(
    "difficulty tags tag genre category title quest mission puzzle problem challenge".split()  # noqa: SIM905
)
_EVIDENCE = 5
"""The repeated quests, or repeats, that it takes before a pattern in a column is more than chance."""


@dataclass(frozen=True, slots=True)
class Roles:
    aspects: tuple[str, ...] = ()
    """Numbers that describe how an attempt went."""
    features: tuple[str, ...] = ()
    """Columns that describe the quest."""
    context: tuple[str, ...] = ()
    """Columns that are kept and never trained on."""


def assign_roles(frame: pl.DataFrame, settings: InputSettings) -> Roles:
    """Give each `extra:` column of a play log one role, as settings say or else by its name and values."""
    headers = [column.removeprefix(EXTRA) for column in frame.columns if column.startswith(EXTRA)]
    chosen = _chosen(frame, headers, settings)
    attempts = frame.filter(pl.col("type") == "attempt") if (frame["type"] != "attempt").any() else frame
    roles = defaultdict(list)
    for header in headers:
        role = chosen.get(header) or _inferred_role(attempts, header)
        unlisted = role == "aspects" and settings.aspects is not None and header not in chosen
        roles["context" if unlisted else role].append(header)
    return Roles(**{role: tuple(own) for role, own in roles.items()})


def _chosen(frame: pl.DataFrame, headers: list[str], settings: InputSettings) -> dict[str, str]:
    chosen: dict[str, str] = {}
    lists = {"aspects": settings.aspects or (), "features": settings.features, "context": settings.context}
    for role, names in lists.items():
        for name in names:
            header = find_column(name, headers)
            if header is None and role == "aspects" and key(name) in ("level", "playerlevel"):
                continue  # The player's level is a field, and is an aspect wherever a log has it.
            if header is None and key(name) in ("revenue", "revenueusd", "currency", "currencycode"):
                continue  # These are fields, which are kept and never trained on.
            if header is None:
                raise PlaywiseError(
                    f'input.{role}: "{name}" is not among the play log\'s other columns.',
                    suggest(name, headers) if headers else "The log has only fields; remove the setting.",
                )
            if chosen.setdefault(header, role) != role:
                raise PlaywiseError(
                    f'"{name}" is in both input.{chosen[header]} and input.{role}.', "Keep it in one of them."
                )
            if role == "aspects" and frame.schema[EXTRA + header] == pl.String:
                raise PlaywiseError(
                    f'input.aspects: column "{header}" holds text, and an aspect is a number.',
                    "Mend the cells that are not numbers, or take it out of input.aspects.",
                )
    return chosen


def _inferred_role(attempts: pl.DataFrame, header: str) -> str:
    value = pl.col("value")
    known = attempts.select("player_id", "quest_id", "outcome", value=EXTRA + header).drop_nulls("value")
    named_for_quest = not _QUEST_WORDS.isdisjoint(words(header))
    if not named_for_quest and (key(header) in _CONTEXT_KEYS or _CONTEXT_WORDS.intersection(words(header))):
        return "context"
    if known.select((value == value.first()).all()).item():
        return "features" if named_for_quest and known.height else "context"
    if _constant_per_quest(known, named_for_quest):
        return "features"
    if known["value"].dtype != pl.Float64 or is_label(header):
        return "context"
    return "context" if _repeats_outcome(known) or _counts_position(known) else "aspects"


def _constant_per_quest(known: pl.DataFrame, named_for_quest: bool) -> bool:
    """Quests with one row are constant in everything, so the values must be seen to repeat."""

    def repeats(rows: pl.DataFrame) -> int | None:
        quests = rows.group_by("quest_id").agg(values=pl.col("value").n_unique(), rows=pl.len())
        return None if (quests["values"] > 1).any() else rows.height - quests.height

    # Most columns vary within the first rows, which spares a pass over all of them.
    if repeats(known.head(10_000)) is None or (count := repeats(known)) is None:
        return False
    if named_for_quest:
        return True
    # A rare event, such as a death, is 0 in nearly all rows and so looks constant too.
    unusual = repeats(known.filter(pl.col("value") != pl.col("value").mode().min())) or 0
    return count >= 2 and unusual >= 1 and (count >= _EVIDENCE or count * 2 >= known.height)


def _repeats_outcome(known: pl.DataFrame) -> bool:
    """Whether the column has one value for completed attempts and another for the rest."""
    judged = known.drop_nulls("outcome")
    if judged.height < _EVIDENCE or judged.head(10_000)["value"].n_unique() > len(judged["outcome"].unique()):
        return False
    pairs = judged.group_by("outcome", "value").len()
    agreeing = pairs.group_by("outcome").agg(pl.all().sort_by("len", "value").last())
    return agreeing["value"].n_unique() > 1 and agreeing["len"].sum() >= 0.99 * judged.height


def _counts_position(known: pl.DataFrame) -> bool:
    """Whether the column numbers the rows, or each player's rows, one by one."""
    rows = known.head(100_000)
    value = pl.col("value")
    by_player = rows.sort("player_id", "value").select(value.diff().over("player_id"))
    for steps in (rows["value"].sort().diff().drop_nulls(), by_player.to_series().drop_nulls()):
        if len(steps) >= 4 * _EVIDENCE and (steps == 1).all():
            return True
    return False
