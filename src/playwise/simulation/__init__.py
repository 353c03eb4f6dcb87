"""Simulated players and teams."""
