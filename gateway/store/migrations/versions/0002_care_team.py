"""What a run did, and what it cost."""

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
