"""Finding the players most like one player, and what they played."""
