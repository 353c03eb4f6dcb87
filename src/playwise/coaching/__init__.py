"""How a team can get better."""
