"""People's accounts and sessions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.String(), nullable=False) for name in names]


def _digest() -> sa.Column[bytes]:
    return sa.Column("digest", sa.LargeBinary(), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "accounts", *_texts("username", "name", "roles", "record", "password_hash"), sa.PrimaryKeyConstraint("username")
    )
    op.create_table(
        "sign_ins",
        _digest(),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        *_texts("username", "name", "roles", "record", "active_at", "expires_at"),
    )
    op.create_table("sign_in_attempts", *_texts("id", "username", "address", "at"), sa.PrimaryKeyConstraint("id"))
    op.create_table("spent_tokens", _digest(), *_texts("expires_at"))
    op.create_index("ix_spent_tokens_expires_at", "spent_tokens", ["expires_at"])
    op.add_column("tokens", sa.Column("is_read_only", sa.Boolean(), nullable=False, server_default=sa.false()))
    # These were issued on the promise that they read nothing, and a patient may now ask about their chart.
    op.execute("UPDATE tokens SET role = 'device' WHERE role = 'patient'")
