from tests.store.databases import clock, database, db, postgres

__all__ = ["clock", "database", "db", "postgres"]
