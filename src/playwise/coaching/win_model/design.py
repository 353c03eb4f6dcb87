"""The win model's design matrix: a row per contest, with the first side's features less the second's."""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from playwise.coaching.win_model import terms
from playwise.coaching.win_model.posterior import Prior
from playwise.coaching.win_model.season import Season
from playwise.coaching.win_model.terms import LineUps, Term
from playwise.core.arrays import Floats, Ints, spans
from playwise.stats.descriptive import divide

Blocks = dict[Term, sparse.csr_array]

_WIDEST = 100_000
"""A term of more columns than this is not tried."""
_LARGEST_FOR_PAIRS = 6


class Design:
    def __init__(self, season: Season) -> None:
        self.season = season
        self._choices = {choice.name: choice for choice in season.choices}
        self._averages: dict[Term, sparse.csr_array] = {}
        self._players = len(season.league.player_ids)
        self._scales: dict[Term, tuple[Floats, Floats]] = {}
        self.widths = {terms.SKILL: self._players + 2}
        """Every term that the matches allow. Players who are new get a spare column on each side."""
        for term, values in season.line_ups.numbers.items():
            self._add_numbers(term, values)
        optional = {}
        if "side" in season.labels:
            optional[terms.SIDE] = len(season.labels["side"])
        if "mode" in season.labels:
            optional[terms.SKILL_BY_MODE] = self._players * len(season.labels["mode"])
        for choice in season.choices:
            self.widths[Term(terms.CHOICE, choice.name)] = len(choice.options)
        for choice in season.choices:
            options = optional[Term(terms.FAVOURITE, choice.name)] = len(choice.options)
            for kind, context in terms.IN_CONTEXT.items():
                if context in season.labels:
                    optional[Term(kind, choice.name)] = options * len(season.labels[context])
            if choice.role == "character" and season.team_size <= _LARGEST_FOR_PAIRS:
                optional |= {Term(kind, choice.name): options**2 for kind in (terms.ALLIES, terms.ENEMIES)}
        self.widths |= {term: width for term, width in optional.items() if width <= _WIDEST}

    def with_numbers(self, term: Term, values: Floats) -> "Design":
        """A copy with one more numeric term."""
        wider = copy(self)
        wider._scales, wider.widths = dict(self._scales), dict(self.widths)
        wider._add_numbers(term, values)
        return wider

    def one_unit(self, term: Term) -> sparse.csr_array:
        """A numeric term's block for a contest in which one player has one unit more."""
        return sparse.csr_array(1 / self._scales[term][1][None, :])

    def _add_numbers(self, term: Term, values: Floats) -> None:
        """Centre a numeric term on the season's rows, and scale it by how much sides differ in it."""
        known = np.isfinite(values)
        centre = np.nan_to_num(divide(np.nansum(values, axis=0, dtype=float), known.sum(axis=0)))
        differences = _signs(self.season.line_ups) @ np.nan_to_num(values - centre)
        spread = np.sqrt((differences**2).sum(axis=0) / max(len(differences), 1))
        self._scales[term] = centre, np.where(spread > 1e-4, spread, np.inf)
        self.widths[term] = values.shape[1]

    def prior(self, term: Term, deviation: float) -> Prior:
        """The `deviation` of skill is a whole side's."""
        width = self.widths[term]
        if term == terms.SKILL:
            return Prior(width, deviation / self.season.team_size**0.5)
        if term in self._scales or term == terms.SIDE:
            return Prior(width, deviation, always_shared=True)
        shares = self._choices[term.of].shares if term.kind in (terms.CHOICE, terms.FAVOURITE) else None
        return Prior(width, deviation, fades=term.kind != terms.FAVOURITE, shares=shares)

    def blocks(self, line_ups: LineUps, wanted: list[Term]) -> Blocks:
        signs = _signs(line_ups)
        return {term: self._block(term, line_ups, signs) for term in wanted}

    def expected_blocks(self, line_ups: LineUps, wanted: list[Term]) -> Blocks:
        """For matches still to come. An unknown mode, map, role, ally or enemy is the season's mix."""
        blocks = self.blocks(line_ups, wanted)
        for term in wanted:
            if term.kind in (terms.ALLIES, terms.ENEMIES, *terms.IN_CONTEXT):
                blocks[term] = blocks[term] + self._unmatched(term, line_ups) @ self._average(term)
        return blocks

    def _unmatched(self, term: Term, line_ups: LineUps) -> sparse.csr_array:
        """(contests, options): the known picks, each times the number of its partners that are unknown."""
        picks, (sides, contest, sign) = line_ups.picks[term.of], _sides(line_ups)
        rows, owner = spans(line_ups.starts, sides)
        if term.kind in terms.IN_CONTEXT:
            missing = line_ups.contexts[terms.IN_CONTEXT[term.kind]][rows] < 0
        else:
            known = np.append(np.add.reduceat(picks >= 0, line_ups.starts[:-1], dtype=int), 0)
            if term.kind == terms.ENEMIES:
                sides = np.where(sign > 0, line_ups.second[contest], line_ups.first[contest])
            missing = np.maximum(self.season.team_size - known[sides], 0)[owner]
        kept = (picks[rows] >= 0) & (missing > 0)
        cells = ((sign[owner] * missing)[kept], (contest[owner][kept], picks[rows][kept]))
        return sparse.csr_array(cells, shape=(len(line_ups.first), len(self._choices[term.of].options)))

    def _average(self, term: Term) -> sparse.csr_array:
        """(options, the term's columns): an option beside an average partner."""
        if term not in self._averages:
            shares = self._choices[term.of].shares
            options = len(shares)
            if term.kind in terms.IN_CONTEXT:
                codes = self.season.line_ups.contexts[terms.IN_CONTEXT[term.kind]]
                shares = np.bincount(codes[codes >= 0]) / (codes >= 0).sum()
            ours, theirs = (part.ravel() for part in np.indices((options, len(shares))))
            columns, values = ours * len(shares) + theirs, shares[theirs]
            if term.kind not in terms.IN_CONTEXT:
                columns = np.minimum(ours, theirs) * options + np.maximum(ours, theirs)
            if term.kind == terms.ENEMIES:
                values = values * np.sign(theirs - ours)
            self._averages[term] = sparse.csr_array((values, (ours, columns)), (options, self.widths[term]))
        return self._averages[term]

    def pick_block(self, name: str, picks: Ints) -> sparse.csr_array:
        """A choice's main block over the season, with these picks in place of the real ones."""
        term, line_ups = Term(terms.CHOICE, name), replace(self.season.line_ups, picks={name: picks})
        return self.blocks(line_ups, [term])[term]

    def _block(self, term: Term, line_ups: LineUps, signs: sparse.csr_array) -> sparse.csr_array:
        width, player = self.widths[term], line_ups.player
        if term in self._scales:
            if term not in line_ups.numbers:
                return sparse.csr_array((signs.shape[0], width))
            centre, spread = self._scales[term]
            return sparse.csr_array(signs @ np.nan_to_num(line_ups.numbers[term] - centre) / spread)
        if term.kind in (terms.ALLIES, terms.ENEMIES):
            return _pairs(line_ups, term, len(self._choices[term.of].options))
        if term == terms.SKILL:
            side = np.repeat(np.arange(len(line_ups.starts) - 1), np.diff(line_ups.starts))
            codes = np.where(player >= 0, player, self._players + side % 2)
        elif term == terms.SIDE:
            codes = np.full(len(player), -1)
            codes[line_ups.starts[:-1]] = line_ups.contexts["side"][line_ups.starts[:-1]]
        elif term == terms.SKILL_BY_MODE:
            codes = self._crossed(player, line_ups, "mode")
        elif term.kind in terms.IN_CONTEXT:
            codes = self._crossed(line_ups.picks[term.of], line_ups, terms.IN_CONTEXT[term.kind])
        else:
            codes = (line_ups.favourites if term.kind == terms.FAVOURITE else line_ups.picks)[term.of]
        known = codes >= 0
        one_hot = (np.ones(known.sum()), codes[known], np.concatenate([[0], np.cumsum(known)]))
        return signs @ sparse.csr_array(one_hot, shape=(len(codes), width))

    def _crossed(self, codes: Ints, line_ups: LineUps, context: str) -> Ints:
        other = line_ups.contexts[context]
        return np.where((codes >= 0) & (other >= 0), codes * len(self.season.labels[context]) + other, -1)


def _sides(line_ups: LineUps) -> tuple[Ints, Ints, Floats]:
    """The sides of all contests, with each one's contest and sign."""
    sides = np.column_stack([line_ups.first, line_ups.second]).ravel()
    present = np.flatnonzero(sides >= 0)
    return sides[present], present // 2, 1.0 - 2 * (present % 2)


def _signs(line_ups: LineUps) -> sparse.csr_array:
    """(contests, rows): 1 for the first side's rows and -1 for the second's."""
    sides, contest, sign = _sides(line_ups)
    rows, owner = spans(line_ups.starts, sides)
    starts = np.searchsorted(contest[owner], np.arange(len(line_ups.first) + 1))
    return sparse.csr_array((sign[owner], rows, starts), shape=(len(line_ups.first), len(line_ups.player)))


def _pairs(line_ups: LineUps, term: Term, options: int) -> sparse.csr_array:
    """A column per pair of options. Between enemies, it is the advantage of the earlier option."""
    if term.kind == terms.ALLIES:
        sides, contest, sign = _sides(line_ups)
        others = sides
    else:
        contest = np.flatnonzero(line_ups.second >= 0)
        sides, others, sign = line_ups.first[contest], line_ups.second[contest], np.ones(len(contest))
    rows, owner = spans(line_ups.starts, sides)
    partners, index = spans(line_ups.starts, others[owner])
    rows, owner = rows[index], owner[index]
    ours, theirs = line_ups.picks[term.of][rows], line_ups.picks[term.of][partners]
    values = sign[owner] * (rows < partners if term.kind == terms.ALLIES else np.sign(theirs - ours))
    kept = (values != 0) & (ours >= 0) & (theirs >= 0)
    columns = np.minimum(ours, theirs) * options + np.maximum(ours, theirs)
    cells = (values[kept], (contest[owner][kept], columns[kept]))
    return sparse.csr_array(cells, shape=(len(line_ups.first), options**2))
