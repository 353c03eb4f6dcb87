"""The database, on SQLite or PostgreSQL. A module per subject, of functions that take a connection."""
