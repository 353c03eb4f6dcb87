"""What each metric is for, and which way is better."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from playwise.core.errors import PlaywiseError, suggest
from playwise.experiments.metrics import Direction, Metric
from playwise.experiments.settings import ReportSettings
from playwise.sources.bad_rows import shown
from playwise.sources.tables.fields import find_column, words

_GOOD_STEMS = (
    "retention",
    "retained",
    "revenue",
    "conver",
    "purchase",
    "payer",
    "bought",
    "spend",
    "ltv",
    "arpu",
)
_BAD_STEMS = (
    *("crash", "error", "churn", "fail", "abandon", "refund", "uninstall", "latency", "complain", "quit"),
    *("lost", "loss", "drop", "bounce", "disconnect", "cost", "chargeback"),
)
_WAITING_WORDS = {"to", "until", "since", "between", "no", "non", "not"}


@dataclass(frozen=True, slots=True)
class Roles:
    metrics: tuple[Metric, ...]
    primary: Metric
    guardrails: tuple[Metric, ...]


def assign_roles(found: Iterable[Metric], default_primary: str, settings: ReportSettings) -> Roles:
    metrics = {metric.name: metric for metric in found}

    def named(key: str, name: str) -> str:
        if (known := find_column(name, list(metrics))) is None:
            raise PlaywiseError(f"report.{key}: there is no metric {shown(name)}.", suggest(name, metrics))
        return known

    lower = {named("lower_is_better", name) for name in settings.lower_is_better}
    higher = {named("higher_is_better", name) for name in settings.higher_is_better}
    if both := lower & higher:
        raise PlaywiseError(
            f"{shown(min(both))} is in report.lower_is_better and in report.higher_is_better.",
            "Keep it in one.",
        )
    primary = named("primary_metric", settings.primary_metric or default_primary)
    guardrails = dict.fromkeys(named("guardrails", name) for name in settings.guardrails)
    guardrails.pop(primary, None)
    for name, metric in metrics.items():
        hint = _direction_by_name(name)
        if name in lower | higher:
            metrics[name] = replace(metric, better="lower" if name in lower else "higher")
        elif metric.better is None and hint == "higher":
            metrics[name] = replace(metric, better=hint)
        elif metric.better is None and (name == primary or (name in guardrails and hint)):
            # A verdict needs a direction, so one is assumed and said aloud.
            metrics[name] = replace(metric, better=hint or "higher", direction_assumed=True)
    for name, quantile in settings.caps.items():
        metric = metrics[named("caps", name)]
        if metric.share:
            raise PlaywiseError(
                f"report.caps: {shown(name)} is a share, and has no tail.", "Cap only amounts."
            )
        metrics[metric.name] = replace(metric, cap_quantile=quantile)
    return Roles(tuple(metrics.values()), metrics[primary], tuple(metrics[name] for name in guardrails))


def _direction_by_name(name: str) -> Direction | None:
    """Of a ratio, only the numerator's name counts. Days to a purchase are no purchases."""
    parts = words(name.partition("/")[0])
    if _WAITING_WORDS.intersection(parts) or "free" in parts:
        return None
    if any(word.startswith(_BAD_STEMS) for word in parts):
        return "lower"
    return "higher" if any(word.startswith(_GOOD_STEMS) for word in parts) else None
