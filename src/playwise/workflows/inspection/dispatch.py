"""One pass over the sources: which kind they are, and then all that this kind has to tell."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import Diagnostics, OpenQuestion
from playwise.sources.io.formats import listed
from playwise.sources.matches.destiny import are_reports
from playwise.sources.tables.reader import Source
from playwise.sources.telemetry.detection import is_export
from playwise.workflows.inspection.artifacts import examine_artifact
from playwise.workflows.inspection.inputs import Inputs
from playwise.workflows.inspection.kinds import NEEDS, glance
from playwise.workflows.inspection.matches import examine_matches, examine_side_table
from playwise.workflows.inspection.play_logs import examine_activity, examine_catalog, examine_log
from playwise.workflows.inspection.player_tables import examine_players
from playwise.workflows.inspection.result import Inspection, Kind, Problem

_EXAMINERS: dict[Kind, Callable[[Inputs, Inspection, Diagnostics], None]] = {
    "play log": examine_log,
    "telemetry export": examine_log,
    "match table": examine_matches,
    "Bungie reports": examine_matches,
    "activity log": examine_activity,
    "player table": examine_players,
    "catalog": examine_catalog,
    "side table": examine_side_table,
}
"""In order of which deserves the next look, in a folder that has several kinds."""
_GLANCES = 50


def examine(inputs: Inputs, inspection: Inspection, diagnostics: Diagnostics) -> None:
    """Fills `inspection` as it goes, so that an error leaves what was learned before it."""
    first = inputs.sources[0]
    if (
        len(inputs.sources) == 1
        and isinstance(first, str | PathLike)
        and examine_artifact(Path(first), inspection)
    ):
        return
    if are_reports(inputs.sources):
        inspection.kind = "Bungie reports"
    elif inputs.game is None and is_export(inputs.sources, inputs.options):
        inspection.kind = "telemetry export"
    else:
        if len(files := listed(inputs.sources)) > 1:
            inspection.counts["files"] = len(files)
        kinds = _by_kind(inputs, files, inspection)
        if inputs.game is not None:
            inspection.kind = "match table"
        elif len(kinds) > 1:
            _examine_mixture(inputs, kinds, inspection)
            return
    if examiner := _EXAMINERS.get(inspection.kind):
        examiner(inputs, inspection, diagnostics)
    else:
        raise PlaywiseError(
            f"These columns are of no table that Playwise knows. {NEEDS}",
            "Name them, as with --map player_id=COLUMN. "
            "If the file has no header, give one: --set input.header=A,B,C.",
        )


def _by_kind(inputs: Inputs, files: list[Source], inspection: Inspection) -> dict[Kind, list[Source]]:
    """The files that were looked at. The account takes its kind and columns from the main kind."""
    kinds, seen = defaultdict[Kind, list[Source]](list), dict[Kind, dict[str, str | None]]()
    for file in files if len(files) <= _GLANCES else [*files[: _GLANCES // 2], *files[-_GLANCES // 2 :]]:
        try:
            look = glance(file, inputs.options)
        except PlaywiseError as error:
            if len(files) == 1 or isinstance(error, OpenQuestion):
                raise
            inspection.problems.append(Problem("error", error.cause, error.remedy))
            continue
        # A day with few rows has each player once, and is the same table as the other days all the same.
        kind = next((kind for kind, other in seen.items() if other.keys() == look.examples.keys()), look.kind)
        kinds[kind].append(file)
        seen.setdefault(kind, look.examples)
    if seen:
        inspection.kind = next((kind for kind in _EXAMINERS if kind in seen), next(iter(seen)))
        inspection.columns = seen[inspection.kind]
    return dict(kinds)


def _examine_mixture(inputs: Inputs, kinds: dict[Kind, list[Source]], inspection: Inspection) -> None:
    main, catalogs = kinds[inspection.kind], kinds.get("catalog", [])
    catalog = catalogs[0] if len(catalogs) == 1 and inspection.kind == "play log" else inputs.catalog
    inspection.kind, inspection.columns = "mixed folder", {}
    inspection.problems.append(
        Problem(
            "error",
            "These files are tables of different kinds, and a command reads all its files as one table.",
            "Give the files of one kind.",
            examples=tuple(
                f"{kind}: {own[0]}" + (f" and {len(own) - 1:,} more" if len(own) > 1 else "")
                for kind, own in kinds.items()
                if isinstance(own[0], Path)
            ),
        )
    )
    if isinstance(main[0], Path):
        folder = main[0].parent
        main = [file for file in main if isinstance(file, Path) and file.parent == folder]
        if len(main) > 1 and set(listed(folder)).isdisjoint(
            file for own in kinds.values() for file in own if isinstance(file, Path) and file not in main
        ):
            main = [folder]
    inspection.next = replace(inputs, sources=main, catalog=catalog).command("inspect")
