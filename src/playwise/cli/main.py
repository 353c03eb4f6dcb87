"""The entry point: gathers the commands, and turns errors into messages and exit codes."""

import io
import logging
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import Annotated

import typer

from playwise.cli import commands
from playwise.cli.console import NoteHandler, note
from playwise.core.errors import PlaywiseError


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"playwise {metadata.version('playwise')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Quest recommendations, team coaching and bucket tests from a game's own telemetry.

    New here? Run: playwise demo
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Exits with 0 on success, 2 for what the user can mend, and 1 for a bug."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or a pipe gets UTF-8 whatever the locale; a terminal gets what it can show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    logger, handler = logging.getLogger("playwise"), NoteHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        build_app()(args=arguments, prog_name="playwise")
    except PlaywiseError as error:
        note(str(error))
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
