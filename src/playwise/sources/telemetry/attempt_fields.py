"""The fields of an attempt, from the parameters of the events that start and end it."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from playwise.sources.bad_rows import BadRows, shown
from playwise.sources.diagnostics import BadRow
from playwise.sources.parse.cells import dtype_of, is_blank
from playwise.sources.parse.columns import with_word
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.event_names import OF_STEPS, Vocabulary, listing
from playwise.sources.telemetry.parameters import converted
from playwise.sources.telemetry.quest_names import OTHER_NAME

_ROLE = pl.col("role")


def read_steps(
    steps: pl.DataFrame,
    found: Mapping[str, pl.Series],
    parameters: Sequence[dict[str, Any]],
    vocabulary: Vocabulary,
    bad_rows: BadRows,
) -> pl.DataFrame:
    """`found` has the steps' parameters as columns by key, and `parameters` those of the whole batch."""
    fields, blank = vocabulary.log_fields, pl.repeat(None, steps.height, dtype=pl.String, eager=True)
    has_outcome = steps["role"].is_in(["end", "complete"])
    # Many games send `level_complete` with success false. Its `result` is more likely a score.
    if (steps["role"] == "end").any():
        vocabulary.column("outcome", found, steps["role"] == "end")
    elif "success" in found:
        vocabulary.column("outcome", {"success": found["success"]}, has_outcome)
    texts = {}
    for name in OF_STEPS:
        if name in vocabulary.fields:
            text: pl.Series | None = steps[name]
        elif name == "outcome":
            text = found.get(key(vocabulary.taken.get(name, "")))
        else:
            text = vocabulary.column(name, found, steps["role"].is_not_null())
        texts[name] = blank if text is None else text
    steps = steps.with_columns(converted(text, fields[name]).alias(name) for name, text in texts.items())

    steps = steps.with_columns(
        converted(found[name], fields["quest_id"]).alias(OTHER_NAME + name)
        for name in vocabulary.stand_ins("quest_id")
        if name in found
    )
    for name in vocabulary.stand_ins("outcome"):
        if name in found:
            says_nothing = (_ROLE == "end") & is_blank(texts["outcome"])
            other = pl.when(says_nothing).then(converted(found[name], fields["outcome"]))
            steps = steps.with_columns(pl.col("outcome").fill_null(other))

    def no_quest(index: int) -> tuple[str, str]:
        event, role = steps.filter(index=index).select("event", "role").row(0)
        source = shown(vocabulary.taken["quest_id"]) if vocabulary.taken.get("quest_id") else "quest"
        return (
            f"the event {shown(event)} names no {source}; its parameters are {listing(parameters[index])}",
            "Name the quest's with --set telemetry.quest_parameter=NAME, "
            f"or set telemetry.{role}_events without this event",
        )

    def unreadable(name: str, where: pl.Expr, problem: str, remedy: str) -> None:
        def explain(index: int) -> tuple[str, str]:
            cell = shown(texts[name].filter(steps["index"] == index)[0])
            return f"{name} {cell} (parameter {shown(texts[name].name)}) {problem}", with_word(remedy, cell)

        if texts[name].count():
            reason = f"{'unknown' if name == 'outcome' else 'unreadable'} {name}"
            bad_rows.mark(_indices(steps, where & ~pl.lit(is_blank(texts[name]))), reason, explain)

    nameless = _indices(steps, pl.all_horizontal(pl.col("quest_id", f"^{OTHER_NAME}.*$").is_null()))
    if "quest_id" in vocabulary.fields:
        bad_rows.mark(nameless, "missing quest_id", no_quest)
    elif len(nameless) and vocabulary.first_nameless is None:
        vocabulary.first_nameless = BadRow(bad_rows.place(nameless[0]), *no_quest(nameless[0]))
    unknown = (_ROLE == "end") & pl.col("outcome").is_null()
    unreadable("outcome", unknown, "is none of complete, fail, abandon", fields["outcome"].remedy)
    no_number = ~pl.col("player_level").is_finite().fill_null(False)
    unreadable("player_level", no_number, "is not a number", "Leave it out with --map player_level=")

    by_name = pl.when(_ROLE.is_in(["complete", "fail", "abandon"])).then(_ROLE.cast(pl.String))
    says_success = "outcome" in vocabulary.named or key(vocabulary.taken.get("outcome", "")) == "success"
    said = pl.when((_ROLE == "end") | ((_ROLE == "complete") & says_success)).then("outcome")
    return steps.with_columns(outcome=said.fill_null(by_name.cast(dtype_of(fields["outcome"]))))


def _indices(events: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    """The batch's indices of the events that meet a condition."""
    return events.select(pl.col("index").filter(condition)).to_series()
