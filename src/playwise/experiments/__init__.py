"""Retention and bucket tests: assignment, metrics per player, aggregates per arm, analysis and verdict."""
