from playwise.config.settings import Config, Overrides, load_settings
from playwise.experiments.planning import Plan, plan_test


def plan(
    *,
    baseline: float,
    lift: float,
    inflow: float | None = None,
    arms: int = 2,
    metrics: int = 1,
    power: float = 0.8,
    config: Config = None,
    settings: Overrides = None,
) -> Plan:
    """How many players a bucket test needs.

    Args:
        baseline: The control's rate, such as 0.08.
        lift: The smallest relative change worth finding: 0.1 for +10%.
        inflow: The players who join the test each day.
        arms: How many, the control included.
        metrics: How many the report will compare.
        power: The chance to find such a lift.
        config: A TOML file of settings. `report.alpha` and `report.planned_players` apply.
        settings: Settings by dotted key, which override the file's.
    """
    chosen = load_settings(config, settings).report
    return plan_test(baseline, lift, chosen, inflow=inflow, arms=arms, metrics=metrics, power=power)
