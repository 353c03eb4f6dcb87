"""Results in words, the same in a terminal and on a page."""

from playwise.coaching.results import Advice, Backtest, Coaching, Comparison, Finding, Goal, TeamResult

SHARE = "share of "
"""How the unit of a fraction begins."""


def amount(value: str | float | None, unit: str | None) -> str:
    """A value alone: a name, a percentage or a number."""
    if value is None or isinstance(value, str):
        return value or "unknown"
    if unit and unit.startswith(SHARE):
        return f"{value:.1%}"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def slope(value: float | None) -> str:
    return "unknown" if value is None else f"{value:+z.4f}"


def unit_words(unit: str | None) -> str:
    """What follows an amount: "of kills", "per match"."""
    return (unit or "").removeprefix("share ")


def place(mode: str | None, map_name: str | None = None) -> str:
    return (f" in {mode}" if mode else "") + (f" on {map_name}" if map_name else "")


def change(item: Advice) -> str:
    where = place(item.mode, item.map)
    if isinstance(item.target, str):
        if not item.is_change:
            return f"Keep {item.target} ({item.feature})"
        origin = f"from {item.current} " if item.current else ""
        return f"Switch {item.feature} {origin}to {item.target}{where}"
    verb = "Raise" if item.target > float(item.current or 0) else "Lower"
    span = f"from {amount(item.current, item.unit)} to {amount(item.target, item.unit)}"
    return f"{verb} {item.feature} {span} {unit_words(item.unit)}{where}"


def support(item: Advice, goal: Goal) -> str:
    if item.low is None or item.high is None:
        return f"Copied from one team with {item.matches:,} matches, and not tested."
    if item.gain is None:
        source = "the player's wins" if item.basis == "wins" else "the opponents"
        bounds = f"{amount(item.low, item.unit)} to {amount(item.high, item.unit)}"
        return f"As in {source}, over {item.matches:,} matches; the gap is {bounds}."
    return (
        f"Goes with {_gain(item.gain, item.low, item.high, goal)}. "
        f"Done in {item.teams} similar, better teams, over {item.matches:,} matches."
    )


def headline(result: Coaching, team: TeamResult) -> str:
    """A team's first change, or why it has none."""
    for item in team.advice:
        if item.is_change:
            return f"{result.name_of(item.player_id)}: {change(item)}"
    return "(no change)" if team.advice else f"({team.status.replace('_', ' ')})"


def paper_tables(result: Coaching, team: TeamResult) -> dict[str, list[dict[str, str]]]:
    """The paper's loadout table and its table of P and N marks, by title."""
    loadout, marks = [], dict[str, dict[str, dict[str, str]]]()
    for item in team.advice:
        counterpart = ", ".join(map(result.name_of, item.from_players or ()))
        head = {"player": result.name_of(item.player_id), "counterpart": counterpart}
        if isinstance(item.target, str):
            loadout.append(
                head
                | {"slot": item.feature, "current": amount(item.current, None), "recommended": item.target}
            )
        else:
            # A trailing space keeps a feature called "player" apart from that heading.
            column = f"{item.feature} " if item.feature in head else item.feature
            marks.setdefault(item.kind, {}).setdefault(item.player_id, head)[column] = item.sign or "null"
    tables = {"Loadout": loadout} if loadout else {}
    for kind, rows in marks.items():
        columns = dict.fromkeys((name for row in rows.values() for name in row), "unknown")
        title = "Play style" if kind == "style" else "Weapon classes"
        tables[title] = [columns | row for row in rows.values()]
    return tables


def clearest(team: TeamResult) -> list[Comparison]:
    """The comparisons that stand out from noise, each player's feature where it does so most."""

    def relative_width(item: Comparison) -> float:
        return (item.high - item.low) / (abs(item.value - item.other) or 1e-12)

    best: dict[tuple[str, str, str], Comparison] = {}
    for item in sorted(team.comparisons, key=relative_width):
        if item.clear:
            best.setdefault((item.player_id, item.feature, item.against), item)
    return list(best.values())


def comparison(item: Comparison) -> str:
    ours, theirs = (amount(value, item.unit) for value in (item.value, item.other))
    contrast = f" in wins, {theirs} in losses"
    if item.against == "opponents":
        contrast = f", against the opponents' {theirs}"
    subject = f"{item.feature}{place(item.mode, item.map)}"
    return f"{subject} {ours} {unit_words(item.unit)}{contrast} ({item.matches} matches)."


def finding(item: Finding) -> str:
    if item.step == 1 and item.unit.startswith(SHARE):
        subject = f"Every player using {item.feature} ({item.profile})"
    else:
        step = f"{amount(item.step, item.unit)} {unit_words(item.unit)}"
        subject = f"{item.feature} higher by {step} in every player"
    gain = _gain(item.gain, item.low, item.high, item.goal)
    return f"{subject}{place(item.mode)} goes with {gain}, over {item.teams:,} teams."


def backtest(result: Backtest) -> str:
    words = result.verdict
    if result.advised:
        words += (
            f" At {result.cuts} cuts in time, a team was advised {result.advised:,} times, played on in "
            f"{result.followed:,} of those, and moved toward the advice in {result.moved:,}."
        )
    if result.effect is not None and result.low is not None and result.high is not None:
        words += (
            f" Moving went with {_gain(result.effect, result.low, result.high, 'win-rate')}, "
            "between teams of the same earlier record and rating."
        )
    return words


def _gain(value: float, low: float, high: float, goal: Goal) -> str:
    if goal == "win-rate":
        return f"{100 * value:+.1f} points of win chance ({100 * low:+.1f} to {100 * high:+.1f})"
    return f"{value:+.2g} in learning rate ({low:+.2g} to {high:+.2g})"
