import sys
from typing import Annotated

import typer

from playwise.cli import options
from playwise.cli.output import print_line

DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="URL",
        help="A SQLite file or postgresql://... By default $PLAYWISE_DB, or playwise.db.",
    ),
]
PortOption = Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes any free port.")]


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    db: DbOption = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: PortOption = 8000,
    workers: Annotated[int, typer.Option(metavar="N", help="Processes; they share each model's memory.")] = 1,
    config: options.ConfigOption = None,
    settings: options.SetOption = None,
    seed: options.SeedOption = 0,
) -> None:
    """Run the service: events in, quests out, with experiments, refits, the coach and a dashboard.

    The first start makes an admin key and shows it once, unless PLAYWISE_ADMIN_KEY is set.

    \b
    Examples:
      playwise serve
      playwise serve --set service.cors_origins=https://play.example.com
      playwise serve --db postgresql://playwise@db/game --host 0.0.0.0 --workers 4
    """
    from playwise.api.serve import serve as run_service
    from playwise.service.log_format import json_logs

    overrides = options.parse_set(settings)
    with json_logs():
        run_service(
            db=db,
            host=host,
            port=port,
            workers=workers,
            config=config,
            settings=overrides,
            seed=seed,
            on_ready=announce,
        )


def announce(url: str, admin_key: str | None) -> None:
    print_line(f"Serving on {url} (Ctrl-C stops it). The dashboard is at {url}/dashboard")
    if admin_key is not None:
        print_line(f"Admin key, shown only this once: {admin_key}")
    sys.stdout.flush()
