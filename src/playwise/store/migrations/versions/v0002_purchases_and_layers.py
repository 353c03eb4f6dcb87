"""Purchases, experiments' layers, forced assignments, and the player's context at exposure."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Neither database rewrites a table for these, so they take no longer on a large one.
    op.add_column("events", sa.Column("revenue", sa.Double()))
    op.add_column("events", sa.Column("currency", sa.Text()))
    op.add_column("experiments", sa.Column("layer", sa.Text(), nullable=False, server_default="default"))
    op.add_column("assignments", sa.Column("forced", sa.Boolean()))
    op.add_column("assignments", sa.Column("context", sa.Text()))
