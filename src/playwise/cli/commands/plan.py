from typing import Annotated

import typer

import playwise
from playwise.cli import options
from playwise.cli.options import Format
from playwise.cli.output import print_line, print_result
from playwise.core.errors import PlaywiseError

_LOG_METRICS = 11
"""How many a report on a log has by default. Counting them here would load Polars, so a test does."""

_TESTS = {"fixed_horizon": "one look at the end (--fixed-horizon)", "daily_looks": "a look every day"}


def plan(
    baseline: Annotated[str, typer.Option(metavar="RATE", help="The control's rate: 0.08 or 8%.")],
    lift: Annotated[
        str, typer.Option(metavar="FRACTION", help="The smallest lift worth finding: 0.1 takes 8% to 8.8%.")
    ],
    inflow: Annotated[
        float | None, typer.Option(metavar="PLAYERS", help="How many join the test a day.")
    ] = None,
    arms: Annotated[int, typer.Option(metavar="N", help="Arms, the control included.")] = 2,
    metrics: Annotated[int, typer.Option(metavar="N", help="Metrics that the report will compare.")] = 1,
    power: Annotated[str, typer.Option(metavar="CHANCE", help="The chance to find such a lift.")] = "0.8",
    config: options.ConfigOption = None,
    settings: options.SetOption = None,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Say how many players a bucket test needs.

    \b
    Examples:
      playwise plan --baseline 0.08 --lift 0.1
      playwise plan --baseline 8% --lift 10% --inflow 2000 --arms 3 --metrics 11
    """
    result = playwise.plan(
        baseline=_fraction("--baseline", baseline),
        lift=_fraction("--lift", lift),
        inflow=inflow,
        arms=arms,
        metrics=metrics,
        power=_fraction("--power", power),
        config=config,
        settings=options.parse_set(settings),
    ).to_dict()
    table = [
        {"test": name, "players per arm": result[test]["players_per_arm"], "in all": result[test]["players"]}
        | ({} if inflow is None else {"days": result[test]["days"]})
        for test, name in _TESTS.items()
    ]
    print_result(
        format, document=result, rows=[{"test": test} | result[test] for test in _TESTS], table=table
    )
    if format is not Format.TABLE:
        return
    change = f"from {100 * result['baseline']:.4g}% to {100 * result['target']:.4g}%"
    print_line(
        f"\nThat finds a change {change} with {result['power']:.0%} power, at alpha {result['alpha']:g}."
    )
    if inflow is None:
        print_line("Give --inflow for the days.")
    else:
        print_line("Add the days until the last player's metric is known.")
    if metrics == 1:
        advice = f"A report on a play log compares {_LOG_METRICS}: plan that with --metrics {_LOG_METRICS}."
        print_line(f"It is for one metric. {advice}")


def _fraction(flag: str, text: str) -> float:
    number = text.strip()
    try:
        return float(f"{number[:-1].strip()}e-2" if number.endswith("%") else number)
    except ValueError:
        raise PlaywiseError(f'{flag} "{text}" is not a number.', "Write it like 0.08 or 8%.") from None
