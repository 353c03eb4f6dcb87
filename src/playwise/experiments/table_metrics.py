"""The metrics of a table with a row per player: the columns that the user names, or ratios of two."""

from collections.abc import Mapping, Sequence

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.experiments.caveats import Caveat, counted
from playwise.experiments.enrolment import Enrolment
from playwise.experiments.metrics import Metric, MetricValues, PlayerMetrics
from playwise.sources.bad_rows import shown


def measure_table(
    table: pl.DataFrame, metrics: Mapping[str, Sequence[str]], enrolment: Enrolment | None
) -> PlayerMetrics:
    """`metrics` gives each metric's column, or the two columns of a ratio."""
    columns = list(dict.fromkeys(column for parts in metrics.values() for column in parts))
    rows, caveats = table.select("player_id", *columns), []
    if enrolment:
        caveats += [*enrolment.caveats, *enrolment.without_arm(rows["player_id"])]
        rows = enrolment.players.join(rows, on="player_id", how="left", maintain_order="left")
    players = rows.unique(maintain_order=True)
    if len(repeated := players["player_id"].filter(players["player_id"].is_duplicated())):
        raise PlaywiseError(
            f"Player {shown(repeated[0])} has several rows with different values, "
            "and --metric needs a row per player.",
            "Sum each player's rows first. For a play log's retention, leave out --metric.",
        )
    if copies := rows.height - players.height:
        caveats.append(Caveat("repeated_rows", f"Left out {counted(copies, 'row')} repeating another."))
    return PlayerMetrics(
        arms=players["arm"] if enrolment else None,
        arm_names=enrolment.arm_names if enrolment else (),
        metrics=dict(_metric(name, *(players[part] for part in parts)) for name, parts in metrics.items()),
        primary=next(iter(metrics)),
        caveats=tuple(caveats),
        experiment_id=enrolment.experiment_id if enrolment else None,
    )


def _metric(
    name: str, values: pl.Series, denominators: pl.Series | None = None
) -> tuple[Metric, MetricValues]:
    if denominators is None:
        share = values.drop_nulls().is_in([0.0, 1.0]).all()
    else:
        values = values.set(denominators.is_null(), None)
        share = ((values >= 0) & (values <= denominators) & (values % 1 == 0)).all()
    caveat = None
    if blanks := values.null_count():
        left_out = f"{shown(name)} leaves out {counted(blanks, 'player')} without a value."
        caveat = Caveat("blank_metric", f"{left_out} If a blank means 0, write 0.")
    return Metric(name=name, label=name, share=share), MetricValues(values, denominators, caveat)
