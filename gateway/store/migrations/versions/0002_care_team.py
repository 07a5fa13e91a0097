"""Enrolments, and what each run did and cost."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("document", "started_at", "finished_at"):
        op.add_column("runs", sa.Column(name, sa.String(), nullable=False, server_default=""))
    for name in ("depth", "tokens"):
        op.add_column("runs", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.add_column("runs", sa.Column("trace", sa.LargeBinary(), nullable=False, server_default="[]"))
    op.create_index("runs_by_record", "runs", ["record", "role", "state"])
    op.execute("UPDATE runs SET document = (SELECT document FROM events WHERE events.id = runs.cause)")
    op.create_index("pages_by_key", "pages", ["document", "key"])
    op.create_table(
        "enrolments",
        sa.Column("record", sa.String(), primary_key=True),
        *(sa.Column(name, sa.String(), nullable=False) for name in ("enrolled_at", "enrolled_by", "due_at", "ran_at")),
    )
    op.create_index("ix_enrolments_due_at", "enrolments", ["due_at"])
