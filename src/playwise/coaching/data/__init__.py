"""Match rows to a league: its sides, rosters and teams."""
