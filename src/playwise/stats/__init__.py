"""Statistics as pure functions, shared by the coach, the bucket tests and the quest reports."""
