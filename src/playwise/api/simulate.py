from collections.abc import Sequence
from os import PathLike

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.progress import Progress, silent
from playwise.workflows.simulation import Simulation, run_simulation


def simulate(
    *,
    out: str | PathLike[str] = "playwise-simulation",
    preset: str = "quick",
    players: int | None = None,
    models: Sequence[str] | None = None,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Simulation:
    """Run a bucket test in a simulated game.

    It shows that the machinery works and how large a test must be, not which model wins in a real game.

    Args:
        out: The folder for the game's log, catalog, assignments and report.
        preset: "quick" or "paper".
        players: The players in each arm, in place of the preset's.
        models: A model for each arm, the control first, in place of the preset's.
        config, settings, seed, progress: As in every function: see `help(playwise)`.
    """
    return run_simulation(
        load_settings(config, settings),
        out=out,
        preset=preset,
        players=players,
        models=models,
        seed=seed,
        progress=progress or silent,
    )
