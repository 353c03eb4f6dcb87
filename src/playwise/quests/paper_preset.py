"""The aspects, weights and best ranks of Sifa et al. (2018): the preset `paper`."""

import re
from collections.abc import Iterable

WEIGHTS = {
    "level": 0.25,
    "strength": 0.10,
    "agility": 0.10,
    "damage": 0.10,
    "accuracy": 0.25,
    "health_lost": 0.15,
    "completion_time": 0.05,
}
MATRIX_RANK = 500
TENSOR_RANKS = (700, 500)

_UNIT = r"(s|sec|secs|seconds|ms|pct|percent)?"
_SPELLINGS = {
    "level": "playerlevel",
    "strength": "(player)?strength",
    "agility": "(player)?agility",
    "damage": "(player)?damage",
    "accuracy": f"accuracy{_UNIT}",
    "health_lost": f"(health|hp)los[ts]{_UNIT}",
    "completion_time": f"(completiontime|duration|timetaken){_UNIT}",
}


def find_aspects(columns: Iterable[str]) -> dict[str, str]:
    """Which column holds each of the paper's aspects, for those that have one."""
    found: dict[str, str] = {}
    for column in columns:
        letters = re.sub(r"[^a-z]", "", column.lower())
        for aspect, spelling in _SPELLINGS.items():
            if re.fullmatch(spelling, letters):
                found.setdefault(aspect, column)
    return found
