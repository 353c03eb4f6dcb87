import re
from datetime import UTC, datetime
from os import PathLike
from typing import Any, cast, get_args

from playwise.core.errors import PlaywiseError, suggest
from playwise.store import keys
from playwise.store.database import Database
from playwise.store.schema import ID_LENGTH, ID_PATTERN


def manage_keys(
    *,
    db: str | PathLike[str] | None = None,
    add: str | None = None,
    name: str | None = None,
    revoke: str | None = None,
) -> list[dict[str, Any]]:
    """List the service's keys, or `add` one and return it with its `secret`, or `revoke` one by its id."""
    if add is not None and revoke is not None:
        raise PlaywiseError(
            "Both --add and --revoke were given.", "Add the new key first, then revoke the old."
        )
    if add is not None and add not in get_args(keys.Role):
        raise PlaywiseError(f'There is no role "{add}".', suggest(add, get_args(keys.Role)))
    if name is not None and add is None:
        raise PlaywiseError("--name is for a new key.", "Give --add admin or --add server with it.")
    if name and (len(name) > ID_LENGTH or not re.fullmatch(ID_PATTERN, name)):
        raise PlaywiseError(
            "The name is too long, or holds control characters.", f"Keep it to {ID_LENGTH} letters."
        )
    now = datetime.now(UTC)
    with Database.open(db, create=add is not None) as database:
        if add is not None:
            found = [database.write(keys.create, cast(keys.Role, add), name or add, now)]
        else:
            found = (
                database.read(keys.listed) if revoke is None else [database.write(keys.revoke, revoke, now)]
            )
    times = ("created_at", "revoked_at")
    return [key | {time: key[time] and f"{key[time]:%Y-%m-%dT%H:%M:%SZ}" for time in times} for key in found]
