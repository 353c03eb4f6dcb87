"""Tables of stored offers and of policies: their counts, and what takes them."""

from playwise.sources.tables.offers import read_offers, read_policy
from playwise.workflows.inspection.inputs import Inputs
from playwise.workflows.inspection.result import Inspection, Use, count_rows


def examine_offers(inputs: Inputs, inspection: Inspection) -> None:
    rows = read_offers(inputs.sources, inputs.options).rows
    count_rows(inspection, rows, offers="offer", players="player_id", quests="quest_id")
    inspection.uses += [
        Use("judge", True, "With --log LOG or --reward COLUMN, and a --model or a --policy."),
        Use("fit --model retain", True, "Beside a play log, as --offers FILE."),
    ]


def examine_policy(inputs: Inputs, inspection: Inspection) -> None:
    count_rows(inspection, read_policy(inputs.sources[0], inputs.options), quests="quest_id", ranks="rank")
    inspection.uses.append(Use("judge", True, "Beside a table of offers, as --policy FILE."))
