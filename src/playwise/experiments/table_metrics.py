"""From a table with a row per player to their measures."""

from collections.abc import Mapping, Sequence

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.experiments.enrolment import Enrolment, without_arm
from playwise.experiments.result import Caveat, Metric, MetricValues, PlayerMetrics, counted
from playwise.sources.bad_rows import shown


def measure_table(
    table: pl.DataFrame, metrics: Mapping[str, Sequence[str]], enrolment: Enrolment | None
) -> PlayerMetrics:
    """`metrics` gives each metric's column, or the two columns of a ratio."""
    columns = list(dict.fromkeys(column for parts in metrics.values() for column in parts))
    rows, caveats = table.select("player_id", *columns), []
    if enrolment:
        outside = ~rows["player_id"].is_in(enrolment.named.implode())
        caveats += [*enrolment.caveats, *without_arm(rows["player_id"].filter(outside).n_unique())]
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
    measures = tuple(
        _measure(name, *(players[column] for column in parts)) for name, parts in metrics.items()
    )
    for measure in measures:
        name = shown(measure.metric.name)
        if blanks := measure.values.null_count():
            message = (
                f"{name} leaves out {counted(blanks, 'player')} without a value. If a blank means 0, write 0."
            )
            caveats.append(Caveat("blank_metric", message))
    return PlayerMetrics(
        arms=players["arm"] if enrolment else None,
        arm_names=enrolment.arm_names if enrolment else (),
        measures=measures,
        primary=measures[0].metric.name,
        caveats=tuple(caveats),
        experiment_id=enrolment.experiment_id if enrolment else None,
    )


def _measure(name: str, values: pl.Series, denominators: pl.Series | None = None) -> MetricValues:
    if denominators is None:
        share = values.drop_nulls().is_in([0.0, 1.0]).all()
    else:
        values = values.set(denominators.is_null(), None)
        share = ((values >= 0) & (values <= denominators) & (values % 1 == 0)).all()
    return MetricValues(Metric(name=name, label=name, share=share), values, denominators)
