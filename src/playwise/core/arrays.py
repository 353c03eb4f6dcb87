"""Names for the array types that signatures use, and a grouped sum typed with them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def sums(groups: Ints, values: NDArray[Any], size: int = 0) -> Floats:
    """The sum of `values` in each group, with at least `size` groups."""
    return np.bincount(groups, values, size).astype(float, copy=False)
