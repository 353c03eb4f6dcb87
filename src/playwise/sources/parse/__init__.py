"""Cells to typed values: numbers, durations, times and lists."""
