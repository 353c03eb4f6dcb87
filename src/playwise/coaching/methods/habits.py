"""Results of play, such as assists, earn a promised gain only if players' earlier habits predict wins."""

import math
from dataclasses import replace

import numpy as np

from playwise.coaching.features.feature_groups import FeatureGroup, build_feature_groups
from playwise.coaching.results import Advice
from playwise.coaching.study import Study
from playwise.coaching.win_model.model import Z_80, one_thread
from playwise.coaching.win_model.season import Season, group_means
from playwise.core.arrays import Floats, sums
from playwise.sources.matches.fields import named_columns
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.tables import MatchTables, has
from playwise.stats.descriptive import Z_95, divide


class HabitTests:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._groups = {group.name: group for group in study.groups if not group.choice}
        self._effects: dict[tuple[str, str], tuple[float, float] | None] = {}

    def passes(self, profile: str, feature: str, direction: float) -> bool:
        effect = self._effect(profile, feature)
        return effect is not None and math.copysign(1, direction) * effect[0] > Z_95 * effect[1]

    def with_promise(self, item: Advice) -> Advice:
        """The item with a gain if its habit passes the forward test, and else as it is."""
        if isinstance(item.target, str) or item.mode is not None:
            return item
        change = item.target - float(item.current or 0)
        if not self.passes(item.profile, item.feature, change):
            return item
        slope, deviation = self._effect(item.profile, item.feature) or (0, 0)
        margin = Z_80 * deviation * abs(change)
        gain, low, high = self._study.win_model.as_gain(
            slope * change + np.array([0, -margin, margin])
        ).tolist()
        return replace(item, gain=gain, low=low, high=high)

    def _effect(self, profile: str, feature: str) -> tuple[float, float] | None:
        if profile in self._groups and (profile, feature) not in self._effects:
            self._effects[profile, feature] = self._test(self._groups[profile], feature)
        return self._effects.get((profile, feature))

    @one_thread
    def _test(self, group: FeatureGroup, feature: str) -> tuple[float, float] | None:
        model, values = self._study.win_model, self._values(group, feature)
        return (
            None
            if values is None
            else model.forward_test.of_habit(feature, _beyond_results(model.season, values))
        )

    def _values(self, group: FeatureGroup, feature: str) -> Floats | None:
        """The feature in each of the model's rows. The study has it only for the coached players'."""
        assert group.profile is not None
        league, game = self._study.league, GameSpec(profiles=(group.profile,))
        tables, columns = MatchTables(league.tables.matches), ["match_id", "player_id"]
        if group.profile.weapon_classes:
            tables, columns = league.tables, [*columns, "weapon", "kills"]
        columns += named_columns(game)
        wanted = [name for name in dict.fromkeys(columns) if has(tables.matches, name)]
        groups, _ = build_feature_groups(
            league.take(self._study.win_model.season.rows, *wanted), tables, game
        )
        for own in groups:
            if own.profile is group.profile and feature in own.features:
                index = own.features.index(feature)
                return divide(own.amounts[:, [index]].toarray()[:, 0], own.totals[:, index])
        return None


def _beyond_results(season: Season, values: Floats) -> Floats:
    """Each row's residual on its mode, character and result, and on its own and its side's kills and deaths.

    Otherwise a habit would pass for only being a sign of a role, or of players who were doing well.
    """
    own = [np.nan_to_num(season.standardised(season.numbers(name))) for name in ("kills", "deaths")]
    of_side = [sums(season.side, column)[season.side] for column in own]
    controls = np.column_stack([season.side_won[season.side] - 0.5, *own, *of_side])
    centred = season.centred(values)
    known = np.isfinite(centred)
    for choice in season.choices:
        if choice.role == "character":
            centred = centred - group_means(choice.picks + 1, centred, known)
    weights = np.linalg.lstsq(controls[known].T @ controls[known], controls[known].T @ centred[known])[0]
    return centred - controls @ weights
