"""What PostgreSQL needs beyond SQLAlchemy: deadlines, checks of its options and encoding, and poolers."""

from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.core.errors import PlaywiseError, nearest
from playwise.core.notes import warn
from playwise.store.watchdog import Watchdog

_UTF8_REMEDY = "Make one with: CREATE DATABASE NAME ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0"
_OPTIONS_REMEDY = "Playwise takes libpq's connection parameters, such as sslmode."


def set_up(engine: sa.Engine, limit: Callable[[], float]) -> Watchdog:
    _check_options(engine.url)
    if psycopg.__version__.startswith(("3.0.", "3.1.", "3.2.")):
        warn(f"psycopg {psycopg.__version__} cannot give up on a database that is silent. Upgrade it to 3.3.")
    try:
        watchdog = Watchdog(engine.dialect.create_connect_args(engine.url)[1], limit)
    except psycopg.ProgrammingError as error:
        raise PlaywiseError(f"The database's URL has a bad option: {error}.", _OPTIONS_REMEDY) from None
    sa.event.listen(engine, "do_connect", lambda *_: watchdog.connect())
    sa.event.listen(engine, "connect", _prepare_only_without_a_pooler, insert=True)
    return watchdog


def check_encoding(connection: Connection, name: str, *, is_new: bool) -> None:
    """One that already holds a game is still opened, so that it can serve and be exported."""
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
    if encoding == "UTF8":
        return
    cause = f"{name} has the encoding {encoding}, and Playwise needs UTF-8 to hold any player's id."
    if is_new:
        raise PlaywiseError(cause, _UTF8_REMEDY)
    warn(f"{cause} Export it, and import that into a UTF-8 database.")


def _check_options(url: sa.URL) -> None:
    known = [option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()]
    for option in url.query:
        if option not in known:
            hint = "".join(f'Did you mean "{close}"? ' for close in nearest(option, known))
            raise PlaywiseError(
                f'The database\'s URL has an unknown option, "{option}".',
                f"{hint}Mend it or leave it out. {_OPTIONS_REMEDY}",
            )


def _prepare_only_without_a_pooler(connection: psycopg.Connection[Any], _: object) -> None:
    """Prepared statements belong to a session. A pooler gives itself away by making up a process id."""
    [(process,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
    connection.commit()
    if process != connection.info.backend_pid:
        connection.prepare_threshold = None
