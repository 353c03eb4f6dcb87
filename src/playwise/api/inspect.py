import logging
import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path

from playwise.config.settings import Config, Overrides
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress
from playwise.sources.diagnostics import Diagnostics, OpenQuestion, collecting_diagnostics
from playwise.sources.io.formats import each_of, listed
from playwise.sources.tables.reader import Source, Sources
from playwise.workflows.inspection.dispatch import examine
from playwise.workflows.inspection.file_formats import formats_of
from playwise.workflows.inspection.hearing import hearing
from playwise.workflows.inspection.inputs import Inputs
from playwise.workflows.inspection.result import Inspection, Problem


def inspect(
    files: Sources,
    *,
    catalog: Source | None = None,
    game: str | PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    progress: Progress | None = None,
) -> Inspection:
    """Say what `files` hold, what is wrong with them, what they can feed, and which command to run next.

    Whatever is wrong inside a file is reported, not raised. `catalog` is as for `fit`, and `game` as for
    `coach`. Bad rows are always counted and left out; `skip_bad_rows` only passes on to the next command.
    """
    given = each_of(files)
    inputs = Inputs(given, catalog, game, columns or {}, skip_bad_rows, config, settings or {}, progress)
    # A slip in a path or a setting is the caller's, and no finding about the data.
    named = [Path(each) for each in (*given, catalog) if isinstance(each, str | PathLike)]
    if missing := [path for path in named if not path.exists()]:
        listed(missing)
    _ = inputs.settings

    questions: dict[str, Problem] = {}
    while True:
        inspection = Inspection()
        with collecting_diagnostics() as diagnostics, hearing() as warnings:
            try:
                examine(inputs, inspection, diagnostics)
            except PlaywiseError as error:
                key, answer = _question_in(error)
                if key and key not in questions:
                    text = f"{error.cause} This account assumes {key}={answer}."
                    questions[key], inputs = (
                        Problem("question", text, error.remedy),
                        inputs.assuming(key, answer),
                    )
                    continue
                if (stop := Problem("error", error.cause, error.remedy)) not in inspection.problems:
                    inspection.problems.append(stop)
                inspection.next = None
        break

    inspection.format = (
        inspection.format
        if "type" in inspection.format
        else formats_of(given, diagnostics) | inspection.format
    )
    inspection.fields = inspection.fields or diagnostics.mapping
    inspection.problems += [
        *questions.values(),
        *_bad_rows(inspection, diagnostics),
        *_warnings(inspection, warnings),
    ]
    if questions:
        # Nothing is trained on a guess: the next step is to look again with the answer given.
        inspection.next = inputs.command("inspect")
    return inspection


def _question_in(error: PlaywiseError) -> tuple[str, str]:
    """The setting or field that would settle `error`, and one answer. Empty if it is no such error."""
    question = error if isinstance(error, OpenQuestion) else error.__context__
    if not isinstance(question, OpenQuestion):
        return "", ""
    # A catalog's or the assignments' reader puts its own prefix before the field.
    prefix = re.search(rf"--map (\w+\.){re.escape(question.key)}=", error.remedy)
    return (prefix[1] if prefix else "") + question.key, question.answer


def _bad_rows(inspection: Inspection, diagnostics: Diagnostics) -> Iterator[Problem]:
    counts = inspection.skipped or diagnostics.skipped
    for reason in dict.fromkeys([*counts, *diagnostics.examples]):
        if examples := diagnostics.examples.get(reason):
            lines = tuple(f"{place}: {cause}" for cause, (place, _) in examples.items())
            remedy = next(iter(examples.values()))[1]
            yield Problem(
                "bad rows", reason, f"{remedy}, or pass --skip-bad-rows.", counts.get(reason), lines
            )
        else:
            yield Problem("warning", reason, None, counts[reason])


def _warnings(inspection: Inspection, records: list[logging.LogRecord]) -> Iterator[Problem]:
    for text in dict.fromkeys(record.getMessage() for record in records):
        # Skipped rows are listed by their reasons, as are the cells of a metric that are no numbers.
        of_a_metric = inspection.kind == "player table" and text.endswith("is read as text.")
        if not text.startswith("Skipped ") and not of_a_metric:
            yield Problem("warning", text)
