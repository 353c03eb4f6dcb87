"""The settings of the quest models. docs/settings.md explains each."""

from operator import attrgetter
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from playwise.core.settings import Section

Share = Annotated[float, Field(ge=0, le=1)]
OpenShare = Annotated[float, Field(gt=0, lt=1)]

FIT_ONLY = ("preset", "similarity.weights", "matrix.rank", "tensor.ranks")
"""Only a fit reads these. The others are read with each request, so they can change without a new fit."""


class RankingSettings(Section):
    cold_start_level: NonNegativeFloat = 3
    repeat_completed: bool = False
    explore_share: Share | None = None
    """For any model, in place of its own share."""


class RulesSettings(Section):
    reading: Literal["adaptive", "printed"] = "adaptive"
    accuracy_weight: NonNegativeFloat = 0.1833
    health_weight: NonNegativeFloat = 0.15
    failure_weight: NonNegativeFloat = 0.6667
    health_mean: Share = 0.4
    failure_mean: Share = 0.01
    failure_deviation: PositiveFloat = 0.005
    max_level: PositiveInt = 30
    max_z: PositiveFloat = 3
    max_offset: NonNegativeInt = 3
    random_share: Share = 0.3


class SimilaritySettings(Section):
    weights: dict[str, NonNegativeFloat] | None = None
    neighbours: PositiveInt = 100
    complete: float = 1
    fail: float = 0.25
    abandon: float = -0.5


class MatrixSettings(Section):
    rank: PositiveInt | None = None


class TensorSettings(Section):
    ranks: tuple[PositiveInt, PositiveInt] | None = None


class BlendSettings(Section):
    new_share: Share = 0.1


class FlowSettings(Section):
    target: OpenShare = 0.75
    tolerance: PositiveFloat = 0.07
    ease_per_failure: Share = 0.05
    absence_days: PositiveFloat = 7
    ease_after_absence: Share = 0.1
    variety: NonNegativeFloat = 1
    explore_share: Share = 0.1


class RetainSettings(Section):
    explore_share: Share = 0.05


class EvaluateSettings(Section):
    k: PositiveInt = 10
    held_out_share: OpenShare = 0.2
    min_quests: Annotated[int, Field(ge=2)] = 5
    max_attempts: PositiveInt = 10_000
    max_offers: PositiveInt = 50_000


class QuestSettings(Section):
    preset: Literal["paper"] | None = None
    ranking: RankingSettings = RankingSettings()
    rules: RulesSettings = RulesSettings()
    similarity: SimilaritySettings = SimilaritySettings()
    matrix: MatrixSettings = MatrixSettings()
    tensor: TensorSettings = TensorSettings()
    blend: BlendSettings = BlendSettings()
    flow: FlowSettings = FlowSettings()
    retain: RetainSettings = RetainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()

    def value_of(self, dotted_key: str) -> Any:
        return attrgetter(dotted_key)(self)

    def of_models(self) -> dict[str, Any]:
        """These settings as JSON has them, without the sections that a subclass adds."""
        return self.model_dump(mode="json", include=set(QuestSettings.model_fields))
