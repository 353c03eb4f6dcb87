"""Whom each fit serves, so that a message can name the default or the arm, and not a key."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from playwise.engine.fitting import ModelSpec
from playwise.experiments.assignment import DEFAULT, PASSTHROUGH, Experiment


class ModelUsers:
    def __init__(self, default: ModelSpec, experiments: Sequence[Experiment]) -> None:
        self.default = default
        self.arms = defaultdict[str, list[tuple[str, str]]](list)
        """By the specs' keys: the running experiments' ids, each with an arm's name."""
        self.specs = {default.key: default}
        for experiment in experiments:
            if not experiment.running or experiment.only_values:
                continue
            for arm in experiment.arms:
                if arm.model != PASSTHROUGH:
                    spec = default if arm.model == DEFAULT else ModelSpec.of(arm.model, arm.settings)
                    self.specs.setdefault(spec.key, spec)
                    self.arms[spec.key].append((experiment.id, arm.name))

    def title(self, spec: ModelSpec) -> str:
        """To begin a sentence with, as in: The model of arm "B" of experiment "spring" (flow)."""
        users = [f'arm "{arm}" of experiment "{experiment}"' for experiment, arm in self.arms[spec.key]]
        if spec.key == self.default.key:
            users.insert(0, "the default")
        if not users:
            return f"A model that is not in use ({spec.model})"
        if users == ["the default"]:
            return f"The default model ({spec.model})"
        return f"The model of {' and '.join(users)} ({spec.model})"

    def without_fit(self, spec: ModelSpec, serving: Collection[str], stand_in: str | None) -> str:
        """What serves the players of a spec that has no fit. `serving` and `stand_in` are keys."""
        if spec.key == self.default.key and stand_in in serving:
            return "The earlier default serves on."
        return "Any quests that it offers come from the catalog alone, at each player's level."
