"""Judging a candidate model or policy from stored offers, before it gets any traffic."""
