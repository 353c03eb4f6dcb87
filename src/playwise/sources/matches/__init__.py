"""PvP match tables, and the game files that describe them."""
