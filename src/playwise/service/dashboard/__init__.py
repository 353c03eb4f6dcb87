"""The dashboard and the team pages. They have no scripts, and load nothing from anywhere."""
