"""Self-contained HTML pages from result values."""
