"""Sparse factorizations of quests x players data."""

from playwise.factorize.tucker import Factors, tucker2

__all__ = ["Factors", "tucker2"]
