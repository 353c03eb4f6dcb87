"""The chance that a player completes a quest, and that they abandon it if they do not."""
