"""Whole jobs that span several folders: fitting, refitting, importing, inspecting and the demo."""
