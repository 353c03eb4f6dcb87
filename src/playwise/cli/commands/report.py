from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import typer

import playwise
from playwise.cli import options
from playwise.cli.console import note, showing_progress
from playwise.cli.destinations import check_page
from playwise.cli.options import Format
from playwise.cli.output import SIMULATED, print_line, print_result

if TYPE_CHECKING:
    from playwise.experiments.metrics import Metric
    from playwise.experiments.result import ArmResult, Report


@options.with_input_options
def report(
    log: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="A play log, or with --metric a row per player.")
    ],
    arm: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names the arm.")] = None,
    assignments: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row per player: arm, and when first exposed.")
    ] = None,
    experiment: Annotated[str | None, typer.Option(metavar="ID", help="Where the data has several.")] = None,
    control: Annotated[str | None, typer.Option(metavar="ARM", help="The arm to compare with.")] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            metavar="COLUMN",
            help="A result per player, or a ratio A/B. Repeatable; the first decides.",
        ),
    ] = None,
    fixed_horizon: Annotated[
        bool, typer.Option("--fixed-horizon", help="Narrower intervals, valid for one planned look only.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts.")] = None,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
    **input_options: Unpack[options.InputOptions],
) -> None:
    """Report retention, and whether a bucket test has a winner.

    \b
    Examples:
      playwise report plays.csv --out retention.html
      playwise report plays.csv --arm bucket --control old --set report.days=1,7,30
      playwise report players.csv --arm version --metric day_7 --metric day_1 --fixed-horizon
    """
    check_page(out)
    with showing_progress() as progress:
        result = playwise.report(
            log,
            arm=arm,
            assignments=assignments,
            experiment=experiment,
            control=control,
            metrics=metrics,
            fixed_horizon=fixed_horizon,
            out=out,
            progress=progress,
            **input_options,
        )
    print_report(result, format, result.to_dict())
    if out is not None:
        note(f"Open {out}")


def print_report(result: "Report", format: Format, document: dict[str, Any]) -> None:
    mark = {"simulated": True} if result.simulated else {}
    rows = [
        {"arm": arm["name"], "players": arm["players"], "metric": metric} | figures | mark
        for arm in document["arms"]
        for metric, figures in arm["metrics"].items()
    ]
    table = [_table_row(result, arm, metric) for metric in result.metrics for arm in result.arms]
    if format is Format.TABLE and result.simulated:
        print_line(SIMULATED)
    print_result(format, document=document, rows=rows, table=table)
    if format is not Format.TABLE:
        return
    looks = "one planned look" if result.fixed_horizon else "a look every day"
    facts = [f"{sum(arm.players for arm in result.arms):,} players."]
    if result.cutoff:
        facts.append(f"Cut-off: {result.cutoff:%Y-%m-%d %H:%M} UTC.")
    if result.split_p is not None:
        facts.append(f"Split check: p = {result.split_p:.2g}.")
    facts.append(f"In brackets, {100 * (1 - result.settings.alpha):g}% intervals for {looks}.")
    print_line(f"\n{' '.join(facts)}")
    print_line(result.verdict.text if result.verdict else "To compare groups, name their column with --arm.")


def _table_row(result: "Report", arm: "ArmResult", metric: "Metric") -> dict[str, Any]:
    from playwise.experiments.verdict import shown_lift

    figures = arm.metrics[metric.name]
    bounds = "" if figures.low is None else f" ({metric.shown(figures.low)} to {metric.shown(figures.high)})"
    own = {"players": figures.n, "value": metric.shown(figures.value) + bounds}
    if result.verdict is None:
        return {"metric": metric.name} | own
    p_values = {"p": figures.p, "adjusted p": figures.p_adjusted}
    shown = {name: None if p is None else f"{p:.2g}" for name, p in p_values.items()}
    return {"metric": metric.name, "arm": arm.name, **own, "lift": shown_lift(figures), **shown}
