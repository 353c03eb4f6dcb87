"""Quest recommendations, team coaching and bucket tests from a game's own telemetry."""
