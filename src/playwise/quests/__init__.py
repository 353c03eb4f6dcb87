"""What a player should play next."""
