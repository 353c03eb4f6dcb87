"""Tucker-2 and the truncated SVD of sparse quests x players data.

Notation throughout: Y_c is slice c of the tensor, one quests x players matrix for each aspect of play.
Tucker-2 is Y_c ~ A W_c B', with A (quests, p), the core W (slices, p, q) and B (players, q).
An array's energy is its squared Frobenius norm.
"""

from playwise.factorize.tucker import Factors, tucker2

__all__ = ["Factors", "tucker2"]
