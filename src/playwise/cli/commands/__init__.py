"""A module per command: parse, call, print. Each has a `register(app)`."""
