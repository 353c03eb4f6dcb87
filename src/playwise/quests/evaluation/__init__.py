"""Comparing models on attempts that they were not fitted on."""
