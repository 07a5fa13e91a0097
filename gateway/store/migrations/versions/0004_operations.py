"""What several gateways share."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "processes",
        *_texts("id", "job", "host", "home", "started_at", "seen_at"),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("is_paging", sa.Boolean(), nullable=False),
        sa.Column("digests", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "technical_alerts",
        *_texts("kind", "subject", "text", "since"),
        sa.Column("is_told", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "subject"),
    )
    op.create_index("messages_by_sender", "messages", ["sender", "received_at"])
    _index_runs("runs_with_tokens", ["role", "tokens"], where="tokens > 0")
    _index_runs("emergencies_by_finish", ["finished_at"], where="queue = 'emergency'")


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String(), nullable=False) for name in names]


def _index_runs(name: str, columns: list[str], where: str) -> None:
    op.create_index(name, "runs", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
