from os import PathLike

from playwise.core.progress import Progress, silent
from playwise.workflows.demo import Demo, run_demo


def demo(
    *, out: str | PathLike[str] = "playwise-demo", seed: int = 0, progress: Progress | None = None
) -> Demo:
    """Simulate a small game and a league, and run each part of Playwise on them.

    Args:
        out: The folder for the data, the model and the pages.
        seed: Makes the run repeatable.
        progress: Called with a stage's name, the steps done and the steps in all.
    """
    return run_demo(out, seed, progress or silent)
