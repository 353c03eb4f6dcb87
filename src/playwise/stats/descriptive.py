"""The small pieces of arithmetic that the coach and the quest reports share. NaN is unknown."""

import numpy as np
from scipy.special import stdtrit

from playwise.core.arrays import Floats, Ints

Z_95 = 1.96


def divide(above: Floats | Ints, below: Floats | Ints) -> Floats:
    """Elementwise, with NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)


def mean_and_std(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation over what is known; zeros where nothing is."""
    masked = np.ma.masked_invalid(values)
    return masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)


def t_critical(df: float, level: float) -> float:
    """The t that chance exceeds, in either direction, with probability `level`."""
    return float(-stdtrit(df, level / 2))
