"""Tables of a player and a quest, to predict for."""

from dataclasses import replace

import polars as pl

from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import PLAYER_ID, QUEST_ID
from playwise.sources.tables.reader import Sources, read_table


def read_pairs(sources: Sources, options: ReadOptions) -> pl.DataFrame:
    fields = [PLAYER_ID, replace(QUEST_ID, required=True)]
    return read_table(sources, fields, options, what="table of pairs", others=False).frame
