"""The coach: from PvP matches to advice for each team. `pipeline` runs it."""
