"""What `retain` learned, as figures and sentences. It is saved with the model, as JSON."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtri

from playwise.core.arrays import Floats, sums
from playwise.quests.data.catalog import Catalog
from playwise.quests.data.training import Learned
from playwise.quests.evaluation.estimates import Estimate
from playwise.quests.models.registry import FINDINGS
from playwise.quests.models.retain import features
from playwise.quests.models.retain.choices import ChoiceModel
from playwise.quests.models.retain.hazards import Hazards
from playwise.quests.models.retain.panel import Panel, progress
from playwise.stats.descriptive import Z_95

_BEYOND_NOISE = 3.0
"""In standard errors. Dozens of effects are looked at, so 2 would name some by chance."""
_LEAST_POINTS = 0.5
_MOST_QUESTS = 50
_MOSTLY_OFFERS = 0.5
_SUBGROUPS = {
    "progress": (("At their first attempt", float(progress(0))), ("After 20 attempts", float(progress(20)))),
    "setbacks": (("After a setback", 1.0),),
    "leaning": (("Players who choose easier quests", -1.0), ("Players who choose harder quests", 1.0)),
}


@dataclass(frozen=True, slots=True)
class Evidence:
    players: int
    share_with_offers: float
    """Of the attempts: those whose list is known."""
    gain: Estimate


def nothing(reason: str, evidence: Evidence | None = None) -> Learned:
    return _saved(False, evidence, [f"retain learned nothing beyond noise: {reason}."], {})


def learned(
    hazards: Hazards, points: float, panel: Panel, choices: ChoiceModel, catalog: Catalog, evidence: Evidence
) -> Learned:
    """`points` turns engagement into percentage points of the chance of playing again."""
    assert hazards.covariance is not None
    effects = _Effects(points * hazards.effects, points**2 * hazards.covariance)
    groups = features.groups(len(choices.traits))
    figures: dict[str, Any] = {
        "curves": _curves(effects, groups, panel.chance),
        "effects": _named_effects(effects, groups, choices, catalog),
        **_losing_quests(hazards, points, groups, panel, choices, catalog),
    }
    is_causal = evidence.share_with_offers >= _MOSTLY_OFFERS
    return _saved(True, evidence, _sentences(figures, is_causal), figures)


def _saved(passed: bool, evidence: Evidence | None, sentences: list[str], figures: dict[str, Any]) -> Learned:
    document = {
        "passed": passed,
        "basis": evidence and ("offers" if evidence.share_with_offers >= _MOSTLY_OFFERS else "associations"),
        "players": evidence and evidence.players,
        "share_with_offers": evidence and evidence.share_with_offers,
        "held_out_gain": evidence and evidence.gain.to_dict(),
        "sentences": sentences,
        **{"curves": [], "effects": [], "losing_quests": [], "losing_quest_count": 0} | figures,
    }
    return {FINDINGS: np.frombuffer(json.dumps(document, allow_nan=False).encode(), np.uint8)}


@dataclass(frozen=True, slots=True)
class _Effects:
    values: Floats
    covariance: Floats

    def of(self, contrasts: Floats) -> tuple[Floats, Floats]:
        """Each row's value and standard error."""
        return contrasts @ self.values, np.sqrt(
            np.maximum(((contrasts @ self.covariance) * contrasts).sum(axis=1), 0)
        )

    def any_beyond_noise(self, own: slice) -> bool:
        """A Wald test."""
        values = self.values[own]
        return bool(chdtrc(len(values), values @ np.linalg.solve(self.covariance[own, own], values)) < 0.003)


def _curves(effects: _Effects, groups: dict[str, slice], seen: Floats) -> list[dict[str, Any]]:
    """Points by the chance of completion, against the median's: for everyone, then where they differ."""
    low, median, high = np.quantile(seen, [0.01, 0.5, 0.99])
    within = (low <= features.CHANCES) & (high >= features.CHANCES)
    if within.sum() < 3:
        return []
    designs, chances = (
        features.curve_designs(groups["traits"].stop - groups["traits"].start),
        features.CHANCES[within],
    )
    usual, *changes = (designs - designs[:, [abs(features.CHANCES - median).argmin()]])[:, within]
    subgroups = {"These players": usual}
    for name, change in zip(features.MODIFIERS, changes, strict=True):
        if effects.any_beyond_noise(groups[name]):
            subgroups |= {who: usual + amount * change for who, amount in _SUBGROUPS[name]}
    curves = []
    for who, design in subgroups.items():
        values, errors = effects.of(design)
        [rise], [error] = effects.of(design[[values.argmax()]] - design[[values.argmin()]])
        best = float(chances[values.argmax()]) if rise > _BEYOND_NOISE * error else None
        curves.append(
            {"who": who, "best_chance": best, "chances": chances.tolist(), "points": values.tolist()}
            | {"low": (values - Z_95 * errors).tolist(), "high": (values + Z_95 * errors).tolist()}
        )
    return curves


def _named_effects(
    effects: _Effects, groups: dict[str, slice], choices: ChoiceModel, catalog: Catalog
) -> list[dict[str, Any]]:
    """Those that are beyond noise, the largest first. A trait is held against the others of its feature."""
    unit, traits = (
        np.eye(len(effects.values)),
        [catalog.traits.vocabulary.traits[code] for code in choices.traits],
    )
    shared, same, retry = unit[groups["repetition"]]
    contrasts = {"a second try at the same quest": retry}
    if traits:
        contrasts["the same kind twice in a row"] = shared + same
        contrasts["a kind that the player tends to choose"] = (
            unit[groups["taste"]][0] * choices.variances[1] ** 0.5
        )
    for (feature, value), own in zip(traits, unit[groups["traits"]], strict=True):
        alike = [name == feature for name, _ in traits]
        contrasts[f"a quest with {feature} {value}"] = own - (sum(alike) > 1) * unit[groups["traits"]][
            alike
        ].mean(axis=0)
    rows = zip(contrasts, *effects.of(np.array(list(contrasts.values()))), strict=True)
    found = [
        {"what": what, "points": value, "low": value - Z_95 * error, "high": value + Z_95 * error}
        for what, value, error in rows
        if abs(value) > max(_BEYOND_NOISE * error, _LEAST_POINTS)
    ]
    return sorted(found, key=lambda effect: -abs(effect["points"]))


def _losing_quests(
    hazards: Hazards,
    points: float,
    groups: dict[str, slice],
    panel: Panel,
    choices: ChoiceModel,
    catalog: Catalog,
) -> dict[str, Any]:
    """The quests that lose players beyond what their challenge and kind explain, by Bonferroni's test."""
    assert hazards.quest_estimates is not None
    (estimates, precision), plays = hazards.quest_estimates, np.bincount(panel.quest, minlength=len(catalog))
    of_appeal = features.appeal_basis(choices.appeal) @ hazards.effects[groups["appeal"]]
    shrunk = hazards.quest_effects + of_appeal
    usual = np.median(shrunk[panel.quest])
    z, value = (estimates + of_appeal - usual) * np.sqrt(precision), points * (shrunk - usual)
    losing = np.flatnonzero((z < ndtri(0.05 / np.count_nonzero(plays))) & (value < -_LEAST_POINTS))
    chance = sums(panel.quest, panel.chance, len(catalog)) / np.maximum(plays, 1)
    rows = [
        {"quest_id": catalog.ids[quest], "name": catalog.names[quest], "points": value[quest]}
        | {
            "attempts": int(plays[quest]),
            "p_complete": chance[quest],
            "times_chosen": np.exp(choices.appeal[quest]),
        }
        for quest in losing[np.argsort(value[losing])][:_MOST_QUESTS]
    ]
    return {"losing_quests": rows, "losing_quest_count": len(losing)}


def _sentences(figures: dict[str, Any], is_causal: bool) -> list[str]:
    sentences, usual = [], None
    for place, curve in enumerate(figures["curves"]):
        best, who = curve["best_chance"], curve["who"]
        if best is None and not place:
            sentences.append("The chance of completion makes no clear difference to the average player.")
        elif best is not None and (usual is None or abs(best - usual) >= 0.1):
            at = f"at about a {best:.0%} chance of completion"
            if best in (curve["chances"][0], curve["chances"][-1]):
                at += (
                    f", the {'lowest' if best == curve['chances'][0] else 'highest'} that the log has much of"
                )
            sentences.append(f"{who}{'' if 'layers' in who else ', players'} stay longest {at}.")
        usual = usual if place else best
    for effect in figures["effects"][:5]:
        verbs = ("costs", "gains") if is_causal else ("goes with a loss of", "goes with a gain of")
        what = effect["what"][0].upper() + effect["what"][1:]
        sentences.append(f"{what} {verbs[bool(effect['points'] > 0)]} {abs(effect['points']):.1f} points.")
    if count := figures["losing_quest_count"]:
        names = ", ".join(quest["name"] for quest in figures["losing_quests"][:3])
        verb = "lose players" if is_causal else "are followed by more players leaving"
        sentences.append(f"Quests that {verb}: {count:,}, {'such as' if count > 3 else 'namely'} {names}.")
    sentences.append(
        "A point is a percentage point of the chance that a player plays again after one attempt."
    )
    if not is_causal:
        sentences.append(
            "These are associations: most attempts have no stored offer, and players chose their quests."
        )
    return sentences
