"""Errors, settings, files and progress: what every other folder builds on."""
