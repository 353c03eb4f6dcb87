"""Descriptive statistics and quantiles of Student's t, with NaN for unknown."""

import numpy as np
from scipy.special import stdtrit

from playwise.core.arrays import Floats, Ints

Z_95 = 1.96


def divide(numerator: Floats | Ints, denominator: Floats | Ints) -> Floats:
    """Elementwise, with NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def mean_and_std(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation over what is known; zeros where nothing is."""
    masked = np.ma.masked_invalid(values)
    return masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)


def t_critical(df: float, level: float) -> float:
    """The two-sided critical value of Student's t with `df` degrees of freedom."""
    return float(-stdtrit(df, level / 2))
