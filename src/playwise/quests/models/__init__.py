"""The models by name. Each is a module that follows `quests.model.Model`, and loads when asked for."""

from importlib import import_module

from playwise.core.errors import PlaywiseError, suggest
from playwise.quests.models.protocol import Model

MODELS = ("random", "popular", "rules", "neighbours", "matrix", "tensor", "blend", "flow")


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise PlaywiseError(f'There is no model "{name}".', suggest(name, MODELS))
    return import_module(f"{__name__}.{name}")


def learns_alike(name: str, other: str) -> bool:
    """Whether one model's fit can serve the other. `flow` only steers what `blend` has learned."""
    return name == other or {name, other} == {"blend", "flow"}
