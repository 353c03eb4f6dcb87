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
    """The players that a test needs to find a `lift` (0.1 for +10%) on a `baseline` rate.

    `inflow` is the players who join it each day. `arms` includes the control, and `metrics` is how many
    the report will compare. The settings `report.alpha` and `report.planned_players` apply.
    """
    chosen = load_settings(config, settings).report
    return plan_test(baseline, lift, chosen, inflow=inflow, arms=arms, metrics=metrics, power=power)
